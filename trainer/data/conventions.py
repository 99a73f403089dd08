"""Which decimal mark and which order of day and month a file uses, as its unambiguous cells show."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from .cells import date_readings, number_readings
from .findings import Findings
from .sheet import Sheet

_SETTLES_NOTHING = re.compile("[^.,]*|-?[1-9][0-9]{0,2}[.,][0-9]{3}")

Readings = Callable[[str], dict[str, float]]


class Conventions:
    """Reads ahead only when asked, which is when a cell reads both ways, and only until a cell settles it."""

    def __init__(self, sheet: Sheet, after_row: int, number_positions: list[int]) -> None:
        self._sheet, self._after_row, self._number_positions = sheet, after_row, number_positions
        self._date_orders: dict[int, set[str]] = {}

    def decimal_marks(self, position: int) -> set[str]:
        """The marks that the column shows or, failing that, the other columns."""
        by_column, in_any_column = self._marks
        return by_column.get(position) or in_any_column

    def date_orders(self, position: int) -> set[str]:
        if position not in self._date_orders:
            self._date_orders[position] = self._first_evidence([position], date_readings).get(position, set())
        return self._date_orders[position]

    @cached_property
    def _marks(self) -> tuple[dict[int, set[str]], set[str]]:
        by_column = self._first_evidence(self._number_positions, _marked_readings)
        return by_column, set[str]().union(*by_column.values())

    def _first_evidence(self, positions: list[int], readings: Readings) -> dict[int, set[str]]:
        for block in self._sheet.blocks(self._after_row, Findings()):
            texts = {each: cells for each in positions if isinstance(cells := block.columns[each], list)}
            evidence = {each: set(_sole_readings(cells, readings)) for each, cells in texts.items()}
            if any(evidence.values()):
                return evidence
        return {}


def _marked_readings(cell: str) -> dict[str, float]:
    return {} if _SETTLES_NOTHING.fullmatch(cell) else number_readings(cell)


def _sole_readings(cells: list[str], readings: Readings) -> Iterator[str]:
    for cell in set(cells):
        if len(found := readings(cell)) == 1:
            yield from found
