"""CPU seconds of each cryptographic step of a round, as JSON.

OMP_NUM_THREADS=1 python benchmarks/cryptography_cost.py --parameters 11700000 --repeats 1
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fedseal.secagg import sealing
from fedseal.secagg.encoding import clip
from fedseal.secagg.encryption import CiphertextSum, Scheme
from fedseal.secagg.key_sums import open_sum
from fedseal.secagg.layout import Layout, submission_size
from fedseal.secagg.sketch import Sketcher
from fedseal.secagg.submission import Binding, pack, unpack

Result = TypeVar("Result")
BOUND = 1.0


def time_steps(layout: Layout, validators: int) -> dict[str, float]:
    """Take one update through a round. Each step costs the same whatever the number of trainers."""
    seconds: dict[str, float] = {}

    def timed(step: str, work: Callable[[], Result]) -> Result:
        start = time.process_time()
        result = work()
        seconds[step] = time.process_time() - start
        return result

    scheme, threshold = Scheme(os.urandom(32), layout), validators // 2 + 1
    binding = Binding(chain_id=1, contract=bytes(20), run=1, round=1, sender=bytes(20))
    secrets = [sealing.box_secret(os.urandom(32)) for _ in range(validators)]
    box_keys = [sealing.box_public(secret) for secret in secrets]
    update, _ = clip(np.random.default_rng(0).standard_normal(layout.length, np.float32), BOUND, layout)

    data = timed("encrypt", lambda: pack(*scheme.encrypt(update, 1.0, BOUND), binding, box_keys, threshold))
    ciphertext, share = timed("unpack", lambda: unpack(data, layout, binding, validators, 0, secrets[0]))
    for suffix, direction in (("", None), ("_with_direction", update)):
        sketcher = timed(f"sketch_setup{suffix}", lambda d=direction: Sketcher(scheme, os.urandom(32), d))
        timed(f"sketch{suffix}", lambda s=sketcher: s.share(ciphertext, share))

    total = CiphertextSum(layout)
    timed("add", lambda: total.add(ciphertext))
    shares = {i: unpack(data, layout, binding, validators, i, secrets[i])[1] for i in range(threshold)}
    mean = timed("open", lambda: open_sum(scheme, total, shares, threshold, 1.0, BOUND))
    if mean is None or not np.allclose(mean, update, rtol=0, atol=2.0**-24):
        raise SystemExit("The sum didn't open to the update.")
    model = mean.tobytes()
    timed("wrap", lambda: sealing.wrap(sealing.new_run_key(), model, b"model"))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description="CPU seconds of each cryptographic step of a round.")
    parser.add_argument("--parameters", type=int, default=142_394)
    parser.add_argument("--validators", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=5, help="the median of this many is reported")
    options = parser.parse_args()

    layout = Layout(options.parameters)
    runs = [time_steps(layout, options.validators) for _ in range(options.repeats)]
    report = {
        **vars(options),
        "bytes_per_parameter": round(submission_size(layout, options.validators) / layout.length, 3),
        "cpu_seconds": {step: round(statistics.median(run[step] for run in runs), 4) for step in runs[0]},
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
