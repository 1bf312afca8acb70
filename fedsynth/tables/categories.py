"""Category columns."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from fedsynth.arrays import Floats, Integers
from fedsynth.errors import Refusal, quoted
from fedsynth.study.columns import MAX_LABELS
from fedsynth.tables.cells import Texts, is_empty
from fedsynth.tables.coding import Coding

OTHER = "(other)"


def find_labels(texts: Texts, labels: Sequence[str]) -> pa.Int32Array:
    """Each text's place among `labels`, or null. Failing an exact match, "MALE" is "male" and "1.0" is "1"."""
    wanted = pa.array(labels, pa.string())
    return pc.coalesce(pc.index_in(texts, wanted), pc.index_in(loose_form(texts), loose_form(wanted)))


def loose_form(texts: Texts) -> Texts:
    """Also without the apostrophe that keeps a label from becoming a formula."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    return pc.replace_substring_regex(folded, r"^(?:(-?\d+)[.,]0+$|'([=+@-]))", r"\1\2")


def in_one_spelling(labels: Collection[str]) -> list[str]:
    """Sorted, and with one of "MALE" and "male", which then stands for both."""
    spellings = sorted(labels)
    return sorted(dict(zip(loose_form(pa.array(spellings, pa.string())).to_pylist(), spellings, strict=True)).values())


class CategoryCoding(Coding):
    """With `other`, a label outside `labels` becomes "(other)"; without it, missing."""

    type: Literal["category"] = "category"
    labels: Annotated[tuple[str, ...], Field(max_length=MAX_LABELS)]
    other: bool = False

    @property
    def size(self) -> int:
        return len(self.labels) + self.other + 1

    @property
    def optional_states(self) -> list[int]:
        return list(range(len(self.labels), self.size))

    @property
    def values(self) -> list[str]:
        return [*self.labels, OTHER] if self.other else list(self.labels)

    def state_names(self) -> list[str]:
        return [*self.values, "(missing)"]

    def encode(self, texts: Texts) -> Integers:
        found = find_labels(texts, self.labels).fill_null(len(self.labels)).to_numpy()
        return np.where(is_empty(texts), self.missing, found)

    def decode(self, states: Integers, rng: np.random.Generator) -> pa.Array:
        return self._values_of(states)

    def condition(self, text: str) -> tuple[Floats, pa.Array]:
        state = find_labels(pa.array([text]), [*self.values, ""])[0].as_py()
        if state is None:
            raise Refusal(f'"{self.name}" has no label "{text}". Use one of {quoted(self.values, most=12)}.')
        return (np.arange(self.size) == state).astype(float), self._values_of(np.array([state]))

    def _values_of(self, states: Integers) -> pa.Array:
        places = pa.array(states, pa.int32(), mask=states == self.missing)
        return pa.DictionaryArray.from_arrays(places, pa.array(self.values, pa.string()))
