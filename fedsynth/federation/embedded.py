"""Sites inside the coordinator's process, where one person holds every file."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pyarrow as pa

from fedsynth.errors import CheckFailed
from fedsynth.federation.forecast import Forecast
from fedsynth.federation.headers import agreed_terms
from fedsynth.site.every_site import at_every_site, attempted
from fedsynth.site.folder import SiteFolder
from fedsynth.site.holder import Holder
from fedsynth.site.pooling import training_rows
from fedsynth.site.site import EmbeddedSite
from fedsynth.study.study import Study, Terms

# Stands in for a run's id among a site's results.
LATEST_CHECK = "check"


@dataclass(frozen=True)
class Inspection:
    """For the holder's terminal only. There is a forecast if there are no problems."""

    problems: list[str]
    notes: list[str] = field(default_factory=list)
    budgets: dict[str, str] = field(default_factory=dict)
    forecast: Forecast | None = None


class EmbeddedSites:
    """Acts for each data holder, and carries the same serialised messages as a network would."""

    def __init__(self, study: Study, within: Path | None = None) -> None:
        self._study = study
        self._folders = {name: SiteFolder(name, study.simulated, within) for name in study.sites}
        roster = {name: folder.public_identity for name, folder in self._folders.items()}
        self._holders = {name: Holder(self._folders[name], site, study) for name, site in study.sites.items()}
        self._sites = {
            name: EmbeddedSite(self._folders[name], site.share, roster) for name, site in study.sites.items()
        }

    def ingest(self) -> Terms:
        terms, problems = agreed_terms(self._study, at_every_site(self._holders, Holder.ingest))
        if problems:
            raise CheckFailed(problems)
        return terms

    def check(self, run: str, terms: Terms) -> list[str]:
        notes = at_every_site(self._holders, lambda holder: holder.check(run, terms))
        forecast = self._forecast(terms)
        return [*chain(*notes.values()), *forecast.doubts, *forecast.warnings]

    def inspect(self) -> Inspection:
        """All that a run would check, going on past every problem."""
        headers, problems = attempted(self._holders, Holder.ingest)
        if not headers:
            return Inspection(problems)
        terms, mismatches = agreed_terms(self._study, headers)
        readable = {name: self._holders[name] for name in headers}
        notes, failures = attempted(readable, lambda holder: holder.check(LATEST_CHECK, terms))
        budgets, refusals = attempted(self._holders, lambda holder: holder.budget(terms))
        problems += mismatches + failures + refusals
        forecast = None if problems else self._forecast(terms)
        return Inspection(problems, [*chain(*notes.values(), forecast.doubts if forecast else ())], budgets, forecast)

    def _forecast(self, terms: Terms) -> Forecast:
        return Forecast(terms, at_every_site(self._holders, lambda holder: holder.sizes(terms)))

    def approve(self, run: str, terms: Terms) -> None:
        secret = secrets.token_bytes()
        at_every_site(self._holders, lambda holder: holder.approve(run, terms, secret))

    def results(self, run: str) -> dict[str, Path]:
        return {name: folder.results(run) for name, folder in self._folders.items()}

    def training_rows(self, run: str) -> list[pa.Table]:
        return [training_rows(folder, run) for folder in self._folders.values()]

    def exchange(self, message: bytes) -> dict[str, bytes]:
        # OpenDP, NumPy and Arrow release the interpreter's lock, so sites do work side by side.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            replies = pool.map(lambda site: site.handle(message), self._sites.values())
            return dict(zip(self._sites, replies, strict=True))
