"""How to run each framework. A peer runs in an environment of its own, which `make bench` installs."""

import os
import sys
from importlib.metadata import distributions
from typing import TYPE_CHECKING

from ..peers.workload import CNN_PARAMETERS
from .machine import ROOT
from .meter import Driver, measure

if TYPE_CHECKING:
    from tests.support.seaweed import Seaweed

PEERS, TOOLS = ROOT / "benchmarks/peers", ROOT / ".tools"
PACKAGES = {"flare": "nvflare", "flower": "flwr"}


def fedseal(
    sites: int,
    rounds: int,
    validators: int = 3,
    parameters: int = CNN_PARAMETERS,
    s3: "Seaweed | None" = None,
) -> dict:
    command = [
        sys.executable,
        "-m",
        "benchmarks.rounds.fedseal_rounds",
        sites,
        validators,
        parameters,
        rounds,
    ]
    environment = {"PYTHONPATH": str(ROOT)}
    if s3:
        command += ["--s3", s3.config.model_dump_json()]
        environment |= s3.environment
    return measure(Driver(command, environment, has_details=True), sites, rounds)


def flare(sites: int, rounds: int, mode: str) -> dict:
    command, environment = peer_script("flare", "flare_rounds.py", sites, rounds, mode)
    return measure(Driver(command, environment, "server.log", r"Round \d+ started"), sites, rounds)


def flower(sites: int, rounds: int) -> dict:
    return measure(Driver(*peer_script("flower", "flower_rounds.py", sites, rounds)), sites, rounds)


def peer_script(peer: str, script: str, *arguments: object) -> tuple[list[str], dict[str, str]]:
    """The command, and the variables that keep the peer on loopback and its telemetry off."""
    programs = TOOLS / peer / "bin"
    environment = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "PYTHONPATH": str(PEERS / "guard"),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
    }
    return list(map(str, (programs / "python", PEERS / script, *arguments))), environment


def peer_versions() -> dict[str, str]:
    return {
        peer: found.version
        for peer, package in PACKAGES.items()
        for found in distributions(
            name=package, path=list(map(str, TOOLS.glob(f"{peer}/lib/*/site-packages")))
        )
    }
