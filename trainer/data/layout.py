"""Where a sheet's data starts, and which of its columns is which of the schema's."""

import difflib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import DataError
from .cells import NO_NUMBER, date_readings, number_readings
from .findings import Findings
from .schema import CategoryColumn, Column, DroppedColumn, LabelColumn, TableSchema
from .sheet import Sheet, filled
from .spelling import counted, listed, name_key, quoted, tidy, value_key


@dataclass(frozen=True)
class Layout:
    """The data lies below `after_row`. `positions` has the columns found, by the schema's names."""

    after_row: int
    positions: dict[str, int]


def find_layout(
    sheet: Sheet, schema: TableSchema, renames: Mapping[str, str], labelled: bool, findings: Findings
) -> Layout:
    needed = [*schema.features, schema.target] if labelled else schema.features
    row, matches = best_header(sheet, schema, renames)
    if matches < min(2, len(needed)) and not sheet.always_has_header:
        row = first_full_row(sheet)
        layout = _by_position(sheet, schema, row, labelled)
        if any(name != positional_name(position) for name, position in layout.positions.items()):
            findings.notes.append(
                f"{sheet.source} has no header, so it is read as {listed(layout.positions)}."
            )
    else:
        layout = _by_name(sheet, row, schema, [column.name for column in needed], renames, findings)
    if skipped := sum(number < row for number in sheet.head):
        findings.notes.append(
            f"{sheet.source}: skipped {counted(skipped, 'row')} above the table, which starts at row {row}."
        )
    return layout


def best_header(sheet: Sheet, schema: TableSchema, renames: Mapping[str, str]) -> tuple[int, int]:
    """The first row that names the most of the schema's columns, and how many."""
    names = {name_key(name) for name in (*renames, *(column.name for column in schema.columns))}
    best = next(iter(sheet.head)), 0
    for number, cells in sheet.head.items():
        matches = len(names.intersection(map(name_key, cells)))
        if matches > best[1]:
            best = number, matches
        if sheet.always_has_header or 2 * matches > sheet.width:
            break
    return best


def first_full_row(sheet: Sheet) -> int:
    """The first row that is no title."""
    for number, cells in sheet.head.items():
        if filled(cells) >= min(2, sheet.width) and 2 * len(cells) > sheet.width:
            return number
    return next(iter(sheet.head))


def header_names(sheet: Sheet, row: int) -> list[str]:
    """One name per column. A column with none is named by its position."""
    cells = sheet.head[row]
    below = [others for number, others in sheet.head.items() if number > row and len(others) == sheet.width]
    if filled(cells[sheet.width :]) or any(filled(others[len(cells) :]) for others in below):
        raise DataError(
            f"{sheet.source}, row {row}: the header has {len(cells)} names, but the rows have {sheet.width} "
            "cells. Name every column, and put quotes around cells that hold the separator."
        )
    cells = cells[: sheet.width] + [""] * (sheet.width - len(cells))
    return [tidy(cell) or positional_name(position) for position, cell in enumerate(cells)]


def end_of_header(sheet: Sheet, row: int, notes: list[str]) -> int:
    """A row of nothing but dashes under the names is a rule, or says that the columns have no units."""
    below = sheet.head.get(row + 1)
    if sheet.always_has_header or not below or any(cell.strip("- ") for cell in below):
        return row
    notes.append(f"{sheet.source}: skipped row {row + 1}, which holds only dashes.")
    return row + 1


def positional_name(position: int) -> str:
    return f"column_{position + 1}"


def _by_name(
    sheet: Sheet,
    row: int,
    schema: TableSchema,
    needed: list[str],
    renames: Mapping[str, str],
    findings: Findings,
) -> Layout:
    names = header_names(sheet, row)
    renamed = {name_key(theirs): name_key(ours) for theirs, ours in renames.items()}
    found: defaultdict[str, list[int]] = defaultdict(list)
    for position, key in enumerate(map(name_key, names)):
        found[renamed.get(key, key)].append(position)
    known = {name_key(column.name) for column in schema.columns}
    spare = [names[positions[0]] for key, positions in found.items() if key not in known]
    for theirs, ours in renames.items():
        if name_key(ours) not in known:
            findings.problem(
                f"{sheet.source}: {quoted(theirs)} is renamed to {quoted(ours)}, which the schema doesn't "
                "have. A rename maps the file's name to the schema's."
            )
    for name in needed:
        positions = found.get(name_key(name), [])
        if not positions:
            close = difflib.get_close_matches(name, spare[:100], 1)
            hint = f" (is it {quoted(close[0])}?)" if close else ""
            findings.problem(
                f"{sheet.source} has no column {quoted(name)}{hint}. "
                "Add it, even if empty, or map the file's name for it in site.toml's renames."
            )
        elif len(positions) > 1:
            findings.problem(
                f"{sheet.source}: columns {positions[0] + 1} and {positions[1] + 1} are both {quoted(name)}. "
                "Rename or remove one."
            )
    positions = {name: found[name_key(name)][0] for name in needed if name_key(name) in found}
    return Layout(end_of_header(sheet, row, findings.notes), positions)


def _by_position(sheet: Sheet, schema: TableSchema, row: int, labelled: bool) -> Layout:
    """A file with no header holds the schema's columns in order. For prediction it may lack the target."""
    below = [cells for number, cells in sheet.head.items() if number >= row and len(cells) == sheet.width]
    used = max((index + 1 for cells in below for index, cell in enumerate(cells) if cell.strip()), default=0)
    orders = [schema.columns]
    if not labelled:
        orders += [[column for column in schema.columns if column is not schema.target], [*schema.features]]
    # The widest first: an empty last column is more often a real one than a trailing separator.
    columns = next((order for order in orders if used <= len(order) <= sheet.width), None)
    if columns is None or _reads_as_names(sheet.head[row], columns):
        raise DataError(
            f"{sheet.source} has no header with the schema's names "
            f"({listed(each.name for each in schema.columns)}), and row {row} is not data in the schema's "
            f"{len(schema.columns)} columns: it has {len(sheet.head[row])} cells "
            f"({listed(sheet.head[row], 4)}). Add or correct the header, or map its names in site.toml's "
            "renames."
        )
    return Layout(row - 1, {column.name: position for position, column in enumerate(columns)})


def _reads_as_names(cells: list[str], columns: list[Column]) -> bool:
    fits = [
        _fits(cell, column)
        for cell, column in zip(cells, columns, strict=False)
        if not isinstance(column, DroppedColumn) and value_key(cell) not in NO_NUMBER
    ]
    return 2 * sum(fits) < len(fits)


def _fits(cell: str, column: Column) -> bool:
    if isinstance(column, CategoryColumn):
        return value_key(cell) in map(value_key, column.categories)
    if isinstance(column, LabelColumn):
        return value_key(cell) in map(value_key, (*column.classes, *column.aliases))
    return bool(number_readings(cell) or date_readings(cell))
