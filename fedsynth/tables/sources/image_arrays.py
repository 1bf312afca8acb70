"""Labelled images as the arrays of an .npz file."""

import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fedsynth.arrays import Pixels
from fedsynth.errors import quoted
from fedsynth.study.images import LABEL, Images
from fedsynth.tables.sources.source import Source, Unreadable, with_images

# Ours, Keras's and MedMNIST's.
ARRAY_NAMES = (("x", "y"), ("x_train", "y_train"), ("train_images", "train_labels"))
# Resizing leaves values a little beyond black and white.
OVERSHOOT = 0.25
# Fractions that stay below this could be on any scale.
DIMMEST = 16


def read_image_arrays(path: Path, images: Images | None, white: float | None) -> Source:
    """Arrays with an entry for each image may tell whose it is, and are kept. Without `images`, any size goes."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = next((pair for pair in ARRAY_NAMES if set(pair) <= set(arrays)), None)
            if names is None:
                raise Unreadable(f"holds {quoted(arrays) or 'nothing'}. Save the images as `x`, their labels as `y`.")
            others = {name: _plain(arrays, name) for name in arrays}
    except (ValueError, EOFError, BadZipFile, zlib.error):
        raise Unreadable("is damaged. Save it again with numpy.savez.") from None
    x, y = (others.pop(name) for name in names)
    if y.ndim == 2 and y.dtype.kind in "biuf" and ((y != 0).sum(1) == 1).all():
        y = y.argmax(1)
    if y.ndim != 1 or x.shape[:1] != y.shape or not len(y):
        raise Unreadable(f"has images of shape {x.shape} and labels of shape {y.shape}. Give one label for each image.")
    columns = {name: values for name, values in others.items() if values.shape == y.shape} | {LABEL: y}
    cells = {name: np.char.decode(v, errors="replace") if v.dtype.kind == "S" else v for name, v in columns.items()}
    notes = [f"{path.name}: only the images {quoted(names[:1])} are read."] if names != ARRAY_NAMES[0] else []
    pixels = _as_pixels(_in_shape(x, images), images, white)
    return with_images({name: values.tolist() for name, values in cells.items()}, pixels, notes)


def _plain(arrays: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
    """A single column becomes a list."""
    try:
        array = np.asarray(arrays[name])  # What is no array comes as bytes.
    except ValueError:
        raise Unreadable(f'holds Python objects in "{name}". Save it with `.astype(str)`, or leave it out.') from None
    return array[:, 0] if array.shape[1:] == (1,) else array


def _in_shape(x: NDArray[Any], images: Images | None) -> NDArray[Any]:
    if x.ndim == 2 and images and x.shape[1] == math.prod(images.size):
        return x.reshape(len(x), *images.size, 1)
    arranged = x[..., None] if x.ndim == 3 else np.moveaxis(x, 1, 3) if x.ndim == 4 and x.shape[1] in (1, 3) else x
    if arranged.ndim != 4 or arranged.shape[3] not in (1, 3) or (images and arranged.shape[1:3] != images.size):
        wanted = f"{images.size[0]} high and {images.size[1]} wide" if images else "of one size"
        raise Unreadable(f"has images of shape {x.shape[1:]}. They must be grey or RGB, and {wanted}.")
    return arranged


def _white_of(x: NDArray[Any]) -> float:
    """The scale is part of the file's format, which is settled once, in the local check."""
    low, high, fractions = x.min(), x.max(), x.dtype.kind == "f"
    white = 1 if high <= 1 + OVERSHOOT else 255
    slack = OVERSHOOT * white * fractions
    if not (low >= -slack and high <= white + slack) or (fractions and white > 1 and high < DIMMEST):
        raise Unreadable(
            f"has pixels from {low:g} to {high:g}, not from 0 to 255 or from 0 to 1. Rescale them or, if black is 0, "
            "give the site `white`, the brightest value."
        )
    return white


def _as_pixels(x: NDArray[Any], images: Images | None, white: float | None) -> Pixels:
    if x.dtype.kind not in "biuf":
        raise Unreadable("has pixels that are not numbers.")
    if (white := white or _white_of(x)) != 255 or x.dtype != np.uint8:
        x = np.nan_to_num(x * np.float32(255 / white), copy=False).clip(0, 255).round()
    pixels = np.ascontiguousarray(x, np.uint8)
    if images and pixels.shape[3] != images.channels:
        # All images as one tall one, so that they are converted as files are.
        tall = Image.fromarray(pixels.reshape(-1, *pixels.shape[2:]).squeeze())
        pixels = np.asarray(tall.convert("L" if images.channels == 1 else "RGB")).reshape(-1, *images.shape)
    return pixels
