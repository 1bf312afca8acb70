"""A table that comes in a message, and so may declare far more than it holds."""

import pyarrow as pa

from fedsynth.tables.cells import from_bytes


def sent_table(content: bytes) -> pa.Table:
    """Raises ValueError for a table that is compressed, or has more cells than its message has bits."""
    # Arrow does not say whether a stream is compressed, but with zeros for its data such a stream cannot be read.
    parts = ((part.serialize().to_pybytes(), part.body.size) for part in pa.ipc.MessageReader.open_stream(content))
    blank = b"".join(whole[: len(whole) - body] + bytes(body) for whole, body in parts)
    try:
        outline = pa.ipc.open_stream(blank).read_all()
    except OSError:
        raise ValueError("a table must be sent uncompressed") from None
    if outline.num_rows * outline.num_columns > 8 * len(content):
        raise ValueError("the table declares more cells than it holds")
    return from_bytes(content)
