"""Sites inside the coordinator's process, where one person holds every file."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.federation.headers import agreed_terms
from fedsynth.site.folder import SiteFolder
from fedsynth.site.holder import Holder
from fedsynth.site.pooling import training_rows
from fedsynth.site.site import EmbeddedSite
from fedsynth.study.study import Study, Terms

T = TypeVar("T")


class EmbeddedSites:
    """Acts for each data holder, and carries the same serialised messages as a network would."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._folders = {name: SiteFolder(name, study.simulated) for name in study.sites}
        roster = {name: folder.public_identity for name, folder in self._folders.items()}
        self._holders = {name: Holder(self._folders[name], site) for name, site in study.sites.items()}
        self._sites = {
            name: EmbeddedSite(self._folders[name], site.share, roster) for name, site in study.sites.items()
        }

    def ingest(self) -> Terms:
        return agreed_terms(self._study, self._at_every_site(Holder.ingest))

    def check(self, run: str, terms: Terms) -> list[str]:
        notes = self._at_every_site(lambda holder: holder.check(run, terms))
        return [note for site_notes in notes.values() for note in site_notes]

    def approve(self, run: str, terms: Terms) -> None:
        self._at_every_site(lambda holder: holder.approve(run, terms))

    def results(self, run: str) -> dict[str, Path]:
        return {name: folder.results(run) for name, folder in self._folders.items()}

    def training_rows(self, run: str) -> list[pa.Table]:
        return [training_rows(folder, run) for folder in self._folders.values()]

    def exchange(self, message: bytes) -> dict[str, bytes]:
        # OpenDP, NumPy and Arrow release the interpreter's lock, so sites do work side by side.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            replies = pool.map(lambda site: site.handle(message), self._sites.values())
            return dict(zip(self._sites, replies, strict=True))

    def _at_every_site(self, act: Callable[[Holder], T]) -> dict[str, T]:
        """Report the problems of all sites together."""
        results, problems = {}, []
        for name, holder in self._holders.items():
            try:
                results[name] = act(holder)
            except CheckFailed as failure:
                problems += failure.problems
        if problems:
            raise CheckFailed(problems)
        return results
