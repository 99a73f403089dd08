"""The root of this package's expected errors."""


class SecaggError(Exception):
    """An update, a key or a peer's bytes can't be used. The message says why, and holds no secret."""
