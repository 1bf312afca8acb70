"""Bad input: valid documents with one part changed, and a limit on what refusing them may cost."""

import copy
import time
import tracemalloc
from contextlib import contextmanager

import pyarrow as pa
from hypothesis import strategies as st

BYTES = st.binary(max_size=4)
GONE = object()
VALUES = [GONE, None, True, 0, -1, 2, 0.5, 10**6, 2**63, 10**400, -1e308, float("nan"), "", "x", "\0", "~nobody/x"]
VALUES += ["\x1b[2J" * 2000, [], [[]], [-1], [0, -1, 3], ["", ""], {}, {"": {}}, {"shape": [10**12, 0], "data": ""}]


def _paths(node):
    children = node.items() if isinstance(node, dict) else enumerate(node[:3]) if isinstance(node, list) else ()
    return [path for key, child in children for path in [(key,), *((key, *rest) for rest in _paths(child))]]


def changed(document, path, value):
    document = node = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    if value is GONE:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return document


def mutations(document):
    return st.builds(changed, st.just(document), st.sampled_from(_paths(document)), st.sampled_from(VALUES))


@st.composite
def splices(draw, content, pieces=BYTES):
    start = draw(st.integers(0, len(content)))
    return content[:start] + draw(pieces) + content[start + draw(st.sampled_from([0, 1, 4, len(content)])) :]


def assert_readable(text):
    assert 0 < len(text) < 10_000 and text.replace("\n", "").isprintable()


@contextmanager
def cheaply():
    """In processor time, which a busy machine does not stretch."""
    pool, began = pa.proxy_memory_pool(usual := pa.default_memory_pool()), time.thread_time()
    _POOLS.append(pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] + pool.max_memory() < 50e6 and time.thread_time() - began < 10
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)


# A pool must outlive its buffers.
_POOLS = []
