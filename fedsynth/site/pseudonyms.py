"""Pseudonyms by which sites find the people whom they share, without the coordinator seeing a key."""

import hmac

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Words
from fedsynth.tables.categories import loose_form
from fedsynth.tables.cells import Texts, cells_of, per_row


def _keyed(secret: bytes, run: str, text: str) -> bytes:
    """Bound to the run, so that pseudonyms of two runs cannot be linked."""
    return hmac.digest(secret, f"{run} {text}".encode(), "sha256")[:8]


def pseudonyms(table: pa.Table, key: str, secret: bytes, run: str) -> Words:
    def of_texts(texts: Texts) -> Words:
        return np.frombuffer(
            b"".join(_keyed(secret, run, f"key {text}") for text in loose_form(texts).to_pylist()), "<u8"
        )

    return per_row(cells_of(table, key), of_texts)


def batch_seed(secret: bytes, run: str) -> Words:
    """All sites draw the same batches from it, and the coordinator cannot tell who is in one."""
    return np.frombuffer(_keyed(secret, run, "batches"), "<u8")
