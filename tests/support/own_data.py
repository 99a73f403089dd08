"""A generated clinic's table, and the real command to run on it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

FEDSEAL = Path(sys.executable).with_name("fedseal")


def fedseal(folder, *arguments, code=0):
    done = subprocess.run(
        [FEDSEAL, *map(str, arguments)],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def report(folder, *arguments, code=0):
    return json.loads(fedseal(folder, *arguments, "--json", code=code).stdout)


def patients(rows, seed=0):
    """`outcome` follows glucose and smoking, `stage` follows glucose, and `cost` follows age."""
    rng = np.random.default_rng(seed)
    age, glucose = rng.integers(20, 90, rows), rng.normal(110, 25, rows).round(1)
    smoker = rng.choice(["no", "yes"], rows)
    risk = (glucose - 110) / 25 + (smoker == "yes") + rng.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "patient_id": np.arange(rows) + 1000,
            "age": age,
            "glucose": glucose,
            "weight": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(75, 10, rows).round(1)),
            "smoker": smoker,
            "ward": rng.choice(["east", "west", "north"], rows),
            "remark": [f"seen by {rng.integers(10**6)}, doing well" for _ in range(rows)],
            "outcome": np.where(risk > 0.8, "ill", "well"),
            "stage": np.digitize(glucose, [99, 121]),
            "cost": (1000 + 50 * age + rng.normal(0, 100, rows)).round(2),
        }
    )


def save(path, frame, target="outcome"):
    """Keeps one of the three targets."""
    frame.drop(columns=list({"outcome", "stage", "cost"} - {target})).to_csv(path, index=False)
    return path
