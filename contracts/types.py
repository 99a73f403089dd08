"""The contracts' structs, enums and constants, as Python sees them. The Solidity source documents each."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

VERSION = 1
NORM_ONE = 2**32
MAX_BOUND = 2**52
RATE_ONE = 10**12
SCORE_ONE = 10**6
MAX_TRAINERS = 128
MAX_VALIDATORS = 15
MAX_AUDITORS = 32
MAX_SAMPLES = 2**24
MAX_NAME_BYTES = 64
MAX_VALUES = 2048
MAX_SHARED_VALUES = 10_240
NO_DIGEST = bytes(32)
VOID = b"\xff" * 32


class Named(IntEnum):
    @property
    def label(self) -> str:
        """How status and REST spell this value."""
        return self.name.lower().replace("_", "-")


class Role(Named):
    TRAINER = 0
    VALIDATOR = 1
    AUDITOR = 2


class Phase(Named):
    UNKNOWN = 0
    WAITING = 1
    TRAIN = 2
    CHECK = 3
    OPEN = 4
    ENDED = 5


class Outcome(Named):
    UPDATED = 0
    TOO_FEW_SUBMITTED = 1
    TOO_FEW_ACCEPTED = 2
    REQUIRED_SITE_MISSING = 3
    VOID = 4


class Ending(Named):
    COMPLETED = 0
    STOPPED = 1
    NO_STATISTICS = 2


class Verdict(Named):
    ACCEPTED = 0
    MISSING = 1
    INCONSISTENT = 2
    OVERSIZED = 3
    MISDIRECTED = 4


class Stage(Named):
    UNKNOWN = 0
    COLLECT = 1
    UNMASK = 2
    DONE = 3
    FAILED = 4


class Failure(Named):
    TOO_FEW_CONTRIBUTORS = 0
    TOO_FEW_ROWS = 1
    CONTRIBUTORS_DIFFER = 2
    TOO_FEW_MASK_SHARES = 3
    INCONSISTENT_MASK_SHARES = 4
    MEAN_OUT_OF_RANGE = 5


class Parts(NamedTuple):
    payloads: str
    rounds: str
    checks: str
    rewards: str
    explanations: str


class Roster(NamedTuple):
    trainers: Sequence[str]
    samples: Sequence[int]
    validators: Sequence[str]
    auditors: Sequence[str]


class Terms(NamedTuple):
    manifest: bytes
    initial_model: bytes
    required_trainers: int
    model_size: int
    update_size: int
    statistics_size: int
    statistics_bound: int
    first_bound: int
    bound_floor: int
    learning_rate_decay: int
    validator_share: int
    threshold: int
    min_contributors: int
    sample_size: int
    strike_limit: int
    suspension_rounds: int
    directed: bool
    masked_explanations: bool
    weighted_explanations: bool
    min_pooled_rows: int
    explanation_budget: int


class Settings(NamedTuple):
    rounds: int
    epochs: int
    learning_rate: int
    train_seconds: int
    grace_seconds: int


class Scores(NamedTuple):
    rows: int
    loss: int
    accuracy: int
    auc: int
    rmse: int


class Finding(NamedTuple):
    verdict: Verdict
    strike: bool
    score: int
    norm: int


class Request(NamedTuple):
    round: int
    vectors: int
    width: int
    instances: bytes
    mask_size: int
    outputs: Sequence[int]


def positions(bitmap: int) -> frozenset[int]:
    return frozenset(position for position in range(bitmap.bit_length()) if bitmap >> position & 1)


def bitmap(members: Iterable[int]) -> int:
    return sum(1 << position for position in set(members))


def max_job_values(validators: int) -> int:
    return min(MAX_VALUES, MAX_SHARED_VALUES // validators)
