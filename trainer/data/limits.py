"""How much data one site may bring."""

from ..errors import DataError

MAX_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_CELLS = 1_000_000_000
MAX_LINE_LENGTH = 2**22


def refuse_past(limit: int, amount: int, unit: str, source: object) -> None:
    if amount > limit:
        raise DataError(
            f"{source} holds more than the limit of {limit:,} {unit}. Use a part of it, or feed it "
            "through a torch Dataset in a .py file."
        )
