"""The texts that `init` and the demo write as model.py."""
