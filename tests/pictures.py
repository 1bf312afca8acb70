"""Simulated images: a bar whose direction is the label, at a random place."""

import json

import numpy as np
from PIL import Image

LABELS = ["across", "down"]
IMAGES = {"size": [12, 10], "labels": LABELS}


def bars(count, seed=0, colour=False):
    rng = np.random.default_rng(seed)
    y, places = rng.integers(2, size=count), rng.integers(3, 7, size=count)
    down, across = np.indices((12, 10))
    x = np.where(abs(np.where(y[:, None, None], across, down) - places[:, None, None]) < 2, 200, 30)
    x = (x + rng.integers(20, size=x.shape)).astype(np.uint8)
    return np.stack([x, x // 4, 255 - x], 3) if colour else x, np.array(LABELS)[y]


def save_as_files(folder, x, y, suffix=".png"):
    for number, (pixels, label) in enumerate(zip(x, y, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{number:03}{suffix}")
    return folder


def image_study(folder, x, y, sites=3, cap="off", **study):
    folder.mkdir(parents=True, exist_ok=True)
    for site, chosen in enumerate(np.array_split(np.arange(len(y)), sites), 1):
        np.savez(folder / f"site{site}.npz", x=x[chosen], y=y[chosen])
    entries = {f"site{k}": {"data": f"site{k}.npz", "budget": {"epsilon": cap}} for k in range(1, sites + 1)}
    images = IMAGES | {"channels": 3 if x.ndim == 4 else 1}
    (folder / "study.yaml").write_text(json.dumps({"sites": entries, "images": images, **study}))
    return folder / "study.yaml"


def told_by_direction(x):
    """The label that the pixels show."""
    x = (x if x.ndim == 3 else x[..., 0]).astype(float)
    return np.where(x.mean(1).std(1) > x.mean(2).std(1), "down", "across")
