"""Drafting a table's schema: kinds from a sample of the rows, then ranges from all of them."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import DataError
from .cells import NO_NUMBER, date_readings, number_readings
from .draft_columns import MOST_DRAFTED_CLASSES, draft_feature, draft_target
from .draft_values import has_long_tail, rounded_range, sentinels
from .findings import Findings
from .layout import Layout, end_of_header, first_full_row, header_names, positional_name
from .schema import Column, DateColumn, Feature, NumberColumn, TableSchema, TargetColumn
from .sheet import Sheet, as_text, filled
from .spelling import listed, name_key, quoted, value_key
from .tables import open_sheets, read_records, size_of_head

_SAMPLE_CELLS = 500_000
_LEAST_SAMPLE_ROWS = 500
_USUAL_TARGETS = ("target", "label", "class")


def draft_table(path: Path, target: str | None, notes: list[str]) -> tuple[TableSchema, int]:
    sheets = open_sheets(path)
    sheet = max(sheets, key=size_of_head)
    if len(sheets) > 1:
        notes.append(f"{sheet.source} was read, and none of the workbook's other sheets.")
    names, after_row = _names_and_start(sheet, target, notes)
    target_position = _target_position(sheet, names, target)
    sample, targets = _sample(sheet, after_row, target_position)
    # A trailing separator is no column.
    while (
        names[-1] == positional_name(len(names) - 1)
        and not filled(sample[-1])
        and len(names) - 1 > target_position
    ):
        names, sample = names[:-1], sample[:-1]
    columns = [
        draft_target(name, targets, notes)
        if position == target_position
        else draft_feature(name, cells, notes)
        for position, (name, cells) in enumerate(zip(names, sample, strict=True))
    ]
    if not any(isinstance(column, Feature) for column in columns):
        raise DataError(f"{sheet.source} has no column to learn from. Add features, or more rows.", *notes)
    schema = TableSchema(kind="table", columns=columns)
    layout = Layout(after_row, {name: position for position, name in enumerate(names)})
    records = read_records(sheet, schema, layout, True, Findings(notes))
    values = dict(
        zip([*schema.feature_names, schema.target.name], [*records.values.T, records.labels], strict=True)
    )
    return replace(schema, columns=[_measured(each, values.get(each.name), notes) for each in columns]), len(
        records
    )


def _names_and_start(sheet: Sheet, target: str | None, notes: list[str]) -> tuple[list[str], int]:
    row = _header_row(sheet, target)
    if row is None:
        names = [positional_name(position) for position in range(sheet.width)]
        notes.append(f"The file has no header, so its columns are named {names[0]} to {names[-1]}.")
        return names, first_full_row(sheet) - 1
    if row != next(iter(sheet.head)):
        notes.append(f"The header is row {row}. The rows above it were skipped.")
    names = header_names(sheet, row)
    if repeated := [key for key, count in Counter(map(name_key, names)).items() if count > 1]:
        raise DataError(
            f"{sheet.source}, row {row}: several columns are named {listed(repeated)}. Rename them."
        )
    return names, end_of_header(sheet, row, notes)


def _header_row(sheet: Sheet, target: str | None) -> int | None:
    """The fullest of the rows above the first that is like those below it."""
    rows = list(sheet.head.items())
    if sheet.always_has_header or len(rows) == 1:
        return rows[0][0]
    start, above = first_full_row(sheet), list[int]()
    for index, (number, cells) in enumerate(rows[:-1]):
        below = [others for _, others in rows[index + 1 :] if len(others) == sheet.width][-20:]
        if number < start or (2 * len(cells) <= sheet.width and len(cells) <= 2):
            continue
        named = target and not target.isdecimal() and name_key(target) in map(name_key, cells)
        if not (named and number == start) and not _stands_out(cells, below, number == start):
            break
        above.append(number)
    return max(above, key=lambda number: filled(sheet.head[number]), default=None)


def _stands_out(cells: list[str], below: list[list[str]], is_first: bool) -> bool:
    """Whether the row has words above numbers or, in a table of words, repeats nothing from below."""
    if [cell for cell in cells if cell][:3] == ["0", "1", "2"] and cells[-1] == str(filled(cells) - 1):
        return is_first  # as pandas names columns
    over_amounts: list[bool] = []
    for cell, *column in zip(cells, *below, strict=False):
        present = [each for each in column if value_key(each) not in NO_NUMBER]
        if value_key(cell) in NO_NUMBER:
            continue
        if 2 * sum(map(_is_amount, present)) > len(present):
            over_amounts.append(not _is_amount(cell))
        elif value_key(cell) in map(value_key, present):
            return False
    if not over_amounts:
        return is_first or 2 * filled(cells) <= len(cells)
    return any(over_amounts)


def _is_amount(cell: str) -> bool:
    return bool(number_readings(cell) or date_readings(cell))


def _target_position(sheet: Sheet, names: list[str], target: str | None) -> int:
    keys = [name_key(name) for name in names]
    for wanted in _USUAL_TARGETS if target is None else [name_key(target)]:
        if wanted in keys:
            return keys.index(wanted)
    if target is not None and target.isdecimal() and 1 <= int(target) <= len(names):
        return int(target) - 1
    fault = "needs a column to predict" if target is None else f"has no column {quoted(target)}"
    raise DataError(
        f"{sheet.source} {fault}. Give --target a position from 1 to {len(names)}, or one of "
        f"{listed(names, 40)}."
    )


def _sample(sheet: Sheet, after_row: int, target_position: int) -> tuple[list[list[str]], Counter[str]]:
    """Evenly spaced rows from the whole file, by column, and the counts of the target's cells."""
    findings = Findings()
    sample: list[list[str]] = [[] for _ in range(sheet.width)]
    targets: Counter[str] = Counter()
    distinct: list[set[str]] = [set() for _ in range(sheet.width)]
    stride, seen = 1, 0
    for block in sheet.blocks(after_row, findings):
        for kept, values, cells in zip(sample, distinct, block.columns, strict=True):
            kept += as_text(cells[-seen % stride :: stride])
            if len(values) < 2:
                values.update(as_text(cells))
        seen += len(block.rows)
        if len(targets) < 10 * MOST_DRAFTED_CLASSES:
            targets.update(as_text(block.columns[target_position]))
        # An odd factor, so that rows which alternate between two kinds are still both seen.
        while len(sample[0]) > max(_SAMPLE_CELLS // sheet.width, 3 * _LEAST_SAMPLE_ROWS):
            sample, stride = [kept[::3] for kept in sample], stride * 3
    findings.raise_problems()
    if not seen:
        raise DataError(f"{sheet.source} has no rows of data. Export it again.")
    # A column that varies only between the sampled rows must not pass for a constant one.
    for kept, values in zip(sample, distinct, strict=True):
        if len(set(kept)) == 1:
            kept += sorted(values - {kept[0]})
    return sample, targets


def _measured(column: Column, values: np.ndarray | None, notes: list[str]) -> Column:
    if values is None:
        return column
    if isinstance(column, TargetColumn):
        return replace(column, range=rounded_range(values))
    if isinstance(column, DateColumn) and not np.isnan(values).all():
        days = np.array([np.nanmin(values), np.nanmax(values)], np.int64).astype("datetime64[D]")
        first, last = (days.astype("datetime64[Y]").astype(int) + 1970).tolist()
        return replace(column, years=(max(first // 5 * 5, 1), min(last // 5 * 5 + 4, 9999)))
    if not isinstance(column, NumberColumn):
        return column
    if markers := sentinels(values):
        values = values[~np.isin(values, markers)]
        column = replace(column, missing=[*column.missing, *map(str, markers)])
    if unusual := [marker for marker in column.missing if value_key(marker) not in NO_NUMBER]:
        notes.append(
            f"In {quoted(column.name)}, {listed(unusual)} is taken to mean missing. Edit `missing` if not."
        )
    if np.isin(values[~np.isnan(values)], (0, 1)).all():
        return replace(column, range=(0.0, 1.0), scale="range")
    return replace(column, range=rounded_range(values), scale="log" if has_long_tail(values) else "linear")
