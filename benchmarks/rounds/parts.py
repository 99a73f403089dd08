"""The parts that are a list of runs. A rehearsal takes each at its smallest size."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.seaweed import Seaweed

from ..peers.workload import CNN_PARAMETERS
from .contenders import fedseal, flare, flower, peer_script, peer_versions
from .machine import ONE_THREAD, ROOT

RESNET_18_PARAMETERS = 11_700_000


def fedseal_alone(rehearsal: bool) -> dict:
    return {"runs": [fedseal(sites, 2 if rehearsal else 11) for sites in ((4,) if rehearsal else (4, 8))]}


def flare_alone(rehearsal: bool) -> dict:
    sizes = (4,) if rehearsal else (4, 8)
    return {
        "version": peer_versions()["flare"],
        "runs": [
            {"mode": mode, **flare(sites, 2 if rehearsal else rounds, mode)}
            for mode, rounds in (("encrypted", 5), ("plain", 9))
            for sites in sizes
        ],
    }


def flower_alone(rehearsal: bool) -> dict:
    return {"version": peer_versions()["flower"], "runs": [flower(4, 2)]}


def encryption(rehearsal: bool) -> dict:
    parameters = CNN_PARAMETERS if rehearsal else RESNET_18_PARAMETERS
    script = ROOT / "benchmarks/cryptography_cost.py"
    ours = printed_by([sys.executable, str(script), f"--parameters={parameters}", "--repeats=1"], {})
    return {
        "parameters": parameters,
        "fedseal": {
            "cpu_seconds": ours["cpu_seconds"]["encrypt"],
            "bytes_per_parameter": ours["bytes_per_parameter"],
            "steps": ours["cpu_seconds"],
        },
        "flare": printed_by(*peer_script("flare", "flare_encryption.py", parameters)),
        "flower": printed_by(*peer_script("flower", "flower_masking.py", parameters)),
    }


def large_model(rehearsal: bool) -> dict:
    parameters = 200_000 if rehearsal else RESNET_18_PARAMETERS
    with Seaweed() as s3:
        return {"runs": [fedseal(sites, 2, 3, parameters, s3) for sites in ((4,) if rehearsal else (4, 8))]}


def many_sites(rehearsal: bool) -> dict:
    """The cost formula is fitted to the small runs alone."""
    larger = 200_000 if rehearsal else 1_000_000
    # sites, rounds, validators, parameters
    small = [(8, 6, 5, CNN_PARAMETERS), (4, 6, 3, CNN_PARAMETERS), (8, 3, 3, larger), (6, 3, 5, larger)]
    with Seaweed() as s3:
        return {
            "small": [
                fedseal(sites, 2 if rehearsal else rounds, *rest, s3) for sites, rounds, *rest in small
            ],
            "runs": [fedseal(10, 2, 5, s3=s3) if rehearsal else fedseal(50, 3, 5, s3=s3)],
        }


def block_ccl(mnist: Path, folder: Path, rehearsal: bool) -> dict:
    """It also leaves the example's picture in `folder`."""
    command = [sys.executable, ROOT / "examples/block-ccl/compare.py", mnist, "--out", folder]
    subprocess.run(
        [*command, *(["--rounds=2"] if rehearsal else [])], check=True, env=os.environ | ONE_THREAD
    )
    return json.loads((folder / "block_ccl.json").read_text())


def printed_by(command: list[str], environment: dict[str, str]) -> dict:
    """TenSEAL prints its warnings before the JSON."""
    output = subprocess.check_output(command, env=os.environ | ONE_THREAD | environment, text=True)
    return json.loads(output[output.index("{") :])
