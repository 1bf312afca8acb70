"""A study's sites, embedded or on a network, as a run uses them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.federation.federation import Transport
from fedsynth.federation.replies import replies_of
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.study.study import Study, Terms


class Sites(Transport, Protocol):
    def ingest(self) -> Terms: ...

    def check(self, run: str, terms: Terms) -> list[str]:
        """Run every site's local check. Returns the notes that this machine's user may see."""

    def approve(self, run: str, terms: Terms) -> None: ...

    def results(self, run: str) -> dict[str, Path]:
        """The sites' own results that are on this machine."""


@contextmanager
def connected(study: Study) -> Iterator[Sites]:
    if not study.remote_sites:
        yield EmbeddedSites(study)
        return
    from fedsynth.federation.networked import NetworkedSites  # NVFlare is slow to import, and Linux-only.

    with closing(NetworkedSites(study)) as sites:
        yield sites


def runs_allowed(study: Study) -> dict[str, int | None]:
    """How many runs of the study each site's cap allows; None where there is no cap. Spends nothing."""
    for name, site in study.sites.items():
        if site.budget:
            SiteFolder(name, study.simulated).ledger.set_cap(site.budget)
    with connected(study) as sites:
        replies = sites.exchange(messages.serialised(messages.AskRoom(terms=sites.ingest())))
    return {site: room.runs for site, room in replies_of(messages.Room, replies).items()}
