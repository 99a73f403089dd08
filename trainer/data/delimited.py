"""Tables in text: CSV, TSV and their kin, plain or gzipped."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import DataError
from .limits import MAX_BYTES, MAX_LINE_LENGTH, refuse_past
from .sheet import HEAD_ROWS, Sheet

# In order of preference: a comma may be a decimal mark, and a semicolon seldom is anything but a separator.
_SEPARATORS = "\t;|,"
_UNDECODED = re.compile("[\udc80-\udcff]")


class DelimitedSheet(Sheet):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.source = str(path)
        self.separator = _find_separator(list(islice(filter(str.strip, self._lines()), HEAD_ROWS)))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = self._lines()
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") for line in lines)
        reader = csv.reader(lines, delimiter=self.separator or ",", skipinitialspace=True, strict=True)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"{self.source}, row {number}: a quote is not closed where its cell ends, or the cell is too "
                f'long ({error}). Close the quote, and write a quote inside a quoted cell twice: "".'
            ) from error

    def _lines(self) -> Iterator[str]:
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        size = number = 0
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                while line := file.readline(MAX_LINE_LENGTH + 1):
                    size += len(line)
                    number += 1
                    if not line.isascii() and _UNDECODED.search(line):
                        raise DataError(
                            f'{self.source}, row {number} is not UTF-8 text. Save the table as "CSV UTF-8", '
                            "xlsx or Parquet."
                        )
                    if size > MAX_BYTES or len(line) > MAX_LINE_LENGTH:
                        refuse_past(MAX_BYTES, size, "bytes", self.source)
                        refuse_past(MAX_LINE_LENGTH, len(line), "characters in a line", self.source)
                    yield line
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(
                f"{self.source} is a damaged gzip file: {error}. Copy or export it again."
            ) from error


def _find_separator(lines: list[str]) -> str:
    """The one that cuts the most rows to the same width. Spaces count only where no other does."""
    shares = {separator: _share_of_equal_rows(lines, separator) for separator in _SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    spaced = _share_of_equal_rows([line.strip().replace("\t", " ") for line in lines], " ")
    # Decimal commas between spaces can cut every row but the header to one width.
    commas_are_decimal = best == "," and not any(re.search(r"(?<![0-9]),|,(?![0-9])", line) for line in lines)
    if spaced > max(shares[best], 0.5) and (shares[best] < 0.5 or commas_are_decimal):
        return " "
    return best if shares[best] else ","


def _share_of_equal_rows(lines: list[str], separator: str) -> float:
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)
