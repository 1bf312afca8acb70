"""One column's texts, and how many people hold each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags, Integers
from fedsynth.study.columns import MANY_ROWS
from fedsynth.tables.categories import loose_form
from fedsynth.tables.cells import Cells, Texts, merged, text_counts
from fedsynth.tables.kinds import Kind, kinds_of


@dataclass(frozen=True)
class Tally:
    texts: Texts
    counts: Integers

    @classmethod
    def of(cls, cells: Cells, people: Integers | None = None) -> "Tally":
        """With `people`, a person counts once for a text, however many rows repeat it."""
        if people is not None:
            cells = merged(cells)
            size = len(cells.dictionary)
            held = np.unique(people * size + cells.indices.to_numpy()) % size
            cells = pa.DictionaryArray.from_arrays(held, cells.dictionary)
        return cls(*text_counts(cells))

    @classmethod
    def pooled(cls, tallies: Sequence["Tally"]) -> "Tally":
        once = pa.concat_arrays([tally.texts for tally in tallies]).dictionary_encode()
        counts = np.bincount(once.indices.to_numpy(), np.concatenate([tally.counts for tally in tallies]))
        return cls(once.dictionary, counts.astype(int))

    def where(self, kept: Flags) -> "Tally":
        return Tally(self.texts.filter(kept), self.counts[kept])

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def kinds(self) -> Integers:
        return kinds_of(self.texts)

    @cached_property
    def filled(self) -> "Tally":
        return self.where(self.kinds != Kind.BLANK)

    def share(self, *kinds: Kind) -> float:
        """Of the filled cells."""
        return float(self.counts[np.isin(self.kinds, kinds)].sum() / max(self.filled.total, 1))

    def folded(self) -> "Tally":
        """Spellings that a category takes for one label, under the commonest of them."""
        order = np.argsort(-self.counts, kind="stable")
        texts = self.texts.take(order)
        groups = loose_form(texts).dictionary_encode().indices.to_numpy()
        firsts = np.unique(groups, return_index=True)[1]
        return Tally(texts.take(firsts), np.bincount(groups, self.counts[order]).astype(int))

    def common(self) -> list[str]:
        """What many share, the commonest first."""
        folded = self.folded()
        order = np.argsort(-folded.counts, kind="stable")[: (folded.counts >= MANY_ROWS).sum()]
        return [text for text in folded.texts.take(order).to_pylist() if text]
