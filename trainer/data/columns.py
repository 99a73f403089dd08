"""Readers that turn one column's cells into numbers, and keep count of what was wrong with them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .cells import NO_NUMBER, NO_VALUE, Stored, date_readings, number_readings
from .conventions import Conventions
from .findings import Findings
from .schema import (
    MAX_MAGNITUDE,
    CategoryColumn,
    DateColumn,
    Feature,
    LabelColumn,
    NumberColumn,
    TargetColumn,
)
from .sheet import Cells, Sheet, as_text
from .spelling import listed, quoted, value_key

_MOST_REMEMBERED = 4096
_POINT_MAY_GROUP = re.compile(r"(?<![^\s+-])[1-9][0-9]{0,2}\.[0-9]{3}(?!\S)")
_OR_MISSING = "or list it under the column's `missing` in the schema"
_WHICH_MARK = (
    "may hold a decimal mark or a thousands separator, and the other numbers don't settle which. "
    "Save the file with commas between cells, decimal points and no thousands separators."
)
_WHICH_ORDER = (
    "may have the day or the month first, and the other dates don't settle which. Write dates as "
    '2024-01-31, or give the column order = "day-first" or "month-first" in the schema.'
)


@dataclass(frozen=True)
class Context:
    sheet: Sheet
    conventions: Conventions
    findings: Findings


class _UnreadableError(Exception):
    """Its text completes a sentence whose subject is the cell."""


class ColumnReader(ABC):
    """`read` gives NaN for a cell that is missing, and for one that it has reported."""

    def __init__(self, column: Feature | LabelColumn | TargetColumn, position: int, context: Context) -> None:
        self.position = position
        self._name, self._context = column.name, context
        self._missing = {value_key(marker) for marker in column.missing}
        self._remembered: dict[str, float] = {}
        self._conventions_used: set[str] = set()
        self._met_ambiguity = False

    def read(self, cells: Cells, rows: Sequence[int]) -> np.ndarray:
        texts = as_text(cells)
        with suppress(KeyError):
            return np.fromiter(map(self._remembered.__getitem__, texts), np.float64, len(texts))
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        values = np.full(len(texts), np.nan)
        for index, text in enumerate(texts):
            try:
                if text not in self._remembered:
                    self._remembered[text] = self._value(text)
                values[index] = self._remembered[text]
            except _UnreadableError as fault:
                self._report(rows[index], text, str(fault))
        return values

    @abstractmethod
    def _value(self, cell: str) -> float: ...

    def _resolve(self, readings: dict[str, float], settle: Callable[[], str | None], fault: str) -> float:
        """The one value of a cell. Where it has two, the column must keep to one convention."""
        convention = next(iter(readings))
        if len(set(readings.values())) > 1:
            convention, self._met_ambiguity = settle(), True
        elif len(readings) > 1:
            return readings[convention]
        if convention is None:
            raise _UnreadableError(fault)
        self._conventions_used.add(convention)
        if self._met_ambiguity and len(self._conventions_used) > 1:
            raise _UnreadableError(
                "is one of a mix of notations in its column. Write the whole column one way."
            )
        return readings[convention]

    def _report(self, row: int, cell: str, fault: str) -> None:
        message = (
            f"{self._context.sheet.source}, row {row}, column {quoted(self._name)}: {quoted(cell)} {fault}"
        )
        self._context.findings.problem(message, group=(self.position, fault))


class NumberReader(ColumnReader):
    def __init__(self, column: NumberColumn | TargetColumn, position: int, context: Context) -> None:
        super().__init__(column, position, context)
        self._sentinels = [
            value for marker in column.missing if (value := number_readings(marker).get(".")) is not None
        ]
        self._far_below_thousands = max(map(abs, column.range)) <= 100
        self._gaps: dict[str, str] = {"": "nan"}

    def read(self, cells: Cells, rows: Sequence[int]) -> np.ndarray:
        values = self._plain_numbers(cells) if isinstance(cells, list) else cells.astype(np.float64)
        if values is None:
            values = super().read(cells, rows)
        for sentinel in self._sentinels:
            values[values == sentinel] = np.nan
        for index in np.flatnonzero(np.abs(values) > MAX_MAGNITUDE).tolist():
            if value_key(str(cells[index])) not in self._missing:
                self._report(
                    rows[index], str(cells[index]), f"is infinite or huge. Empty the cell, {_OR_MISSING}."
                )
            values[index] = np.nan
        return values

    def _plain_numbers(self, cells: list[str]) -> np.ndarray | None:
        """The fast path, for cells that `float` reads as `_value` would."""
        joined = " ".join(cells)
        if "_" in joined:
            return None
        if "," in joined:
            if "." in joined or self._decimal_mark(",") != ",":
                return None
            cells = [cell.replace(",", ".") for cell in cells]
        elif (
            "." in joined
            and any("." in cell and not isinstance(cell, Stored) for cell in cells)
            and self._decimal_mark(".") != "."
            and _POINT_MAY_GROUP.search(joined)
        ):
            return None
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
        with suppress(ValueError):
            return np.fromiter(map(float, map(self._gaps.get, cells, cells)), np.float64, len(cells))
        return None

    def _value(self, cell: str) -> float:
        key = value_key(cell)
        readings = number_readings(cell)
        if not readings and (key in NO_NUMBER or key in self._missing):
            self._gaps[cell] = "nan"
            return math.nan
        if key.lstrip("+-") in ("inf", "infinity"):
            return math.inf
        if not readings:
            raise _UnreadableError(f"is not a number. Write the number alone, with no unit, {_OR_MISSING}.")
        return self._resolve(readings, lambda: self._decimal_mark("," if "," in cell else "."), _WHICH_MARK)

    def _decimal_mark(self, written: str) -> str | None:
        """For a cell like 1,234 or 1.234, whose mark is `written`."""
        if shown := self._context.conventions.decimal_marks(self.position):
            return _only(shown)
        if self._far_below_thousands:
            return written
        # Semicolons come from places with decimal commas, where a point may group thousands.
        separator = self._context.sheet.separator
        return "." if separator == "," or (written == "." and separator != ";") else None


class DateReader(ColumnReader):
    def __init__(self, column: DateColumn, position: int, context: Context) -> None:
        super().__init__(column, position, context)
        self._stated_orders = {column.order} - {"detect"}

    def _value(self, cell: str) -> float:
        readings = date_readings(cell)
        if (self._missing or not readings) and (
            value_key(cell) in self._missing or value_key(cell) in NO_NUMBER
        ):
            return math.nan
        if not readings:
            raise _UnreadableError(
                f"is not a date with a four-digit year. Write it as 2024-01-31, {_OR_MISSING}."
            )
        return self._resolve(readings, self._order, _WHICH_ORDER)

    def _order(self) -> str | None:
        return _only(self._context.conventions.date_orders(self.position) or self._stated_orders)


class CategoryReader(ColumnReader):
    def __init__(self, column: CategoryColumn, position: int, context: Context) -> None:
        super().__init__(column, position, context)
        self._codes = _codes(column.categories, self._missing)
        self._other = len(column.categories)

    def _value(self, cell: str) -> float:
        return self._codes.get(value_key(cell), self._other)


class LabelReader(ColumnReader):
    def __init__(self, column: LabelColumn, position: int, context: Context) -> None:
        super().__init__(column, position, context)
        self._codes = _codes(column.classes, self._missing)
        self._codes |= {
            value_key(alias): column.classes.index(name) for alias, name in column.aliases.items()
        }
        self._fault = (
            f"is not one of the classes ({listed(column.classes)}). Correct it, or add it to the column's "
            "`classes`, `aliases` or `missing` in the schema."
        )

    def _value(self, cell: str) -> float:
        if (code := self._codes.get(value_key(cell))) is None:
            raise _UnreadableError(self._fault)
        return code


def column_reader(
    column: Feature | LabelColumn | TargetColumn, position: int, context: Context
) -> ColumnReader:
    if isinstance(column, CategoryColumn):
        return CategoryReader(column, position, context)
    if isinstance(column, LabelColumn):
        return LabelReader(column, position, context)
    if isinstance(column, DateColumn):
        return DateReader(column, position, context)
    return NumberReader(column, position, context)


def _codes(names: list[str], missing: set[str]) -> dict[str, float]:
    """A listed name beats a usual marker, so that "NA" can be Namibia."""
    listed_codes = {value_key(name): code for code, name in enumerate(names)}
    return dict.fromkeys(NO_VALUE, math.nan) | listed_codes | dict.fromkeys(missing, math.nan)


def _only(choices: set[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None
