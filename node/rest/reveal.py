"""What a member's key adds to an explanation: names, and the rows that were explained. No run's code runs."""

import io
from base64 import b64encode

import numpy as np
from fastapi import HTTPException
from PIL import Image

from ...explainer.features import GRID
from ...secagg.errors import SecaggError
from ...trainer.data.records import describe_row
from ...trainer.data.schema import ImageSchema, Schema
from ...trainer.data.statistics import target_scaling
from ...trainer.errors import TrainerError
from ..errors import IdentityError, NodeError
from ..explaining.results import feature_names, output_names, scale_of
from ..ledger.state import Job, Run
from ..runs.manifest import Spec
from ..runs.opened import OpenedRun, open_run
from ..site.keystore import Identity
from ..views.explanations import ExplanationDetail, Vector
from .index import Index


class Revealer:
    def __init__(self, index: Index, identity: Identity) -> None:
        self._index, self._identity = index, identity
        self._opened: dict[bytes, OpenedRun] = {}

    def reveal(self, run: Run, job: Job, public: ExplanationDetail) -> ExplanationDetail:
        """A run whose key this member lacks stays as the public sees it."""
        try:
            if run.hash not in self._opened:
                self._opened[run.hash] = open_run(self._index.link, run, self._identity)
            return _revealed(self._opened[run.hash], run, job, public)
        except IdentityError:
            return public
        except (NodeError, SecaggError, TrainerError) as error:
            raise HTTPException(503, str(error)) from None


def _revealed(opened: OpenedRun, run: Run, job: Job, public: ExplanationDetail) -> ExplanationDetail:
    schema = opened.spec.data_schema
    names, labels = feature_names(schema, opened.spec.method), output_names(schema)
    if len(names) != public.features:  # The contract takes any shape, and no honest site answers this one.
        return public
    rows = public.rows
    if schema.task == "regression":
        model = opened.state(run.rounds[job.request.round].model or run.terms.initial_model)
        rows = [_in_original_units(row, *target_scaling(schema, model.statistics)) for row in rows]
    if public.kind == "importance":
        rows = [row.model_copy(update={"label": label}) for row, label in zip(rows, labels, strict=False)]
    else:
        instances = zip(rows, *opened.instances(job), strict=False)
        rows = [_with_instance(vector, schema, row, labels[output]) for vector, row, output in instances]
    return public.model_copy(
        update={"rows": rows, "scale": scale_of(schema), "feature_names": names, "grid": _grid(opened.spec)}
    )


def _in_original_units(vector: Vector, offset: float, unit: float) -> Vector:
    return Vector(
        values=[unit * value for value in vector.values],
        base=None if vector.base is None else offset + unit * vector.base,
        output=None if vector.output is None else offset + unit * vector.output,
    )


def _grid(spec: Spec) -> tuple[int, ...] | None:
    shape = spec.data_schema.raw_shape
    return None if len(shape) == 1 else shape[1:] if spec.method == "gradient" else (GRID, GRID)


def _with_instance(vector: Vector, schema: Schema, row: np.ndarray, label: str) -> Vector:
    image = _picture(row) if isinstance(schema, ImageSchema) else None
    cells = describe_row(schema, row) if row.ndim == 1 else None
    return vector.model_copy(update={"label": label, "image": image, "cells": cells})


def _picture(pixels: np.ndarray) -> str:
    levels = np.rint(255 * np.nan_to_num(pixels).clip(0, 1)).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0)).save(file, "PNG")
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()
