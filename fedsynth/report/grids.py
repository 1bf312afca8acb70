"""Synthetic images for a page."""

import base64
import io

import numpy as np
import pyarrow as pa
from PIL import Image

from fedsynth.study.images import LABEL
from fedsynth.tables.cells import cells_of
from fedsynth.tables.pixels import pixels_of

STRIP_PIXELS = 560


def sample_grid(synthetic: pa.Table) -> dict[str, str]:
    """For each label, its first images side by side, as the address of a PNG file that stands in the page."""
    pixels, cells, grid = pixels_of(synthetic), cells_of(synthetic, LABEL), {}
    count = max(8, STRIP_PIXELS // pixels.shape[2])
    for place, label in enumerate(cells.dictionary.to_pylist()):
        chosen, file = np.flatnonzero(cells.indices.to_numpy() == place)[:count], io.BytesIO()
        strip = np.full((count, *pixels.shape[1:]), 255, np.uint8)
        strip[: len(chosen)] = pixels[chosen]
        Image.fromarray(np.hstack(list(strip)).squeeze()).save(file, "PNG")
        grid[label] = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return dict(sorted(grid.items(), key=lambda entry: (len(entry[0]) * entry[0].isdigit(), entry[0])))
