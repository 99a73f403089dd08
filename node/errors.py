"""Expected failures. Each message names the cause and the remedy, and each class has its exit code."""


class NodeError(Exception):
    exit_code = 1


class ConfigError(NodeError):
    """A file, flag or variable is missing or wrong."""

    exit_code = 3


class ChainError(NodeError):
    """The chain or the payload store is unreachable, or is not the one expected."""

    exit_code = 4


class IdentityError(NodeError):
    """The keystore can't be opened, or its key may not do this."""

    exit_code = 5


class StateError(NodeError):
    """The state folder is locked, full or damaged."""

    exit_code = 6


class AuditError(NodeError):
    """The evidence contradicts itself or the chain."""

    exit_code = 7
