"""The paper's two data sets, each with its net and training settings."""

from dataclasses import dataclass, replace
from pathlib import Path

from fedseal.node.config.run import RunConfig
from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.data.records import Records
from fedseal.trainer.data.schema import DroppedColumn, Schema
from fedseal.trainer.data.split import holdout

ADULT_COLUMNS = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
    "capital-gain capital-loss hours-per-week native-country income"
)
ADULT_DROPPED = ("fnlwgt", "education-num")


@dataclass(frozen=True)
class Task:
    name: str
    schema: Schema
    train: Records
    test: Records
    training: dict
    explained_rows: int

    def config(self, **explanations: str) -> RunConfig:
        return RunConfig.model_validate(
            {
                "schema": self.schema,
                "model": {"code": Path(__file__).with_name(f"{self.name.lower()}_model.py")},
                "training": {"optimizer": "adam", "holdout": 0, **self.training},
                # All sites share one machine, and the study wants every one of them in every step.
                "deadlines": {"train": 3600, "grace": 600},
                "explanations": explanations,
            }
        )


def adult(folder: Path) -> Task:
    """`folder` holds adult.data and adult.test, as UCI publishes them."""
    drafted = draft_schema(folder / "adult.data", target="15").schema
    columns = [
        DroppedColumn(name=name, kind="dropped") if name in ADULT_DROPPED else replace(column, name=name)
        for name, column in zip(ADULT_COLUMNS.split(), drafted.columns, strict=True)
    ]
    schema = replace(drafted, columns=columns)
    train, test = (load(folder / name, schema) for name in ("adult.data", "adult.test"))
    training = {"rounds": 5, "epochs": 2, "batch_size": 64, "learning_rate": 0.01, "learning_rate_decay": 0.8}
    return Task("Adult", schema, train, test, training, explained_rows=100)


def covertype(file: Path) -> Task:
    """`file` is a CSV with a header, whose label is Cover_Type. A fifth of it is kept for testing."""
    schema = draft_schema(file, target="Cover_Type").schema
    train, test = holdout(load(file, schema), 0.2)
    training = {"rounds": 3, "epochs": 2, "batch_size": 128, "learning_rate": 0.002}
    return Task("CoverType", schema, train, test, training, explained_rows=10)
