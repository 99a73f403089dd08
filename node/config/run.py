"""run.toml: what a run trains, with whom, and under which rules."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, model_validator

from ...contracts.types import MAX_AUDITORS, MAX_SAMPLES, MAX_TRAINERS, MAX_VALIDATORS
from ...explainer.config import Method
from ...trainer.config import DifferentialPrivacy, TrainingConfig
from ...trainer.data.schema import Schema
from .federation import Ether, Name
from .toml import FilePath, Table, read_toml

Seconds = Annotated[int, Field(ge=1, le=30 * 24 * 3600)]


class RosterConfig(Table):
    trainers: dict[Name, Annotated[int, Field(ge=1, le=MAX_SAMPLES)]] = Field(
        default={}, max_length=MAX_TRAINERS, description="Each trainer's name and number of rows."
    )
    validators: list[Name] = Field(default=[], max_length=MAX_VALIDATORS, description="They hold key shares.")
    threshold: int | None = Field(
        default=None,
        ge=1,
        le=MAX_VALIDATORS,
        description="Validators who open a sum. By default, a majority.",
    )
    auditors: list[Name] = Field(default=[], max_length=MAX_AUDITORS, description="They get the run key.")
    required_sites: list[Name] = Field(default=[], description="Trainers without whom no round is opened.")


class ModelConfig(Table):
    model_config = ConfigDict(validate_default=True)

    code: FilePath = Field(default=Path("model.py"), description="The file that defines build_model.")
    weights: FilePath | None = Field(default=None, description="Initial weights, as safetensors.")


class Deadlines(Table):
    train: Seconds = Field(
        default=600, description="Seconds that trainers have for a round or an explanation."
    )
    grace: Seconds = Field(
        default=20, description="Seconds that other validators have once the threshold has answered."
    )


class Validation(Table):
    reference: FilePath | None = Field(
        default=None, description="A small labelled data set that the roster may see, to score directions on."
    )
    bound_floor: float = Field(
        default=0.001, ge=1e-6, le=1000, description="The norm bound never falls below it."
    )
    strike_limit: int = Field(default=3, ge=1, le=255, description="Strikes that suspend a trainer.")
    suspension_rounds: int = Field(default=5, ge=0, le=10_000, description="How long a suspension lasts.")


class Explanations(Table):
    disclosure: Literal["masked", "open"] = Field(
        default="masked", description="`open` posts each site's plain vectors, which give away its records."
    )
    mean: Literal["weighted", "unweighted"] = Field(
        default="weighted", description="By samples, which equals pooled SHAP, or one vote a site."
    )
    method: Method = Field(default="permutation", description="permutation, kernel, gradient or exact.")
    min_pooled_rows: int = Field(
        default=200, ge=1, lt=2**32, description="Fewest rows that a job's contributors must hold together."
    )
    budget: int = Field(
        default=1000, ge=0, lt=2**32, description="Vectors that all of the run's jobs may ask for."
    )
    importance_rows: int = Field(
        default=400, ge=1, le=1_000_000, description="Rows that an importance job explains, over all sites."
    )


class Privacy(Table):
    min_contributors: int = Field(
        default=3, ge=2, le=MAX_TRAINERS, description="Fewest updates in an opened sum."
    )
    differential: DifferentialPrivacy | None = Field(
        default=None, description="Differential privacy, if any."
    )


class Rewards(Table):
    pool: Ether = Field(default=Decimal(0), description="What the admin pays in, in the chain's coin.")
    validator_share: float = Field(default=0.1, ge=0, le=1, description="The validators' part of the pool.")


class RunConfig(Table):
    roster: RosterConfig = RosterConfig()
    data_schema: Schema = Field(alias="schema")
    model: ModelConfig = Field(default={}, validate_default=True)  # pyright: ignore[reportAssignmentType]
    training: TrainingConfig = TrainingConfig()
    deadlines: Deadlines = Deadlines()
    validation: Validation = Validation()
    explanations: Explanations = Explanations()
    privacy: Privacy = Privacy()
    rewards: Rewards = Rewards()

    @model_validator(mode="after")
    def _method_fits_the_data(self) -> "RunConfig":
        if self.explanations.method == "gradient" and len(self.data_schema.raw_shape) != 3:
            raise ValueError('explanations.method: "gradient" explains images only. Use "permutation".')
        return self


def read_run(path: Path) -> RunConfig:
    return read_toml(path, RunConfig, "Write one with `fedseal init`.")
