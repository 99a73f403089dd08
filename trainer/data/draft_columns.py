"""Telling a column's kind from a sample of its cells. Ranges are set once the whole file is read."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from ..errors import DataError
from .cells import NO_NUMBER, NO_VALUE, date_readings, number_readings
from .conventions import Readings
from .draft_values import are_classes
from .schema import (
    MAX_MAGNITUDE,
    CategoryColumn,
    Column,
    DateColumn,
    DroppedColumn,
    LabelColumn,
    NumberColumn,
    TargetColumn,
)
from .spelling import counted, listed, name_key, quoted, tidy, value_key

LEAST_ROWS_PER_CATEGORY = 5
MOST_DRAFTED_CLASSES = 1000
_MOST_CATEGORIES = 100
_UNKNOWN_RANGE = (-MAX_MAGNITUDE, MAX_MAGNITUDE)
_ID_NAME = re.compile(
    r"(^| )(id|uuid|guid|key)$|^id |^(index|unnamed: 0)$|"
    r"(record|patient|row|case|account) (no|nr|number)\.?$"
)
_PERSONAL_NAME = re.compile(
    r"((first|last|full|given|family|patient|customer) ?|sur)?name|(e ?mail|home|street)? ?address|e ?mail|"
    r"((tele)?phone|mobile)( number)?|ssn|mrn|iban"
)
_LEADING_ZERO = re.compile(r"0[0-9]+")
_WITH_UNIT = re.compile(r"[+-]?[0-9][0-9.,]* ?[^0-9 ]{1,8}")


class Values(NamedTuple):
    """The distinct values among some cells, each under its commonest spelling, commonest first."""

    counts: dict[str, int]
    missing: list[str]
    total: int


def draft_feature(name: str, cells: list[str], notes: list[str]) -> Column:
    def dropped(reason: str) -> DroppedColumn:
        notes.append(f"Dropped {quoted(name)}: {reason}.")
        return DroppedColumn(name=name, kind="dropped")

    values, amounts = _as_words_and_as_amounts(Counter(cells))
    if not values.counts:
        return dropped("it is empty")
    if len(values.counts) == 1 and not values.missing:
        return dropped("it has the same value in every row")
    words = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    if _PERSONAL_NAME.fullmatch(words) and len(values.counts) > 10:
        return dropped("its name says that it identifies people")
    if _ID_NAME.search(words) and len(values.counts) > min(
        _MOST_CATEGORIES, values.total / LEAST_ROWS_PER_CATEGORY
    ):
        return dropped("it is an id")
    is_coded = _ID_NAME.search(words) or any(map(_LEADING_ZERO.fullmatch, values.counts))
    if not is_coded and (markers := _markers_among(amounts, number_readings)) is not None:
        if _counts_rows(cells):
            return dropped("it numbers the rows, like an id")
        return NumberColumn(name=name, kind="number", range=_UNKNOWN_RANGE, missing=markers)
    if (markers := _markers_among(amounts, date_readings)) is not None:
        return DateColumn(name=name, kind="date", years=(1970, 1970), missing=markers)
    common = [value for value, count in values.counts.items() if count >= LEAST_ROWS_PER_CATEGORY][
        :_MOST_CATEGORIES
    ]
    if 4 * sum(values.counts[value] for value in common) < values.total:
        if all(map(_WITH_UNIT.fullmatch, amounts.counts)):
            return dropped("its numbers carry units. To use it, leave only the numbers in its cells")
        if 2 * sum(bool(number_readings(value)) for value in amounts.counts) > len(amounts.counts):
            return dropped(
                "it holds codes, or mixes numbers with text. If they are amounts, write them plainly"
            )
        return dropped("its values seldom repeat, like an id or free text")
    if rare := len(values.counts) - len(common):
        notes.append(
            f'Pooled {counted(rare, "rare value")} of {quoted(name)} as "other", which the schema hides.'
        )
    return CategoryColumn(name=name, kind="category", categories=in_order(common), missing=values.missing)


def draft_target(name: str, cells: Counter[str], notes: list[str]) -> LabelColumn | TargetColumn:
    """`cells` counts the whole column, so that no rare class is missed."""
    words, amounts = _as_words_and_as_amounts(cells)
    if (markers := _markers_among(amounts, number_readings)) is not None:
        numbers = {value: _number(value) for value in amounts.counts if number_readings(value)}
        repeated = np.repeat([*numbers.values()], [min(amounts.counts[value], 100) for value in numbers])
        if not are_classes(repeated):
            notes.append(
                f'{quoted(name)} is predicted as a number. For classes, give it kind = "label" and `classes`.'
            )
            return TargetColumn(name=name, kind="target", range=_UNKNOWN_RANGE, missing=markers)
    values = words if markers is None else amounts
    if len(values.counts) < 2:
        raise DataError(
            f"The target {quoted(name)} has {'one value' if values.counts else 'no values'}, so there "
            "is nothing to learn. Choose another --target, or draft from a file that has every class."
        )
    if len(values.counts) > min(MOST_DRAFTED_CLASSES, max(10, values.total / 2)):
        raise DataError(
            f"The target {quoted(name)} is neither plain numbers nor a few classes: it has "
            f"{len(values.counts):,} different values, like {listed(values.counts, 3)}. Correct them, or "
            "choose another --target."
        )
    if rare := [value for value, count in values.counts.items() if count < LEAST_ROWS_PER_CATEGORY]:
        notes.append(
            f"The schema shows the classes {listed(rare)}, which have fewer than {LEAST_ROWS_PER_CATEGORY} "
            "rows. Correct them if they are misspelt."
        )
    return LabelColumn(name=name, kind="label", classes=in_order([*values.counts]), missing=values.missing)


def in_order(values: list[str]) -> list[str]:
    """By value, not by frequency: the order tells nothing, and puts "yes" and 1 after "no" and 0."""
    if not all(map(number_readings, values)):
        return sorted(values, key=value_key)
    return [
        value_key(value) if value.endswith((".0", ",0")) else value for value in sorted(values, key=_number)
    ]


def _as_words_and_as_amounts(cells: Counter[str]) -> tuple[Values, Values]:
    """The two differ in what marks a missing value."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for cell, count in cells.most_common():
        counts[spellings.setdefault(value_key(cell), tidy(cell))] += count

    def without(markers: frozenset[str]) -> Values:
        missing = sorted(spellings[key] for key in markers if key in spellings)
        present = {value: count for value, count in counts.most_common() if value not in missing}
        return Values(present, missing, sum(present.values()))

    return without(NO_VALUE), without(NO_NUMBER)


