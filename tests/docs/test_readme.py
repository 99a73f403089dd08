"""Runs the README's fedseal commands as written, each from a folder that holds only the user's files."""

import json
import re
from contextlib import closing
from pathlib import Path

from PIL import Image
from support.commands import Shell, write_patients

README = (Path(__file__).parents[2] / "README.md").read_text()
DEMO, INIT, SIMULATE = re.findall(r"^fedseal [a-z]+ --?.*|^fedseal simulate .*", README, re.M)


def run(command, folder):
    with closing(Shell(folder)) as shell:
        job = shell.start(command, folder)
        assert job.finish() == 0, job.output
        return job.output


def test_the_demo_learns_and_explains_beside_a_poisoner(tmp_path):
    progress = run(f"{DEMO} --seed 1 --json > report.json", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())

    assert report["parameters"] == 142_394
    assert report["rounds"][0]["rejected"] == ["trainer-4"]
    assert [each["accepted"] for each in report["rounds"]] == [["trainer-1", "trainer-2", "trainer-3"]] * 5
    assert max(each["upload_bytes"] for each in report["rounds"]) <= 7 * report["parameters"]
    assert report["metrics"]["accuracy"] > 0.95
    assert "Dashboard: http://127.0.0.1:" in progress
    with Image.open(tmp_path / "out" / "overlay.png") as picture:
        assert len(picture.getcolors(2**24)) > 100


def test_two_commands_take_a_table_to_a_model(tmp_path):
    write_patients(tmp_path / "patients.csv", 600, seed=0)
    run(INIT, tmp_path)
    accuracy = re.search(r"^Trained .* accuracy ([\d.]+)%", run(SIMULATE, tmp_path), re.M)
    assert float(accuracy[1]) > 80
    assert any((tmp_path / "out" / "model").glob("*.safetensors"))
