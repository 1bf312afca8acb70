"""Throwaway sites. They run the real site code, but have files, keys and ledgers of their own."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fedsynth.arrays import Words
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.federation.federation import Federation, Transport
from fedsynth.federation.journal import Journal
from fedsynth.federation.replies import replies_of
from fedsynth.home import private_folder
from fedsynth.queries.query import Rows
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.participation import NoisyShare
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.sites import SiteSettings
from fedsynth.study.study import Study
from fedsynth.tables.pixels import PIXELS
from fedsynth.tables.targets.images import write_site_images


class World:
    """One site for each table. Each shares all that the guarantee covers."""

    def __init__(self, folder: Path, study: Study, tables: Sequence[pd.DataFrame]) -> None:
        files = {f"site{k}": _written(table, private_folder(folder) / str(k)) for k, table in enumerate(tables)}
        settings = {
            name: SiteSettings(data=path, separator=",", decimal=".", dates="ymd", header_row=1, encoding="utf-8")
            for name, path in files.items()
        }
        self.sites = EmbeddedSites(study.model_copy(update={"sites": settings, "remote_sites": ()}), within=folder)
        self.terms, self.names = self.sites.ingest(), list(files)
        self._folders = {name: SiteFolder(name, within=folder) for name in files}
        self._journal = Journal(folder / "journal.db")

    @contextmanager
    def run(self, transport: Transport | None = None) -> Iterator[Federation]:
        """A fresh run: approved, reserved and with its keys agreed."""
        run = secrets.token_hex(16)
        self.sites.approve(run, self.terms)
        yield Federation(run, self.terms, transport or self.sites, self._journal)
        replies_of(messages.Done, self.sites.exchange(messages.serialised(messages.End(run=run))))

    def rows(self, run: str) -> Rows:
        """The first site's, as a query sees them."""
        first = self._folders[self.names[0]]
        return Snapshot.open(first.snapshot(run), first.name).parts["training"]

    def noisy_shares(self, run: str, site: str) -> list[Words]:
        """What a colluding site hands over: its share of each sum so far, without the masks."""
        entries = self._folders[site].ledger.entries(run)
        return [NoisyShare.model_validate_json(entry.reply).words for entry in entries]


def _written(table: pd.DataFrame, stem: Path) -> Path:
    if PIXELS not in table:
        table.to_csv(path := stem.with_suffix(".csv"), index=False)
        return path
    columns = pa.table(table.drop(columns=PIXELS).to_dict("list"))
    write_site_images(columns, np.stack(table[PIXELS]), path := stem.with_suffix(".npz"))
    return path
