"""The part of `check` that needs no chain: the data, the device and the model."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...trainer.data.load import format_of, load, read_every_record
from ...trainer.data.records import Records
from ...trainer.data.schema import Schema
from ...trainer.errors import TrainerError
from ...trainer.learner import Blueprint, Learner, usable_device
from ...trainer.state import GlobalState
from ..admin.proposal import check_roster
from ..admin.start import fresh_start
from ..config.run import read_run
from ..config.site import SiteConfig
from .data import require_data
from .findings import Findings

REHEARSED_ROWS = 64


def check_draft(findings: Findings, run_file: Path, site: SiteConfig | None, data: Path | None) -> None:
    """For the user's own run.toml, whose model.py it executes."""
    config = records = None
    with findings.about("run"):
        config = read_run(run_file)
        if config.roster.trainers or config.roster.validators:
            check_roster(config)
        findings.ok("run", f"{run_file} is valid.")
    device = check_device(findings, site.device if site else "cpu")
    data = data or (site.data if site else None)
    if data is None:
        findings.note("data", "Not checked. Give a file with --data.")
    elif config is None:
        with findings.about("data"):
            format_of(data)
    else:
        records = check_data(findings, data, config.data_schema, site.renames if site else {})
    if config:
        with findings.about("model"):
            start = fresh_start(config)
            blueprint = Blueprint(
                start.contents.spec.code, config.data_schema, config.training, start.contents.fixed_tensors
            )
            check_model(findings, blueprint, start.state, device, records, is_private=False)


def check_device(findings: Findings, device: str) -> str:
    """The device to rehearse on: this one if it works, so that its fault hides none of the model's."""
    with findings.about("device"):
        usable_device(device)
        findings.ok("device", f"Torch can use {device}.")
        return device
    return "cpu"


def check_data(
    findings: Findings, path: Path | None, schema: Schema, renames: Mapping[str, str]
) -> Records | None:
    with findings.about("data"):
        records = load(require_data(path), schema, renames=renames)
        for note in records.notes:
            findings.note("data", note)
        read_every_record(records)
        findings.ok("data", f"{path} has {len(records):,} records that fit the schema.")
        return records


def check_model(
    findings: Findings,
    blueprint: Blueprint,
    state: GlobalState,
    device: str,
    records: Records | None,
    is_private: bool,
) -> None:
    """Executes the blueprint's code. What it learns is thrown away."""
    with findings.about("model"):
        learner = Learner(blueprint, device)
        if is_private:
            learner.check_private(state)
        if records is None:
            findings.ok("model", f"It builds, and its update has {len(state.weights):,} values.")
            return
        sample = records.take(slice(None, None, -(-len(records) // REHEARSED_ROWS)))
        update = learner.train(state, sample, blueprint.training.learning_rate, epochs=1)
        if not np.isfinite(update).all():
            raise TrainerError("Training gave NaN or infinity. Check the data, or lower the learning rate.")
        learner.evaluate(state, sample)
        findings.ok("model", f"It trains on this data, and its update has {len(update):,} values.")
