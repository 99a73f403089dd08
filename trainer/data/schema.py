"""The [schema] table of run.toml: what every site's records look like.

These are plain dataclasses, so that a bundle can use them without pydantic. `TypeAdapter(Schema)` validates
and dumps them. `kind` has no default, so that it survives `exclude_defaults`.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from .spelling import name_key, value_key

MAX_COLUMNS = 20_000
MAX_CLASSES = 10_000
MAX_RECORD_SIZE = 2**24
MAX_MAGNITUDE = 1e30
EPOCH = date(1970, 1, 1)

Task = Literal["classification", "regression"]
Range = tuple[float, float]
Scale = Literal["linear", "log", "range"]


class _ByKind:
    """Tells pydantic, only when it asks, to pick a union's member by `kind`."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import Discriminator

        return Discriminator("kind").__get_pydantic_core_schema__(source, handler)


class _Strict:
    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "coerce_numbers_to_str": True,
    }


@dataclass(frozen=True, kw_only=True)
class NumberColumn(_Strict):
    """A column that lists `missing` markers also gives the model an indicator for them."""

    name: str
    kind: Literal["number"]
    range: Range
    scale: Scale = "linear"
    missing: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _check_range(self.range)


@dataclass(frozen=True, kw_only=True)
class DateColumn(_Strict):
    """Read as days since 1970. `order` settles a file whose dates all read both ways, like 01/02/2024."""

    name: str
    kind: Literal["date"]
    years: tuple[int, int]
    order: Literal["detect", "day-first", "month-first"] = "detect"
    missing: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _require(1 <= self.years[0] <= self.years[1] <= 9999, "years must be [first, last], from 1 to 9999")

    @property
    def range(self) -> Range:
        return (date(self.years[0], 1, 1) - EPOCH).days, (date(self.years[1], 12, 31) - EPOCH).days + 1

    @property
    def scale(self) -> Scale:
        return "linear"


@dataclass(frozen=True, kw_only=True)
class CategoryColumn(_Strict):
    """Any value that is not listed gets the code after the last category: "other"."""

    name: str
    kind: Literal["category"]
    categories: list[str]
    missing: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _require(0 < len(self.categories) <= MAX_CLASSES, f"list 1 to {MAX_CLASSES} categories")
        _check_distinct("categories", map(value_key, self.categories))


@dataclass(frozen=True, kw_only=True)
class LabelColumn(_Strict):
    """The class to predict. `aliases` maps other spellings, or finer labels, to classes."""

    name: str
    kind: Literal["label"]
    classes: list[str]
    aliases: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _check_classes(self.classes)
        _require(
            set(self.aliases.values()) <= set(self.classes), "every alias must map to one of the classes"
        )


@dataclass(frozen=True, kw_only=True)
class TargetColumn(_Strict):
    """The number to predict."""

    name: str
    kind: Literal["target"]
    range: Range
    missing: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _check_range(self.range)


@dataclass(frozen=True, kw_only=True)
class DroppedColumn(_Strict):
    """Never read. It is listed to hold its place in files with no header."""

    name: str
    kind: Literal["dropped"]


Feature = NumberColumn | DateColumn | CategoryColumn
Column = Annotated[Feature | LabelColumn | TargetColumn | DroppedColumn, _ByKind()]


