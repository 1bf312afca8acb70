"""What the data holder does in person: read the file, check it, and approve a run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.home import write_private
from fedsynth.site.folder import SiteFolder
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.sites import SiteSettings
from fedsynth.study.study import Terms
from fedsynth.tables.harmonising import harmonised
from fedsynth.tables.reading import read_table


class Holder:
    def __init__(self, folder: SiteFolder, settings: SiteSettings) -> None:
        self._folder, self._settings = folder, settings

    @cached_property
    def _table(self) -> pa.Table:
        return harmonised(read_table(self._settings.data, self._settings.names), self._settings)

    def ingest(self) -> list[str]:
        """Read the file, and return its columns under the study's names."""
        with self._at_this_site():
            return list(self._table.column_names)

    def check(self, run: str, terms: Terms) -> list[str]:
        """Run the local check, and return its notes. They are for the holder alone."""
        from fedsynth.site.local_check import check_table  # Great Expectations takes seconds to import.

        with self._at_this_site():
            result = check_table(self._table, terms)
            report = json.dumps(asdict(result), indent=2, ensure_ascii=False).encode()
            write_private(self._folder.results(run) / "validation.json", report)
            if result.problems:
                raise CheckFailed(result.problems)
            return self._named(result.notes)

    def approve(self, run: str, terms: Terms) -> None:
        with self._at_this_site():
            if self._settings.budget:
                self._folder.ledger.set_cap(self._settings.budget)
            Snapshot.take(self._table, terms, self._folder.snapshot(run))
            del self._table

    @contextmanager
    def _at_this_site(self) -> Iterator[None]:
        try:
            with self._folder.keeping_errors():
                yield
        except CheckFailed as failure:
            raise CheckFailed(self._named(failure.problems)) from None

    def _named(self, lines: list[str]) -> list[str]:
        return [f"Site {self._folder.name}: {line}" for line in lines]
