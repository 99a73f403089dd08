"""Expected failures."""


class ContractError(Exception):
    """A contract refused a call, or is not a fedseal contract."""


class Refused(ContractError):
    """`name` is the Solidity error's."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
