"""Tables in xlsx workbooks."""

import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import DataError
from .cells import Stored
from .limits import MAX_WORKBOOK_BYTES, refuse_past
from .sheet import HEAD_ROWS, Sheet, filled
from .spelling import quoted


def worksheets(path: Path) -> list[Sheet]:
    """The visible sheets."""
    import openpyxl

    with _reading(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        refuse_past(MAX_WORKBOOK_BYTES, size, "bytes once unpacked", path)
        # From memory, since a read-only workbook would otherwise hold its file open.
        workbook = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
        return [_Worksheet(path, each) for each in workbook.worksheets if each.sheet_state == "visible"]


class _Worksheet(Sheet):
    def __init__(self, path: Path, worksheet: Any) -> None:
        self._path, self._worksheet = path, worksheet
        self.source = f"{path} (sheet {quoted(worksheet.title)})"
        worksheet.reset_dimensions()  # some exporters state them wrongly

    @cached_property
    def width(self) -> int:
        top = islice(filter(filled, self._cells()), HEAD_ROWS)
        return max((index + 1 for cells in top for index, cell in enumerate(cells) if cell), default=0)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        width = self.width
        for number, cells in enumerate(self._cells(), 1):
            yield number, cells[:width] + [""] * (width - len(cells))

    def _cells(self) -> Iterator[list[str]]:
        rows = self._worksheet.iter_rows(values_only=True)
        while True:
            with _reading(self._path):
                batch = list(islice(rows, HEAD_ROWS))
            if not batch:
                return
            yield from ([_text(value) for value in values] for values in batch)


def _text(value: object) -> str:
    if type(value) in (int, float):
        return Stored(value)
    return "" if value is None else str(value)


@contextmanager
def _reading(path: Path) -> Generator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            yield
    except (DataError, PermissionError):
        raise
    except Exception as error:  # openpyxl has no common root for what a damaged file raises
        raise DataError(
            f"{path} can't be read as an xlsx workbook: {error}. Save it again, with no password, or as CSV."
        ) from error
