"""Results as `shap.Explanation`, for shap's own plots."""

from collections.abc import Sequence

import numpy as np
import shap

from .attributions import Attributions


def to_shap(
    attributions: Attributions,
    feature_names: Sequence[str],
    data: np.ndarray | None = None,
    display_data: Sequence[Sequence[str]] | np.ndarray | None = None,
) -> shap.Explanation:
    """`data` holds the raw rows, for colours and axes, and `display_data` their cells as text, for labels."""
    return shap.Explanation(
        values=attributions.values,
        base_values=attributions.base,
        data=data,
        display_data=None if display_data is None else np.array(display_data, dtype=object),
        feature_names=list(feature_names),
    )
