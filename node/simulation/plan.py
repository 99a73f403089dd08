"""What to simulate: a run's settings, each site's records, and who misbehaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...contracts.types import MAX_TRAINERS
from ...trainer.data.load import format_of, load
from ...trainer.data.records import Records, concatenate
from ...trainer.data.split import holdout, partition
from ..admin.proposal import check_roster
from ..config.run import RunConfig
from ..config.toml import validate
from ..errors import ConfigError
from .faults import Fault, parse_fault

DEFAULT_SITES, DEFAULT_VALIDATORS = 4, 3
# A round with an absentee lasts until its deadline, and nobody wants to watch the usual ten minutes.
DEADLINE_WITH_ABSENTEES = 20
ADMIN = "admin of the simulation"


@dataclass(frozen=True)
class Plan:
    """`config.roster` lists exactly `sites`."""

    config: RunConfig
    sites: Mapping[str, Records]
    test: Records | None = None
    faults: Mapping[str, Fault] = field(default_factory=dict)
    seed: int | None = None
    notes: Sequence[str] = ()

    def evaluation_rows(self) -> Records:
        """The test rows, or else all sites' held-out rows."""
        if self.test is not None:
            return self.test
        return concatenate([self._split(records)[1] for records in self.sites.values()])

    def training_rows(self) -> dict[str, Records]:
        return {name: self._split(records)[0] for name, records in self.sites.items()}

    def _split(self, records: Records) -> tuple[Records, Records]:
        is_private = self.config.privacy.differential is not None
        return holdout(records, self.config.training.holdout, is_private)


def make_plan(
    config: RunConfig,
    data: Sequence[Path] | Mapping[str, Records],
    *,
    test: Path | Records | None = None,
    trainers: int | None = None,
    split: str | None = None,
    validators: int | None = None,
    rounds: int | None = None,
    deadline: int | None = None,
    faults: Sequence[str] = (),
    seed: int | None = None,
) -> Plan:
    """`data` is one file for each site, or one file to split, or the sites' records by name."""
    if not data:
        raise ConfigError("There is no data to simulate with. Name one file, or one for each site.")
    notes: list[str] = []
    if not isinstance(data, Mapping):
        if test is None and len(data) == 1 and _has_test_part(data[0]):
            test = data[0]
        data = _read_sites(config, data, trainers, split, seed, notes)
    if isinstance(test, Path):
        test = load(test, config.data_schema, part="test")
        notes += test.notes
    by_name = dict(map(parse_fault, faults))
    if strangers := sorted(by_name.keys() - data.keys()):
        raise ConfigError(f"No site is named {strangers[0]!r}. Give the fault to one of: {', '.join(data)}.")

    has_absentees = any(fault.kind in ("crash", "slow") for fault in by_name.values())
    if deadline is None and has_absentees and "train" not in config.deadlines.model_fields_set:
        deadline = DEADLINE_WITH_ABSENTEES
        notes.append(f"Rounds have {deadline} s, since a site will be absent. --deadline changes that.")
    config = config.model_copy(
        update={
            "roster": _changed(config.roster, **_roster(config, data, validators, by_name)),
            "training": _changed(config.training, rounds=rounds),
            "deadlines": _changed(config.deadlines, train=deadline),
        }
    )
    check_roster(config)
    return Plan(config, data, test, by_name, seed, notes)


def _read_sites(
    config: RunConfig,
    files: Sequence[Path],
    trainers: int | None,
    split: str | None,
    seed: int | None,
    notes: list[str],
) -> dict[str, Records]:
    if len(files) > 1 and (split or trainers not in (None, len(files))):
        raise ConfigError("--trainers and --split divide one file. With several files, each is one site.")
    if max(len(files), trainers or 0) > MAX_TRAINERS:
        raise ConfigError(f"A run has at most {MAX_TRAINERS} trainers. Simulate fewer.")
    loaded = [load(file, config.data_schema) for file in files]
    notes += [note for records in loaded for note in records.notes]
    names = [file.resolve().name.split(".")[0] for file in files]
    if len(files) == 1:
        count = trainers or len(config.roster.trainers) or DEFAULT_SITES
        loaded = partition(loaded[0], count, split or "iid", np.random.default_rng(seed))
    if len(set(names) - {"", ADMIN}) != len(loaded):
        names = [f"trainer-{number}" for number in range(1, len(loaded) + 1)]
    return dict(zip(names, loaded, strict=True))


def _roster(
    config: RunConfig, sites: Mapping[str, Records], validators: int | None, faults: Mapping[str, Fault]
) -> dict[str, Any]:
    """The simulated sites take the roster's place. Its rules stay where they still name those sites."""
    written = config.roster
    if validators is not None and validators > len(sites):
        raise ConfigError(
            f"{validators} validators need as many sites, and there are {len(sites)}. Ask for fewer."
        )
    if validators is None and written.validators and set(written.validators) <= sites.keys():
        chosen = written.validators
    else:
        chosen = sorted(sites, key=lambda name: name in faults)[: validators or DEFAULT_VALIDATORS]
    return {
        "trainers": {name: len(records) for name, records in sites.items()},
        "validators": chosen,
        "threshold": (len(chosen) == len(written.validators) and written.threshold) or len(chosen) // 2 + 1,
        "auditors": [],
        "required_sites": [name for name in written.required_sites if name in sites],
    }


def _changed(table: Any, **changes: Any) -> Any:
    given = {key: value for key, value in changes.items() if value is not None}
    return validate(table.model_dump(exclude_unset=True) | given, type(table), "the simulation's options")


def _has_test_part(path: Path) -> bool:
    return path.is_dir() and format_of(path) == "idx" and any(path.glob("t10k-images*"))
