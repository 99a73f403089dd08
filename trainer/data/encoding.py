"""From raw records to the model's input."""

import numpy as np
import torch
from torch import Tensor, nn

from .schema import ArraySchema, CategoryColumn, ImageSchema, Schema, TableSchema
from .statistics import feature_scaling, target_scaling

# One mistyped cell must not swamp a batch's gradient.
MAX_DEVIATIONS = 20.0


class Encoder(nn.Module):
    """Standardises, imputes and one-hot encodes. It adds nothing to a state dict, and follows its input's
    dtype and device."""

    def __init__(self, schema: Schema, statistics: np.ndarray) -> None:
        super().__init__()
        self._target_mean, self._target_deviation = target_scaling(schema, statistics)
        if isinstance(schema, TableSchema):
            self._encode = _TableEncoding(schema, statistics)
        elif isinstance(schema, ImageSchema):
            self._encode = _ImageEncoding(schema)
        else:
            self._encode = _ArrayEncoding(schema, statistics)

    def forward(self, raw: Tensor) -> Tensor:
        return self._encode(raw)

    def scale_target(self, target: Tensor) -> Tensor:
        return (target - self._target_mean) / self._target_deviation

    def unscale_target(self, output: Tensor) -> Tensor:
        return output * self._target_deviation + self._target_mean


class _Constants:
    """Arrays, as tensors beside the input. Each dtype and device costs one copy."""

    def __init__(self, *arrays: np.ndarray) -> None:
        self._arrays = arrays
        self._placed: dict[tuple[torch.dtype, torch.device], list[Tensor]] = {}

    def like(self, raw: Tensor) -> list[Tensor]:
        key = raw.dtype, raw.device
        if key not in self._placed:
            # Tensors made in inference mode could never again take part in a gradient.
            with torch.inference_mode(False):
                self._placed[key] = [
                    torch.tensor(
                        array, dtype=raw.dtype if array.dtype.kind == "f" else None, device=raw.device
                    )
                    for array in self._arrays
                ]
        return self._placed[key]


class _TableEncoding:
    """The input holds the numbers and dates, then each category's one-hot slots, then missing indicators."""

    def __init__(self, schema: TableSchema, statistics: np.ndarray) -> None:
        columns = list(enumerate(schema.features))
        numbers = [(index, each) for index, each in columns if not isinstance(each, CategoryColumn)]
        categories = [(index, each) for index, each in columns if isinstance(each, CategoryColumn)]
        logarithmic = np.array([each.scale == "log" for _, each in numbers], bool)
        self._any_logarithmic = bool(logarithmic.any())
        self._constants = _Constants(
            np.array([index for index, _ in numbers], np.int64),
            logarithmic,
            *feature_scaling(schema, statistics),
            np.array(
                [index for index, each in categories for _ in range(len(each.categories) + 1)], np.int64
            ),
            np.array(
                [code for _, each in categories for code in range(len(each.categories) + 1)], np.float64
            ),
            np.array([index for index, each in columns if each.missing], np.int64),
        )

    def __call__(self, raw: Tensor) -> Tensor:
        numeric, logarithmic, mean, deviation, slot_column, slot_code, indicated = self._constants.like(raw)
        numbers = raw.index_select(-1, numeric)
        if self._any_logarithmic:
            numbers = torch.where(logarithmic, numbers.asinh(), numbers)
        one_hot = raw.index_select(-1, slot_column).detach().eq_(slot_code)
        missing = raw.index_select(-1, indicated).isnan().to(raw.dtype)
        return torch.cat([_standardised(numbers, mean, deviation), one_hot, missing], dim=-1)


class _ImageEncoding:
    def __init__(self, schema: ImageSchema) -> None:
        self._constants = _Constants(
            *(np.array(each, float).reshape(-1, 1, 1) for each in (schema.mean, schema.std))
        )

    def __call__(self, raw: Tensor) -> Tensor:
        mean, deviation = self._constants.like(raw)
        return (raw - mean) / deviation


class _ArrayEncoding:
    def __init__(self, schema: ArraySchema, statistics: np.ndarray) -> None:
        along_first_axis = (len(schema.ranges),) + (1,) * (len(schema.shape) - 1)
        self._scaled = bool(schema.ranges)
        self._constants = _Constants(
            *(each.reshape(along_first_axis) for each in feature_scaling(schema, statistics))
        )

    def __call__(self, raw: Tensor) -> Tensor:
        return _standardised(raw, *self._constants.like(raw)) if self._scaled else raw.nan_to_num(0.0)


def _standardised(values: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """A missing value becomes the mean."""
    return ((values - mean) / deviation).nan_to_num(0.0).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
