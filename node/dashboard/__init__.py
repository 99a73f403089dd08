"""The dashboard: static files that `fedseal serve` sends as they are."""
