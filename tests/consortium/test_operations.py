"""docs/operations.md and the systemd unit say what the commands really take and give."""

import re
import tomllib
from pathlib import Path

from fedseal.node.cli.main import INTERRUPTED
from fedseal.node.cli.node import node
from fedseal.node.config.federation import FederationConfig
from fedseal.node.errors import NodeError

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "operations.md").read_text()


def test_its_settings_are_valid():
    chain, bucket = map(tomllib.loads, re.findall(r"^```toml\n(.*?)^```", PAGE, re.M | re.S))
    FederationConfig.model_validate(chain | bucket)


def test_every_exit_code_is_listed():
    success, usage = 0, 2
    codes = {success, usage, INTERRUPTED, *(error.exit_code for error in NodeError.__subclasses__())}
    assert set(map(int, re.findall(r"^\| (\d+) \|", PAGE, re.M))) == codes | {NodeError.exit_code}


def test_the_unit_starts_a_node_with_flags_that_it_has():
    unit = (ROOT / "examples" / "site" / "fedseal-node.service").read_text()
    [flags] = re.findall(r"^ExecStart=\S+/fedseal node (.*)", unit, re.M)
    assert node.make_context("node", flags.split()).params["log_format"] == "json"
