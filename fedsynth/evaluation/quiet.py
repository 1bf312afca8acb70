"""How the numerical libraries are run on real rows."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

# Warning filters and thread limits belong to the whole process, which embedded sites share.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    """The libraries' warnings may quote values, and their threads only cost time on arrays of this size."""
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        yield
