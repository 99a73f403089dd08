"""What a member's key adds to an explanation: names, and the rows that were explained. No run's code runs."""

import io
from base64 import b64encode

import numpy as np
from fastapi import HTTPException
from PIL import Image

from ...explainer.features import GRID
from ...secagg.errors import SecaggError
from ...trainer.data.records import describe_row
from ...trainer.data.schema import ImageSchema, Schema, TableSchema
from ...trainer.errors import TrainerError
from ..errors import IdentityError, NodeError
from ..ledger.state import Job, Run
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
            return _revealed(self._opened[run.hash], job, public)
        except IdentityError:
            return public
        except (NodeError, SecaggError, TrainerError) as error:
            raise HTTPException(503, str(error)) from None


def _revealed(opened: OpenedRun, job: Job, public: ExplanationDetail) -> ExplanationDetail:
    schema = opened.spec.data_schema
    labels = schema.classes or [schema.target.name if isinstance(schema, TableSchema) else "output"]
    if public.kind == "importance":
        # The requester chooses the number of vectors, which need not be that of the outputs.
        rows = [
            row.model_copy(update={"label": label}) for row, label in zip(public.rows, labels, strict=False)
        ]
    else:
        instances = zip(public.rows, *opened.instances(job), strict=False)
        rows = [_with_instance(vector, schema, row, labels[output]) for vector, row, output in instances]
    names = schema.feature_names if len(schema.feature_names) == public.features else None
    return public.model_copy(
        update={"rows": rows, "feature_names": names, "grid": _grid(schema, public.features)}
    )


def _grid(schema: Schema, features: int) -> tuple[int, int] | None:
    if len(schema.raw_shape) != 3:
        return None
    _, height, width = schema.raw_shape
    return {GRID * GRID: (GRID, GRID), height * width: (height, width)}.get(features)


def _with_instance(vector: Vector, schema: Schema, row: np.ndarray, label: str) -> Vector:
    image = _picture(row) if isinstance(schema, ImageSchema) else None
    cells = describe_row(schema, row) if row.ndim == 1 else None
    return vector.model_copy(update={"label": label, "image": image, "cells": cells})


def _picture(pixels: np.ndarray) -> str:
    levels = np.rint(255 * np.nan_to_num(pixels).clip(0, 1)).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(levels[0] if len(levels) == 1 else levels.transpose(1, 2, 0)).save(file, "PNG")
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()