def _markers_among(values: Values, readings: Readings) -> list[str] | None:
    """The column's missing markers, if it holds what `readings` reads. One common word among many numbers is
    a marker. A few stray cells don't make it text: reading the file will point them out."""
    strays: dict[str, int] = {}
    for value, count in values.counts.items():
        if not readings(value):
            strays[value] = count
            if len(strays) > max(2, len(values.counts) / 5):
                return None
    readable = len(values.counts) - len(strays)
    if readable == 0 or (strays and readable < 10):
        return None
    words = [
        value for value, count in strays.items() if count >= LEAST_ROWS_PER_CATEGORY and len(strays) <= 2
    ]
    return (
        values.missing + words
        if sum(strays[each] for each in strays if each not in words) < values.total / 10
        else None
    )


def _number(value: str) -> float:
    return next(iter(number_readings(value).values()))


def _counts_rows(cells: list[str]) -> bool:
    """Whole numbers that never repeat, and that rise evenly, leave few gaps or are equally long."""
    keys = list(takewhile(str.isdecimal, map(value_key, cells)))
    if len(cells) < 20 or len(set(keys)) < len(cells):
        return False
    numbers = [float(key) for key in keys]
    are_long_codes = min(numbers) > 1e8 and len(set(map(len, keys))) == 1
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return max(numbers) - min(numbers) < 1.5 * len(numbers) or min(steps) == max(steps) or are_long_codes
