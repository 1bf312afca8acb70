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
SIXTEEN_BIT_WHITE = 65_535
# Scanners often use only 12 of a file's 16 bits, and then reach no more than this.
NEARLY_BLACK = 16


class _Unfit(Exception):
    """Says what is wrong with one image."""


def read_image_folders(root: Path, images: Images | None, person: str | None, white: float | None) -> Source:
    """In `LABEL/NAME/FILE`, NAME may stand for a person. Without `images`, any one size goes."""
    found = sorted(
        Path(folder, name).relative_to(root) for folder, _, names in os.walk(root, followlinks=True) for name in names
    )
    visible = [path for path in found if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    files = [path for path in visible if path.suffix.lower() in SUFFIXES]
    if not files:
        raise Unreadable("holds no PNG or JPEG file. Give a folder with one folder of images for each label.")
    pixels, unfit, size = [], defaultdict(list), images.size if images else None
    for file in files:
        try:
            if len(file.parts) == 1:
                raise _Unfit("Not in a label's folder")
            pixels.append(_pixels(_opened(root / file, size), images, white or SIXTEEN_BIT_WHITE))
            size = pixels[0].shape[:2]
        except _Unfit as reason:
            unfit[str(reason)].append(_text(file.as_posix()))
    if unfit:
        named = "".join(f"\n  {reason}: {quoted(names, MOST_NAMED)}" for reason, names in unfit.items())
        raise Unreadable(f"has files that cannot be used. Correct or remove them.{named}")
    columns = {LABEL: [_text(file.parts[0]) for file in files]}
    if any(len(file.parts) > 2 for file in files):
        columns[person or SUBFOLDER] = [_text(file.parts[1]) if len(file.parts) > 2 else "" for file in files]
    others = [_text(path.as_posix()) for path in visible if path.suffix.lower() not in SUFFIXES]
    notes = [f"Left out, as neither PNG nor JPEG: {quoted(others)}."] if others else []
    # Where no study says which, one image in colour makes them all so.
    stacked = np.stack(np.broadcast_arrays(*pixels))
    if stacked.max() <= NEARLY_BLACK:
        notes.append("Every image is nearly black. For 16-bit files, give the site `white`, their brightest value.")
    return with_images(columns, stacked, notes)


def _text(name: str) -> str:
    """An archive from another system may unpack to names that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _opened(path: Path, size: tuple[int, ...] | None) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=("PNG", "JPEG")) as stored:
            # The size is known before any pixel is decoded. A photograph may be stored on its side.
            fits = not size or sorted(stored.size) == sorted(size)
            image = ImageOps.exif_transpose(stored) if fits else stored
            if size and (image.height, image.width) != size:
                raise _Unfit(f"{image.height} high and {image.width} wide, not {size[0]} and {size[1]}")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise _Unfit("Unreadable") from None
    return image


def _pixels(image: Image.Image, images: Images | None, white: float) -> Pixels:
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) * (255 / white)).clip(0, 255).round().astype(np.uint8))
    elif image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        raise _Unfit("Partly transparent, so the background is unknown")
    grey = images.channels == 1 if images else Image.getmodebase(image.mode) == "L"
    return np.asarray(image.convert("L" if grey else "RGB")).reshape(image.height, image.width, -1)
