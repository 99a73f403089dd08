"""The `fedseal` command."""
