import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from fedseal.contracts.compile import main

ROOT = Path(__file__).parents[2]
SOURCE = """// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.0;
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
interface Payer { function pay() external; }
library Units { function one() internal pure returns (uint256) { return 1; } }
contract Purse is Payer { function pay() external { Address.sendValue(payable(msg.sender), Units.one()); } }
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "contracts"
    (folder / "src").mkdir(parents=True)
    (folder / "src/Purse.sol").write_text(SOURCE)
    shutil.copy(ROOT / "contracts/foundry.toml", folder)
    shutil.copytree(ROOT / "contracts/lib/openzeppelin/utils", folder / "lib/openzeppelin/utils")
    (tmp_path / ".tools").mkdir()
    (tmp_path / ".tools/bin").symlink_to(ROOT / ".tools/bin")
    return folder


def run(project, *flags):
    return CliRunner().invoke(main, [str(project), *flags])


def test_ships_what_forge_tests_and_notices_a_change(project):
    assert run(project).exit_code == 0
    (artifact,) = (project / "artifacts").iterdir()
    subprocess.run(["forge", "build"], cwd=project, check=True)
    tested = json.loads((project.parent / ".tools/forge/out/Purse.sol/Purse.json").read_text())
    assert json.loads(artifact.read_text())["bytecode"] == tested["bytecode"]["object"]

    (project / "src/Purse.sol").write_text(SOURCE + "// A comment changes no bytecode.\n")
    assert run(project, "--check").exit_code == 0
    (project / "src/Purse.sol").write_text(SOURCE.replace("return 1", "return 2"))
    stale = run(project, "--check")
    assert stale.exit_code == 1
    assert "Stale artifacts: Purse.json" in stale.output


def test_refuses_code_too_large_to_deploy(project):
    function = f'function text() external pure returns (string memory) {{ return "{"x" * 24_576}"; }}'
    (project / "src/Purse.sol").write_text(f"contract Large {{ {function} }}")
    result = run(project)
    assert result.exit_code == 1
    assert "chains take 24,576" in result.output
