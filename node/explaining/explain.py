"""Explaining records, for the command line and a notebook alike. Each row's predicted class is explained."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...explainer.attributions import Attributions
from ...explainer.config import Method
from ...explainer.estimate import explain
from ...trainer.data.records import Records
from ...trainer.data.schema import Schema
from ...trainer.learner import Learner
from ...trainer.loader import Bundle
from ...trainer.model_code import Predictor
from ..errors import ConfigError
from ..runs.jobs import Asker
from ..runs.models import choose_round
from .results import Explanation, Importance, feature_names, output_names
from .subject import subject_of

if TYPE_CHECKING:
    from ..simulation.federation import Simulation

MAX_CELLS = 2**28


def explain_offline(
    bundle: Bundle,
    records: Records,
    background: Records,
    method: Method = "permutation",
    on_row: Callable[[int], object] | None = None,
) -> Explanation:
    """Nothing leaves this machine, and the same input gives the same values."""
    subject, rows = subject_of(bundle.predictor, bundle.schema), _rows(records, bundle.schema)
    classes, _ = subject.predicted(rows)
    rng = np.random.default_rng(0)
    found = explain(
        subject.model, rows, classes, background, link=subject.link, method=method, rng=rng, on_row=on_row
    )
    return _explanation(bundle.schema, method, rows, classes, subject.in_original_units(found))


def explain_federated(asker: Asker, predictor: Predictor, schema: Schema, records: Records) -> Explanation:
    """The background is all sites' rows. Every holder of the run key sees `records`."""
    subject, rows = subject_of(predictor, schema), _rows(records, schema)
    classes, outputs = subject.predicted(rows)
    found = subject.in_original_units(asker.instances(rows, classes, outputs))
    sites, absent = asker.attendance()
    return replace(_explanation(schema, asker.method, rows, classes, found), sites=sites, absent=absent)


def importance_federated(asker: Asker, predictor: Predictor, schema: Schema) -> Importance:
    """Each site explains a sample of its own rows. No row is shared."""
    values = subject_of(predictor, schema).unit * asker.importance()
    features = feature_names(schema, asker.method)
    return Importance(schema, features, output_names(schema), values, *asker.attendance())


def explain_in_simulation(simulation: "Simulation", records: Records, out: Path) -> list[Path]:
    """Explains a few rows on the last model, through the contract, and draws them into the folder `out`."""
    opened = simulation.opened
    number, digest = choose_round(simulation.link.read().run(), "last")
    predictor = Learner(opened.blueprint).predictor(opened.state(digest))
    return explain_federated(simulation.asker(number), predictor, opened.spec.data_schema, records).draw(out)


def _rows(records: Records, schema: Schema) -> np.ndarray:
    limit = MAX_CELLS // math.prod(schema.raw_shape)
    if len(records) > limit:
        raise ConfigError(
            f"At most {limit:,} such records are explained at once, and these are {len(records):,}. "
            "Explain fewer, with --rows."
        )
    return records.raw()


def _explanation(
    schema: Schema, method: Method, rows: np.ndarray, classes: np.ndarray, found: Attributions
) -> Explanation:
    names = output_names(schema)
    labels = [names[index] for index in classes]
    return Explanation(
        schema, feature_names(schema, method), rows, labels, found.base, found.values, found.output
    )
