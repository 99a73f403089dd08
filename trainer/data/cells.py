"""What one cell of a table says, as people and spreadsheets write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from .spelling import tidy

# By `value_key`. "None" and "unknown" are often categories, but never numbers.
NO_VALUE = frozenset({"", "?", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
NO_NUMBER = NO_VALUE | {"-", "--", ".", "none", "missing", "unknown"}

_TRUTHS = {"true": 1.0, "false": 0.0}
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_CURRENCY = re.compile("^([+-]?)[$€£¥] ?| ?[$€£¥]$")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?([0-9]*|[1-9][0-9]{{0,2}}([{group} '])[0-9]{{3}}(\2[0-9]{{3}})*)"
        rf"([{mark}][0-9]*)?(e[+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})([/.-])([0-9]{1,2})\2([0-9]{4})")
_YEAR_FIRST = re.compile(r"([0-9]{4})([/.-])([0-9]{1,2})\2([0-9]{1,2})")
_CLOCK = re.compile(r"[ T]([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))? ?([AP]M)?$", re.IGNORECASE)
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Stored(str):
    """The text of a cell that its file stores as a number, so that its point is surely a decimal point."""


def number_readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number: two for `1,234`, none for `abc`."""
    if isinstance(cell, Stored):
        return dict.fromkeys(_NUMBER, float(cell))
    text, sign = tidy(cell).lower(), 1
    if text in _TRUTHS:
        return dict.fromkeys(_NUMBER, _TRUTHS[text])
    if negative := _NEGATIVE.fullmatch(text):
        text, sign = negative[1] or negative[2], -1
    text = _CURRENCY.sub(r"\1", text)
    readings: dict[str, float] = {}
    for mark, pattern in _NUMBER.items():
        if match := pattern.fullmatch(text):
            with suppress(ValueError):
                readings[mark] = sign * float(text.replace(match[2] or " ", "").replace(mark, "."))
    return readings


def date_readings(cell: str) -> dict[str, float]:
    """Days since 1970, under each order of day and month with which the cell is a date."""
    text = tidy(cell)
    if text[4:5] == "-":
        with suppress(ValueError):
            return dict.fromkeys(("day-first", "month-first"), _days(datetime.fromisoformat(text)))
    time_of_day = 0.0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM") if clock[4] else int(clock[1])
        text, time_of_day = (
            text[: clock.start()],
            (hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)) / 86400,
        )
    readings: dict[str, float] = {}
    for order, (year, month, day) in _calendar_readings(text).items():
        with suppress(ValueError):
            readings[order] = _days(datetime(year, month, day)) + time_of_day
    return readings


def _calendar_readings(text: str) -> dict[str, tuple[int, int, int]]:
    if match := _DAY_AND_MONTH.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        return {"day-first": (year, second, first), "month-first": (year, first, second)}
    if match := _YEAR_FIRST.fullmatch(text):
        return dict.fromkeys(("day-first", "month-first"), (int(match[1]), int(match[3]), int(match[4])))
    for pattern in _NAMED_MONTHS if text[-4:].isdigit() else ():
        with suppress(ValueError):
            moment = datetime.strptime(text.replace("-", " ").replace(",", " "), pattern)
            return dict.fromkeys(("day-first", "month-first"), (moment.year, moment.month, moment.day))
    return {}


def _days(moment: datetime) -> float:
    """A time with no zone is taken as UTC, so that the machine's zone changes nothing."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)
