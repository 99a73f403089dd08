"""quarter.py N FILE: writes every fourth image of the bundled MNIST sample, from the Nth on."""

import sys
from importlib.resources import files

import numpy as np

first, destination = int(sys.argv[1]), sys.argv[2]
sample = np.load(str(files("fedseal.node.sample") / "mnist-train.npz"))
np.savez(destination, x=sample["x"][first::4], y=sample["y"][first::4])
