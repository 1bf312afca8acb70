"""Labelled images: the arrays of an .npz file, or a folder for each class."""

import os
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image, ImageOps

from fedsynth.arrays import Pixels
from fedsynth.errors import quoted
from fedsynth.study.images import LABEL, SUBFOLDER, Images
from fedsynth.tables.cells import as_cells
from fedsynth.tables.sources.source import Source, Unreadable, text_of, tidied

# Ours, Keras's and MedMNIST's.
ARRAY_NAMES = (("x", "y"), ("x_train", "y_train"), ("train_images", "train_labels"))
SUFFIXES = (".png", ".jpg", ".jpeg")
MOST_NAMED = 20
# Resizing leaves values a little beyond black and white.
OVERSHOOT = 0.25
# Fractions that stay below this could be on any scale.
DIMMEST = 16

Shape = tuple[int, int, int]


class _Unfit(Exception):
    """Says what is wrong with one image."""


def is_images(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or path.is_dir()


def read_images(path: Path, images: Images | None, person: str | None = None, white: float | None = None) -> Source:
    """The source's table has the labels, and whatever may tell whose each image is. Without `images`, any size goes."""
    shape = images.shape if images else None
    columns, pixels, notes = _from_folders(path, shape, person) if path.is_dir() else _from_arrays(path, shape, white)
    texts = {name: tidied(pa.array([text_of(value) for value in values])) for name, values in columns.items()}
    return Source(as_cells(pa.table(texts)), frozenset(), notes=tuple(notes), pixels=pixels)


def _from_arrays(
    path: Path, shape: Shape | None, white: float | None
) -> tuple[dict[str, list[Any]], Pixels, list[str]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = next((pair for pair in ARRAY_NAMES if set(pair) <= set(arrays)), None)
            if names is None:
                raise Unreadable(f"holds {quoted(arrays) or 'nothing'}. Save the images as `x`, their labels as `y`.")
            others = {name: _plain(arrays, name) for name in arrays}
    except (ValueError, EOFError, BadZipFile):
        raise Unreadable("is damaged. Save it again with numpy.savez.") from None
    x, y = (others.pop(name) for name in names)
    if y.ndim == 2 and y.dtype.kind in "biuf" and ((y != 0).sum(1) == 1).all():
        y = y.argmax(1)
    if y.ndim != 1 or x.shape[:1] != y.shape or not len(y):
        raise Unreadable(f"has images of shape {x.shape} and labels of shape {y.shape}. Give one label for each image.")
    columns = {name: values for name, values in others.items() if values.shape == y.shape} | {LABEL: y}
    cells = {name: np.char.decode(v, errors="replace") if v.dtype.kind == "S" else v for name, v in columns.items()}
    notes = [f"{path.name}: only the images {quoted(names[:1])} are read."] if names != ARRAY_NAMES[0] else []
    return (
        {name: values.tolist() for name, values in cells.items()},
        _as_pixels(_in_shape(x, shape), shape, white),
        notes,
    )


def _plain(arrays: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
    """A single column becomes a list."""
    try:
        array = arrays[name]
    except ValueError:
        raise Unreadable(f'holds Python objects in "{name}". Save it with `.astype(str)`, or leave it out.') from None
    return array[:, 0] if array.shape[1:] == (1,) else array


def _in_shape(x: NDArray[Any], shape: Shape | None) -> NDArray[Any]:
    if x.ndim == 2 and shape and x.shape[1] == shape[0] * shape[1]:
        return x.reshape(len(x), *shape[:2], 1)
    arranged = x[..., None] if x.ndim == 3 else np.moveaxis(x, 1, 3) if x.ndim == 4 and x.shape[1] in (1, 3) else x
    if arranged.ndim != 4 or arranged.shape[3] not in (1, 3) or (shape and arranged.shape[1:3] != shape[:2]):
        wanted = f"{shape[0]} high and {shape[1]} wide" if shape else "of one size"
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


def _as_pixels(x: NDArray[Any], shape: Shape | None, white: float | None) -> Pixels:
    if x.dtype.kind not in "biuf":
        raise Unreadable("has pixels that are not numbers.")
    if (white := white or _white_of(x)) != 255 or x.dtype != np.uint8:
        x = np.nan_to_num(x * np.float32(255 / white), copy=False).clip(0, 255).round()
    pixels = np.ascontiguousarray(x, np.uint8)
    if shape and pixels.shape[3] != shape[2]:
        # All images as one tall one, so that they are converted as files are.
        tall = Image.fromarray(pixels.reshape(-1, *pixels.shape[2:]).squeeze())
        pixels = np.asarray(tall.convert("L" if shape[2] == 1 else "RGB")).reshape(-1, *shape)
    return pixels


def _from_folders(
    root: Path, shape: Shape | None, person: str | None
) -> tuple[dict[str, list[Any]], Pixels, list[str]]:
    """In `LABEL/NAME/FILE`, NAME may stand for a person."""
    found = sorted(
        Path(folder, name).relative_to(root) for folder, _, names in os.walk(root, followlinks=True) for name in names
    )
    visible = [path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    files = [path for path in visible if path.suffix.lower() in SUFFIXES]
    if not files:
        raise Unreadable("holds no PNG or JPEG file. Give a folder with one folder of images for each label.")
    pixels, unfit = [], defaultdict(list)
    for file in files:
        try:
            if len(file.parts) == 1:
                raise _Unfit("Not in a label's folder")
            pixels.append(_opened(root / file, shape))
            shape = shape or pixels[0].shape
        except _Unfit as reason:
            unfit[str(reason)].append(file.as_posix())
    if unfit:
        named = "".join(f"\n  {reason}: {quoted(names, MOST_NAMED)}" for reason, names in unfit.items())
        raise Unreadable(f"has files that cannot be used. Correct or remove them.{named}")
    columns: dict[str, list[Any]] = {LABEL: [file.parts[0] for file in files]}
    if any(len(file.parts) > 2 for file in files):
        columns[person or SUBFOLDER] = [file.parts[1] if len(file.parts) > 2 else "" for file in files]
    others = [path.as_posix() for path in visible if path.suffix.lower() not in SUFFIXES]
    return columns, np.stack(pixels), [f"Left out, as neither PNG nor JPEG: {quoted(others)}."] if others else []


def _opened(path: Path, shape: Shape | None) -> Pixels:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=("PNG", "JPEG")) as stored:
            # The size is known before any pixel is decoded. A photograph may be stored on its side.
            fits = not shape or sorted(stored.size) == sorted(shape[:2])
            image = ImageOps.exif_transpose(stored) if fits else stored
            if shape and (image.height, image.width) != shape[:2]:
                raise _Unfit(f"{image.height} high and {image.width} wide, not {shape[0]} and {shape[1]}")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise _Unfit("Unreadable") from None
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        raise _Unfit("Partly transparent, so the background is unknown")
    grey = shape[2] == 1 if shape else Image.getmodebase(image.mode) == "L"
    return np.asarray(image.convert("L" if grey else "RGB")).reshape(image.height, image.width, -1)
