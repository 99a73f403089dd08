"""Follows docs/tutorial.md as written, and then docs/python.md in the same folder."""

import re
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from support.commands import Shell

DOCS = Path(__file__).parents[2] / "docs"
AFTER_THE_PYTHON_PAGE = """
assert len(report.rounds) == 3 and report.metrics["auc"] > 0.97
assert explanation.labels == bundle.predict(records).labels[:10]
assert abs(explanation.base + explanation.values.sum(axis=1) - explanation.output).max() < 1e-4
assert values.shape == (10, 30)
"""


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def run(shell, folder, language, code):
    job = shell.start([sys.executable, "-c", code] if language == "python" else code, folder)
    assert job.finish() == 0, job.output
    return job.output


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with closing(Shell(tmp_path_factory.mktemp("shell"))) as shell:
        said = "".join(run(shell, folder, *block) for block in blocks("tutorial.md") if block[0] != "text")
        yield SimpleNamespace(shell=shell, folder=folder, said=said)


def test_the_commands_print_what_the_page_shows(tutorial):
    def without_scores(text):
        """Their last digits differ between processors."""
        return re.sub(r"\d\.\d{4}", "#", text)

    shown = [text for language, text in blocks("tutorial.md") if language == "text"]
    assert shown and all(without_scores(text) in without_scores(tutorial.said) for text in shown)


def test_the_predictions_are_right(tutorial):
    sample, new = load_breast_cancer(), pd.read_csv(tutorial.folder / "new.csv")
    predicted = pd.read_csv(tutorial.folder / "predictions.csv").label
    assert (predicted == sample.target_names[sample.target[new.patient_id]]).mean() > 0.93


@pytest.mark.parametrize(
    "name", ["out/comparison", "pictures/waterfall-1", "pictures/importance", "pictures/beeswarm"]
)
def test_the_pictures_are_drawn(tutorial, name):
    assert (tutorial.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_python_page(tutorial):
    [(language, code)] = blocks("python.md")
    run(tutorial.shell, tutorial.folder, language, code + AFTER_THE_PYTHON_PAGE)
