"""Images as one more column of a table."""

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Integers, Pixels
from fedsynth.errors import Refusal
from fedsynth.study.images import LABEL, Images
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import cells_of, per_row

PIXELS = "(pixels)"
# Pure black and pure white are bins of their own.
TONE_EDGES = np.array([0, 1, *range(8, 256, 8), 255, 256])


def with_pixels(table: pa.Table, pixels: Pixels) -> pa.Table:
    kind = pa.fixed_shape_tensor(pa.uint8(), pixels.shape[1:])
    storage = pa.FixedSizeListArray.from_arrays(pa.array(pixels.ravel()), type=kind.storage_type)
    return table.append_column(PIXELS, pa.ExtensionArray.from_storage(kind, storage))


def pixels_of(table: pa.Table, expected: Images | None = None) -> Pixels:
    """By image, row, column and channel. A wrong shape fails even without rows, so failing tells nothing."""
    column = cells_of(table, PIXELS)
    if expected and tuple(column.type.shape) != expected.shape:
        raise Refusal("Its images have another size.")
    return np.asarray(column.storage.flatten().to_numpy().reshape(table.num_rows, *column.type.shape), np.uint8)


def labels_of(table: pa.Table, images: Images) -> Integers:
    """One past the last class for an image without a known label."""
    return per_row(cells_of(table, LABEL), CategoryCoding(name=LABEL, labels=images.labels).encode)
