"""What the data holder does in person: read the file, check it, and approve a run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property

import pyarrow as pa

from fedsynth.errors import CheckFailed, Refusal
from fedsynth.home import write_private
from fedsynth.privacy.accounting import Allowance
from fedsynth.site.folder import SiteFolder
from fedsynth.site.sizes import Sizes
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.images import LABEL
from fedsynth.study.names import respelled
from fedsynth.study.sites import SiteSettings
from fedsynth.study.study import Terms
from fedsynth.tables.harmonising import harmonised, renamed_header
from fedsynth.tables.reading import read_source
from fedsynth.tables.sources.source import Source


class Holder:
    def __init__(self, folder: SiteFolder, settings: SiteSettings, study: Terms) -> None:
        self._folder, self._settings, self._study = folder, settings, study
        self._elsewhere = study.held_elsewhere(folder.name)
        self._harmonised: pa.Table | None = None

    @cached_property
    def _source(self) -> Source:
        return read_source(self._settings, self._study.images, self._study.privacy.person)

    def _table(self, terms: Terms) -> pa.Table:
        if self._harmonised is None:
            self._harmonised = harmonised(self._source, self._settings, terms.columns, self._elsewhere)
        return self._harmonised

    def ingest(self) -> list[str]:
        """Read the file, and return its columns under the study's names."""
        with self._at_this_site():
            header = renamed_header(self._source, self._settings)
            if self._study.images:
                needed = [LABEL, *filter(None, [self._study.privacy.person])]
                return [name for name in respelled(header, needed) if name in needed]
            return [*dict.fromkeys([*header, *respelled([*self._settings.absent, *self._elsewhere], header)])]

    def sizes(self, terms: Terms) -> Sizes:
        """Exact counts, for the holder's own forecast."""
        with self._at_this_site():
            return Sizes.of(self._table(terms), terms)

    def check(self, run: str, terms: Terms) -> list[str]:
        """Run the local check, and return its notes. They are for the holder alone."""
        from fedsynth.site.local_check import check_table  # Great Expectations takes seconds to import.

        with self._at_this_site():
            result = check_table(self._table(terms), terms)
            result.notes[:0] = self._source.notes
            report = json.dumps(asdict(result), indent=2, ensure_ascii=False).encode()
            write_private(self._folder.results(run) / "validation.json", report)
            if result.problems:
                raise CheckFailed(result.problems)
            return self._named(result.notes)

    def budget(self, terms: Terms) -> str:
        """What the site would have spent after the run, if it has room for it. Nothing is reserved."""
        with self._at_this_site():
            try:
                total = self._folder.ledger.total_after([Allowance.of(terms)], self._settings.budget)
            except Refusal as refusal:
                raise CheckFailed([str(refusal)]) from None
            cap = self._settings.budget or self._folder.ledger.balance().cap
            return f"{total}; cap: epsilon {cap.epsilon:g}" if cap and cap.epsilon else f"{total}; no cap"

    def approve(self, run: str, terms: Terms, secret: bytes) -> None:
        with self._at_this_site():
            if self._settings.budget:
                self._folder.ledger.set_cap(self._settings.budget)
            Snapshot.take(self._table(terms), self._source.pixels, terms, self._folder.snapshot(run), secret)
            self._harmonised = None
            del self._source

    @contextmanager
    def _at_this_site(self) -> Iterator[None]:
        try:
            with self._folder.keeping_errors():
                yield
        except CheckFailed as failure:
            raise CheckFailed(self._named(failure.problems)) from None

    def _named(self, lines: list[str]) -> list[str]:
        return [f"Site {self._folder.name}: {line}" for line in lines]
