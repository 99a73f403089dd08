"""The model that a run starts from: a new one, or one from an earlier run."""

from dataclasses import dataclass, replace

import numpy as np

from ...trainer.data.load import load
from ...trainer.data.statistics import statistics_length
from ...trainer.learner import Blueprint, Learner, create
from ...trainer.state import GlobalState
from ..config.run import RunConfig
from ..errors import ConfigError
from ..link import Link
from ..runs.manifest import MAX_REFERENCE_ROWS, Contents, Spec
from ..runs.models import choose_round
from ..runs.opened import open_run
from ..site.keystore import Identity

MAX_CODE_BYTES = 1_000_000


@dataclass(frozen=True)
class Start:
    contents: Contents
    state: GlobalState

    @property
    def needs_statistics(self) -> bool:
        """A model that goes on keeps its scaling, and differential privacy would not cover a new one."""
        spec = self.contents.spec
        return statistics_length(spec.data_schema) > 0 and spec.origin is None and spec.differential is None


def fresh_start(config: RunConfig, seed: int | None = None) -> Start:
    """Executes the admin's own model.py, and rehearses all that the sites will do with it."""
    schema, code = config.data_schema, _read_code(config)
    if config.privacy.differential and config.training.class_weights == "balanced":
        raise ConfigError(
            "Balanced class weights need pooled class counts, which differential privacy keeps from being "
            "shared. Write each class's weight in training.class_weights."
        )
    blueprint, state = create(code, schema, config.training, config.model.weights, seed)
    rows, labels = _reference(config)
    learner = Learner(blueprint)
    if len(labels):
        learner.direction(state, rows, labels)
    if config.privacy.differential:
        learner.check_private(state)
    spec = Spec(
        code=code,
        layout=learner.layout,
        data_schema=schema,
        training=config.training,
        method=config.explanations.method,
        importance_rows=config.explanations.importance_rows,
        differential=config.privacy.differential,
        origin=None,
    )
    return Start(Contents(spec, blueprint.initial, rows, labels), state)


def continued_start(config: RunConfig, link: Link, admin: Identity, origin: str) -> Start:
    """`origin` is RUN or RUN:ROUND. The earlier run's code is not executed: only its numbers carry over."""
    reference, _, choice = origin.partition(":")
    run = link.read().run(reference)
    number, digest = choose_round(run, choice or "last")
    earlier = open_run(link, run, admin)
    if earlier.spec.data_schema != config.data_schema:
        raise ConfigError(f"The schema differs from run {run.id}'s. Restore it, or start without --from.")

    fresh, inherited = fresh_start(config), earlier.state(digest)
    spec, fixed = fresh.contents.spec, earlier.contents.fixed_tensors
    layout = Learner(Blueprint(spec.code, spec.data_schema, spec.training, fixed)).layout
    if layout.length != len(inherited.weights):
        raise ConfigError(
            f"model.py no longer fits run {run.id}'s weights. Restore it, or start without --from."
        )
    spec = spec.model_copy(update={"layout": layout, "origin": (run.id, number)})
    state = GlobalState.start(inherited.weights, inherited.statistics, config.training)
    return Start(replace(fresh.contents, spec=spec, fixed_tensors=fixed), state)


def _read_code(config: RunConfig) -> str:
    path = config.model.code
    try:
        if path.stat().st_size > MAX_CODE_BYTES:
            raise ConfigError(
                f"{path} is too long for the sites to review. Keep it under {MAX_CODE_BYTES:,} bytes."
            )
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(
            f"Can't read the model's code from {path}: {error}. Correct model.code in run.toml."
        ) from None


def _reference(config: RunConfig) -> tuple[np.ndarray, np.ndarray]:
    if config.validation.reference is None:
        return np.zeros((0, *config.data_schema.raw_shape), np.float32), np.zeros(0, np.int64)
    records = load(config.validation.reference, config.data_schema)
    if len(records) > MAX_REFERENCE_ROWS or records.labels is None:
        raise ConfigError(
            f"The reference set has {len(records):,} rows, and the whole roster would see them. "
            f"Give a labelled file of at most {MAX_REFERENCE_ROWS:,} that may be shared; 200 will do."
        )
    return records.raw(), records.labels
