"""Reading a table against its schema."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..errors import DataError
from .columns import Context, column_reader
from .conventions import Conventions
from .delimited import DelimitedSheet
from .findings import Findings
from .layout import Layout, best_header, find_layout
from .limits import MAX_BYTES, refuse_past
from .records import Records
from .schema import MAX_COLUMNS, CategoryColumn, Feature, NumberColumn, TableSchema, TargetColumn
from .sheet import Block, Sheet, as_text, filled
from .spelling import counted, quoted, value_key
from .workbook import worksheets

_OTHER_FORMATS = (
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".json",
    ".jsonl",
    ".npy",
    ".pkl",
    ".pt",
    ".zip",
    ".pdf",
)
_SUMMARY_WORDS = ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")


def load_table(path: Path, schema: TableSchema, renames: Mapping[str, str], labelled: bool) -> Records:
    findings = Findings()
    sheets = open_sheets(path)
    sheet = max(sheets, key=lambda each: (best_header(each, schema, renames)[1], size_of_head(each)))
    if len(sheets) > 1:
        findings.notes.append(f"{sheet.source} was read, and none of the workbook's other sheets.")
    layout = find_layout(sheet, schema, renames, labelled, findings)
    records = read_records(sheet, schema, layout, labelled, findings)
    for column, values in zip(schema.features, records.values.T, strict=True):
        if remark := _remark(column, np.ascontiguousarray(values)):
            records.notes.append(f"{sheet.source}, column {quoted(column.name)}: {remark}")
    return records


def open_sheets(path: Path) -> list[Sheet]:
    """The file's sheets that hold anything."""
    refuse_past(MAX_BYTES, path.stat().st_size, "bytes", path)
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{path}: {suffix} files can't be read. Save the table as CSV, xlsx or Parquet.")
    if suffix in (".parquet", ".pq"):
        from .parquet import ParquetSheet

        sheets = [ParquetSheet(path)]
    else:
        sheets = worksheets(path) if suffix in (".xlsx", ".xlsm") else [DelimitedSheet(path)]
    for sheet in sheets:
        refuse_past(MAX_COLUMNS, sheet.width, "columns", sheet.source)
    if not any(sheet.head for sheet in sheets):
        raise DataError(
            f"{path} is empty: it has no rows. Export it again, or leave this site out of the run."
        )
    return [sheet for sheet in sheets if sheet.head]


def size_of_head(sheet: Sheet) -> int:
    return sum(map(filled, sheet.head.values()))


def read_records(
    sheet: Sheet, schema: TableSchema, layout: Layout, labelled: bool, findings: Findings
) -> Records:
    """One pass over the rows, which raises every problem at its end. Rows with no target are left out."""
    wanted = [*schema.features, schema.target] if labelled else schema.features
    found = {layout.positions[column.name]: column for column in wanted if column.name in layout.positions}
    numeric = [
        position for position, column in found.items() if isinstance(column, NumberColumn | TargetColumn)
    ]
    context = Context(sheet, Conventions(sheet, layout.after_row, numeric), findings)
    readers = [column_reader(column, position, context) for position, column in found.items()]
    # A bytearray grows in place, where joining blocks would hold the table twice.
    table, rows, block = bytearray(), 0, None
    try:
        for block in sheet.blocks(layout.after_row, findings):
            values = np.array(
                [each.read(block.columns[each.position], block.rows) for each in readers], np.float32
            )
            rows += len(block.rows)
            table += (values[:, ~np.isnan(values[-1])] if labelled and readers else values).T.tobytes()
    except DataError as error:
        findings.problem(str(error))
    if block:
        _refuse_summary_row(
            sheet, block, [each for each in found.values() if isinstance(each, CategoryColumn)], findings
        )
    findings.raise_problems()
    matrix = np.frombuffer(table, np.float32).reshape(-1, len(wanted))
    if len(matrix) == 0:
        what = f"row with a value in {quoted(schema.target.name)}" if rows else "rows of data"
        raise DataError(f"{sheet.source} has no {what}. Export it again, or leave this site out of the run.")
    if not labelled:
        return Records(matrix, None, findings.notes)
    if len(matrix) < rows:
        findings.notes.append(
            f"{sheet.source}: left out {counted(rows - len(matrix), 'row')} with no value in "
            f"{quoted(schema.target.name)}."
        )
    return Records(
        matrix[:, :-1], matrix[:, -1].astype(np.int64 if schema.classes else np.float32), findings.notes
    )


def _refuse_summary_row(
    sheet: Sheet, block: Block, categorical: list[CategoryColumn], findings: Findings
) -> None:
    """A spreadsheet's totals would pass for one more record, and a huge one."""
    last = [as_text(cells[-1:])[0] for cells in block.columns]
    first = next((cell for cell in last if any(map(str.isalpha, cell))), "")
    word = value_key(first).rstrip(":")
    if word in _SUMMARY_WORDS and not any(word in map(value_key, each.categories) for each in categorical):
        findings.problem(
            f"{sheet.source}, row {block.rows[-1]} is a summary ({quoted(first)}), not a record. Remove it."
        )


def _remark(column: Feature, values: np.ndarray) -> str | None:
    if np.isnan(values).all():
        return "it is empty, so the model gets nothing from it here."
    if isinstance(column, CategoryColumn):
        count = np.count_nonzero(values == len(column.categories))
        remark = 'are not among the schema\'s categories, and count as "other".'
    else:
        low, high = np.float32(column.range[0]), np.float32(column.range[1])
        count = np.count_nonzero((values < low) | (values > high))
        remark = (
            "lie outside the schema's range. They are used as they are: check their unit and missing markers."
        )
    return f"{count:,} of {len(values):,} values {remark}" if count else None
