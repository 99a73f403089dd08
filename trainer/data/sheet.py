"""A grid of cells, streamed in blocks, whatever the format of its file."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from .cells import Stored
from .findings import Findings

HEAD_ROWS = 100
_BLOCK_CELLS = 2**15
_LEAST_BLOCK_ROWS = 128

Cells = list[str] | np.ndarray
"""Part of a column: text, or numbers where the file stores a whole column as numbers."""


class Block(NamedTuple):
    rows: Sequence[int]
    columns: list[Cells]


class Sheet(ABC):
    """Rows are numbered as an editor or a spreadsheet shows them."""

    source: str
    separator: str | None = None
    always_has_header = False

    @abstractmethod
    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's number and cells, from the top."""

    @cached_property
    def head(self) -> dict[int, list[str]]:
        """The first rows that are not blank, by number."""
        return dict(islice(((number, cells) for number, cells in self.rows() if filled(cells)), HEAD_ROWS))

    @cached_property
    def width(self) -> int:
        lengths = Counter(map(len, self.head.values()))
        return max(lengths, key=lambda length: (lengths[length] * length, length), default=0)

    def blocks(self, after_row: int, findings: Findings) -> Iterator[Block]:
        width = self.width
        block_rows = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // width)
        # One flat list gives the garbage collector nothing to walk, and slices into columns quickly.
        numbers: list[int] = []
        flat: list[str] = []
        for number, cells in self.rows():
            if number <= after_row or not (cells and (cells[0].strip() or filled(cells))):
                continue
            if len(cells) != width:
                findings.problem(
                    f"{self.source}, row {number} has {len(cells)} cells where the table has {width}. "
                    "Put quotes around text that holds the separator, add the missing cells, or remove "
                    "the row.",
                    group="ragged",
                )
                continue
            numbers.append(number)
            flat += cells
            if len(numbers) == block_rows:
                yield Block(numbers, [flat[start::width] for start in range(width)])
                numbers, flat = [], []
        if numbers:
            yield Block(numbers, [flat[start::width] for start in range(width)])


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def as_text(cells: Cells) -> list[str]:
    if isinstance(cells, list):
        return cells
    return ["" if text == "nan" else Stored(text) for text in cells.astype(str).tolist()]
