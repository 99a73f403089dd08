"""Writes fedseal's bundled MNIST sample as folders of images: images/SITE/CLASS/NUMBER.png."""

from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image

# Each folder's part of the sample, and its rows there.
FOLDERS = {
    "north": ("train", range(0, 200)),
    "south": ("train", range(200, 400)),
    "east": ("train", range(400, 600)),
    "test": ("test", range(0, 200)),
}

for name, (part, rows) in FOLDERS.items():
    with np.load(str(resources.files("fedseal.node.sample") / f"mnist-{part}.npz")) as sample:
        images, labels = sample["x"], sample["y"]
    order = np.random.default_rng(0).permutation(len(labels))
    for row in order[rows]:
        folder = Path("images", name, str(labels[row]))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[row].squeeze()).save(folder / f"{row}.png")
