"""Labelled images as the arrays `x` and `y` of an .npz file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedsynth.arrays import Pixels
from fedsynth.study.images import LABEL
from fedsynth.tables.cells import cells_of, matches
from fedsynth.tables.pixels import pixels_of


def image_arrays(batches: Iterable[pa.Table]) -> dict[str, NDArray[Any]]:
    """Grey images have no axis of channels, and labels that are all whole numbers become integers."""
    table = pa.concat_tables(batches)
    pixels, cells = pixels_of(table), cells_of(table, LABEL)
    whole = matches(cells.dictionary, r"^(0|-?[1-9]\d{0,17})$").all()
    labels = np.array(cells.dictionary.to_pylist()).astype(np.int64 if whole else str)
    return {"x": pixels[..., 0] if pixels.shape[3] == 1 else pixels, "y": labels[cells.indices.to_numpy()]}


def write_images(batches: Iterable[pa.Table], path: Path) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **image_arrays(batches))


def write_site_images(table: pa.Table, pixels: Pixels, path: Path) -> None:
    """As a simulated site's file, where other columns, such as the person, are arrays too."""
    texts = {"y" if name == LABEL else name: np.array(cells) for name, cells in table.to_pydict().items()}
    np.savez(path, allow_pickle=False, x=pixels, **texts)
