"""arrays.npz, which may come from anyone. What it declares is checked before any memory is taken for it."""

import math
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from numpy.lib import format as npy

from fedsynth.errors import Refusal
from fedsynth.models.generator import Arrays
from fedsynth.study.columns import MAX_COLUMNS

# A gibibyte, as float64.
MOST_NUMBERS = 2**27
MOST_ARRAYS = 4 * MAX_COLUMNS


def read_arrays(path: Path) -> Arrays:
    """Raises ValueError if the file is damaged."""
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MOST_ARRAYS or sum(_numbers(archive, member) for member in members) > MOST_NUMBERS:
                raise Refusal(f"{path} unpacks to more than the {MOST_NUMBERS:,} numbers that a model may have.")
            return {Path(member.filename).stem: npy.read_array(archive.open(member)) for member in members}
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # Zip, zlib and NumPy's header parser each have errors of their own.
        raise ValueError("not an archive of arrays") from error


def _numbers(archive: ZipFile, member: ZipInfo) -> int:
    # The other ways to compress are unpacked without a limit.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(member) as file:
        # Later versions allow for a header of gigabytes.
        if npy.read_magic(file) != (1, 0):
            raise ValueError("unknown version")
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in "iuf" or dtype.itemsize * math.prod(shape) != member.file_size - file.tell():
            raise ValueError("the header does not fit the numbers")
    # An empty array may still have a huge side.
    return math.prod(max(1, abs(side)) for side in shape)
