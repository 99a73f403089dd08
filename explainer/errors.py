"""The root of this package's expected failures."""


class ExplainerError(Exception):
    """The message names the cause and the remedy."""
