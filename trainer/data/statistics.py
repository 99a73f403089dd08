"""Scaling statistics that sites pool in a sealed round, so that none shows its own.

Each entry is a mean over a site's rows, within [-1, 1]. With u a value mapped from its range onto [-1, 1],
and 0 where it is missing, the vector holds the share present, the mean of u and the mean of u^2 for each
scaled quantity. The class frequencies follow, or the same three figures for the regression target.
"""

from typing import NamedTuple

import numpy as np

from ..errors import DataError
from .records import Records
from .schema import ArraySchema, CategoryColumn, ImageSchema, Range, Scale, Schema, TableSchema

_BATCH_VALUES = 2**21
# A stand-in that puts the ends of a range two deviations from its middle.
_NEUTRAL = (1.0, 0.0, 0.25)


class Quantity(NamedTuple):
    range: Range
    scale: Scale = "linear"


class Scaling(NamedTuple):
    """Standardises each quantity, after `compress` where its scale is "log"."""

    mean: np.ndarray
    deviation: np.ndarray


def statistics_length(schema: Schema) -> int:
    """0 when the schema needs no sealed round."""
    scaled = len(quantities(schema))
    if schema.target_range:
        return 3 * scaled + 3
    return 3 * scaled + len(schema.classes) if scaled or isinstance(schema, TableSchema) else 0


def site_statistics(records: Records, schema: Schema) -> np.ndarray:
    """This site's vector. The sample-weighted mean of all sites' vectors is that of their pooled rows."""
    if statistics_length(schema) == 0 or len(records) == 0:
        return np.zeros(statistics_length(schema))
    if records.labels is None:
        raise DataError("Statistics need labelled records. Load the data with its target column.")
    if schema.target_range:
        outcome = _moment_sums(records.labels.reshape(-1, 1, 1), [Quantity(schema.target_range)]).ravel()
    else:
        outcome = np.bincount(records.labels, minlength=len(schema.classes))
    return np.concatenate([_feature_sums(records, schema).ravel(), outcome]) / len(records)


def neutral_statistics(schema: Schema) -> np.ndarray:
    """A stand-in from the schema's ranges alone, which depends on no site's rows."""
    if statistics_length(schema) == 0:
        return np.zeros(0)
    outcome = _NEUTRAL if schema.target_range else class_frequencies(schema, None)
    return np.concatenate([np.tile(_NEUTRAL, len(quantities(schema))), outcome])


def class_frequencies(schema: Schema, statistics: np.ndarray | None) -> np.ndarray:
    """Each class's pooled share, above 0 and summing to 1. Equal shares where there are no statistics."""
    shares = np.ones(len(schema.classes))
    if statistics is not None and schema.classes and statistics_length(schema):
        shares = np.maximum(_clamped(schema, statistics)[-len(schema.classes) :], _noise(schema))
    return shares / shares.sum()


def feature_scaling(schema: Schema, statistics: np.ndarray) -> Scaling:
    scaled = quantities(schema)
    return _scaling(_clamped(schema, statistics)[: 3 * len(scaled)], scaled, _noise(schema))


def target_scaling(schema: Schema, statistics: np.ndarray) -> tuple[float, float]:
    """The regression target's mean and deviation; 0 and 1 for classes."""
    if not schema.target_range:
        return 0.0, 1.0
    mean, deviation = _scaling(
        _clamped(schema, statistics)[-3:], [Quantity(schema.target_range)], _noise(schema)
    )
    return mean.item(), deviation.item()


def quantities(schema: Schema) -> list[Quantity]:
    """What gets standardised: a table's numbers and dates, or an array's ranges."""
    if isinstance(schema, ImageSchema):
        return []
    if isinstance(schema, ArraySchema):
        return [Quantity(bounds) for bounds in schema.ranges]
    return [
        Quantity(each.range, each.scale) for each in schema.features if not isinstance(each, CategoryColumn)
    ]


def compress(values: np.ndarray) -> np.ndarray:
    """A logarithm that is also defined at 0 and below."""
    return np.arcsinh(values)


def _feature_sums(records: Records, schema: Schema) -> np.ndarray:
    scaled = quantities(schema)
    sums = np.zeros((len(scaled), 3))
    step = max(1, _BATCH_VALUES // int(np.prod(schema.raw_shape)))
    for start in range(0, len(records) if scaled else 0, step):
        batch = records.raw(slice(start, start + step))
        if isinstance(schema, TableSchema):
            batch = batch[:, [not isinstance(column, CategoryColumn) for column in schema.features]]
        sums += _moment_sums(batch.reshape(len(batch), len(scaled), -1), scaled)
    return sums


def _moment_sums(values: np.ndarray, scaled: list[Quantity]) -> np.ndarray:
    """From (rows, quantities, values of a quantity in a row) to (quantities, 3)."""
    values = values.astype(np.float64)
    logarithmic = [quantity.scale == "log" for quantity in scaled]
    values[:, logarithmic] = compress(values[:, logarithmic])
    middle, radius = _middle_and_radius(scaled)
    unit = np.nan_to_num(np.clip((values - middle[:, None]) / radius[:, None], -1, 1))
    return np.stack([each.mean(2).sum(0) for each in (~np.isnan(values), unit, unit**2)], axis=1)


def _scaling(moments: np.ndarray, scaled: list[Quantity], noise: float) -> Scaling:
    moments = moments.reshape(-1, 3)
    # A column that nobody has filled leaves only noise to divide by.
    present, total, squares = np.where(moments[:, :1] > 16 * noise, moments, _NEUTRAL).T
    mean = np.clip(total / present, -1, 1)
    deviation = np.sqrt(np.clip(squares / present - mean**2, 4 * noise / present, 1))
    deviation[[quantity.scale == "range" for quantity in scaled]] = 1
    middle, radius = _middle_and_radius(scaled)
    return Scaling(middle + mean * radius, deviation * radius)


def _middle_and_radius(scaled: list[Quantity]) -> tuple[np.ndarray, np.ndarray]:
    bounds = [compress(np.array(each.range)) if each.scale == "log" else each.range for each in scaled]
    low, high = np.array(bounds, np.float64).reshape(-1, 2).T
    return (low + high) / 2, (high - low) / 2


def _clamped(schema: Schema, statistics: np.ndarray) -> np.ndarray:
    """The opened vector comes from peers, so nothing about it is taken on trust."""
    if np.shape(statistics) != (statistics_length(schema),):
        raise DataError(
            f"The schema needs {statistics_length(schema)} statistics, not {np.size(statistics)}. "
            "Use the statistics of the run that this schema belongs to."
        )
    return np.clip(np.nan_to_num(np.asarray(statistics, np.float64)), -1, 1)


def _noise(schema: Schema) -> float:
    """The absolute error of an entry, once the sealed round has rounded it to its grid."""
    return 2**-24 * statistics_length(schema) ** 0.5