@dataclass(frozen=True, kw_only=True)
class TableSchema(_Strict):
    """`columns` are in the order of a file with no header."""

    kind: Literal["table"]
    columns: list[Column]

    def __post_init__(self) -> None:
        _require(len(self.columns) <= MAX_COLUMNS, f"a table may have up to {MAX_COLUMNS} columns")
        _check_distinct("column names", (name_key(column.name) for column in self.columns))
        targets = sum(isinstance(column, LabelColumn | TargetColumn) for column in self.columns)
        _require(targets == 1, 'exactly one column must have kind "label" or "target"')
        _require(bool(self.features), 'at least one column must have kind "number", "date" or "category"')

    @cached_property
    def features(self) -> list[Feature]:
        return [column for column in self.columns if isinstance(column, Feature)]

    @cached_property
    def target(self) -> LabelColumn | TargetColumn:
        return next(column for column in self.columns if isinstance(column, LabelColumn | TargetColumn))

    @property
    def classes(self) -> list[str]:
        return self.target.classes if isinstance(self.target, LabelColumn) else []

    @property
    def target_range(self) -> Range | None:
        return self.target.range if isinstance(self.target, TargetColumn) else None

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def raw_shape(self) -> tuple[int, ...]:
        return (len(self.features),)

    @property
    def input_shape(self) -> tuple[int, ...]:
        others = sum(len(column.categories) for column in self.features if isinstance(column, CategoryColumn))
        return (len(self.features) + others + sum(bool(column.missing) for column in self.features),)

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.features]


@dataclass(frozen=True, kw_only=True)
class _TensorSchema(_Strict):
    """Records of one shape, with `classes` to classify or a `target_range` to regress."""

    classes: list[str] = field(default_factory=list)
    target_range: Range | None = None

    def __post_init__(self) -> None:
        _require(bool(self.classes) != bool(self.target_range), "give either classes or target_range")
        if self.target_range:
            _check_range(self.target_range)
        else:
            _check_classes(self.classes)
        fits = min(self.raw_shape, default=0) > 0 and math.prod(self.raw_shape) <= MAX_RECORD_SIZE
        _require(fits, f"a record must hold 1 to {MAX_RECORD_SIZE} numbers")

    @property
    def raw_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.raw_shape

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def feature_names(self) -> list[str]:
        """One name for each entry of a flat record, and none for other shapes."""
        return [f"x{index}" for index in range(self.raw_shape[0])] if len(self.raw_shape) == 1 else []


@dataclass(frozen=True, kw_only=True)
class ImageSchema(_TensorSchema):
    """`mean` and `std` normalise pixels in 0..1, with one value for all channels or one for each."""

    kind: Literal["image"]
    channels: Literal[1, 3]
    height: int
    width: int
    mean: list[float] = field(default_factory=lambda: [0.5])
    std: list[float] = field(default_factory=lambda: [0.5])

    def __post_init__(self) -> None:
        super().__post_init__()
        lengths = {len(self.mean), len(self.std)}
        _require(lengths <= {1, self.channels}, "mean and std need one value, or one for each channel")
        _require(min(self.std) > 0, "std must be above 0")

    @property
    def raw_shape(self) -> tuple[int, ...]:
        return self.channels, self.height, self.width


@dataclass(frozen=True, kw_only=True)
class ArraySchema(_TensorSchema):
    """`ranges` holds one range for all values, or one for each index of the first axis. With none, the
    values reach the model as they are."""

    kind: Literal["array"]
    shape: list[int]
    ranges: list[Range] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(len(self.ranges) in (0, 1, self.shape[0]), f"ranges needs 1 or {self.shape[0]} entries")
        for bounds in self.ranges:
            _check_range(bounds)

    @property
    def raw_shape(self) -> tuple[int, ...]:
        return tuple(self.shape)


Schema = Annotated[TableSchema | ImageSchema | ArraySchema, _ByKind()]


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _check_range(bounds: Range) -> None:
    low, high = bounds
    _require(
        -MAX_MAGNITUDE <= low < high <= MAX_MAGNITUDE, "a range must be [low, high], with low below high"
    )


def _check_classes(classes: list[str]) -> None:
    _require(2 <= len(classes) <= MAX_CLASSES, f"list 2 to {MAX_CLASSES} classes")
    _check_distinct("classes", map(value_key, classes))


def _check_distinct(what: str, keys: Iterable[str]) -> None:
    repeated = [key for key, count in Counter(keys).items() if count > 1]
    _require(not repeated, f"{what} must differ by more than letter case and spacing: {repeated}")
