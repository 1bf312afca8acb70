"""Tables as Arrow streams. One that comes in a message may declare far more than it holds."""

import pyarrow as pa


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(content: bytes) -> pa.Table:
    table = pa.ipc.open_stream(content).read_all()
    table.validate(full=True)
    return table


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
