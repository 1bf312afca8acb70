"""Labelled images as a folder of files for each class."""

import os
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fedsynth.arrays import Pixels
from fedsynth.errors import quoted
from fedsynth.study.images import LABEL, SUBFOLDER, Images
from fedsynth.tables.sources.source import Source, Unreadable, with_images

SUFFIXES = (".png", ".jpg", ".jpeg")
MOST_NAMED = 20


class _Unfit(Exception):
    """Says what is wrong with one image."""


def read_image_folders(root: Path, images: Images | None, person: str | None) -> Source:
    """In `LABEL/NAME/FILE`, NAME may stand for a person. Without `images`, any one size goes."""
    found = sorted(
        Path(folder, name).relative_to(root) for folder, _, names in os.walk(root, followlinks=True) for name in names
    )
    visible = [path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    files = [path for path in visible if path.suffix.lower() in SUFFIXES]
    if not files:
        raise Unreadable("holds no PNG or JPEG file. Give a folder with one folder of images for each label.")
    pixels, unfit, shape = [], defaultdict(list), images.shape if images else None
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
    columns = {LABEL: [file.parts[0] for file in files]}
    if any(len(file.parts) > 2 for file in files):
        columns[person or SUBFOLDER] = [file.parts[1] if len(file.parts) > 2 else "" for file in files]
    others = [path.as_posix() for path in visible if path.suffix.lower() not in SUFFIXES]
    notes = [f"Left out, as neither PNG nor JPEG: {quoted(others)}."] if others else []
    return with_images(columns, np.stack(pixels), notes)


def _opened(path: Path, shape: tuple[int, ...] | None) -> Pixels:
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
