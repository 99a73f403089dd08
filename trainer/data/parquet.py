"""Tables in Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from ..errors import DataError
from .cells import Stored
from .findings import Findings
from .limits import MAX_CELLS, refuse_past
from .sheet import HEAD_ROWS, Block, Cells, Sheet, as_text

_BLOCK_CELLS = 2**18


class ParquetSheet(Sheet):
    """The column names stand as row 0."""

    always_has_header = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self.source = str(path)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        for names, block in self._read(HEAD_ROWS):
            if block.rows[0] == 1:
                yield 0, names
            yield from zip(block.rows, map(list, zip(*map(as_text, block.columns), strict=True)), strict=True)

    def blocks(self, after_row: int, findings: Findings) -> Iterator[Block]:
        return (block for _, block in self._read(max(HEAD_ROWS, _BLOCK_CELLS // self.width)))

    def _read(self, block_rows: int) -> Iterator[tuple[list[str], Block]]:
        try:
            with pyarrow.parquet.ParquetFile(self._path) as file:
                refuse_past(
                    MAX_CELLS, file.metadata.num_rows * file.metadata.num_columns, "cells", self.source
                )
                first = 1
                for batch in file.iter_batches(block_rows):
                    yield (
                        batch.schema.names,
                        Block(range(first, first + len(batch)), [*map(_cells, batch.columns)]),
                    )
                    first += len(batch)
        except (pyarrow.ArrowException, OSError) as error:
            raise DataError(
                f"{self.source} can't be read as Parquet: {error}. Copy or export it again."
            ) from error


def _cells(column: Any) -> Cells:
    if pyarrow.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pyarrow.types.is_integer(column.type) or pyarrow.types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False)
    text = Stored if pyarrow.types.is_decimal(column.type) else str
    return ["" if value is None else text(value) for value in column.to_pylist()]
