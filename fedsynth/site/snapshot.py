"""The rows and terms that one run works on, fixed when the holder approves it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags, Pixels
from fedsynth.errors import Refusal
from fedsynth.home import private_folder, write_private
from fedsynth.privacy.ledger import Part
from fedsynth.queries.query import Match, Rows
from fedsynth.site.people import NOBODY, held_out, person_of_each_row, within_cap
from fedsynth.site.pseudonyms import batch_seed, pseudonyms
from fedsynth.study.study import Terms
from fedsynth.tables.cells import cells_of, of_rows
from fedsynth.tables.gaps import gap_columns
from fedsynth.tables.pixels import labels_of, with_pixels
from fedsynth.tables.streams import from_bytes


@dataclass(frozen=True)
class Snapshot:
    terms: Terms
    parts: dict[Part, Rows]
    marked: dict[Part, Flags]  # one row of each person

    @staticmethod
    def take(table: pa.Table, pixels: Pixels | None, terms: Terms, folder: Path, secret: bytes) -> None:
        """Ids and dropped columns are left behind, so no query can reach them. `secret` is for vertical studies."""
        names = None
        if terms.vertical and terms.privacy.person:
            names = pseudonyms(table, terms.privacy.person, secret, run=folder.name)
            table, names = table.take(np.argsort(names)), np.sort(names)
        people = person_of_each_row(table, terms.privacy.person)
        if terms.images:
            people = np.where(labels_of(table, terms.images) < len(terms.images.labels), people, NOBODY)
        kept = within_cap(people, terms.privacy.max_rows_per_person)
        out = held_out(people, terms.evaluation.holdout)
        private_folder(folder)
        columns = {name: cells_of(table, name) for name in terms.modelled} | gap_columns(table, terms)
        for part, rows in (("training", kept & ~out), ("holdout", kept & out)):
            chosen = pa.table({name: of_rows(cells, rows) for name, cells in columns.items()})
            _write(chosen if pixels is None else with_pixels(chosen, pixels[rows]), folder / f"{part}.arrow")
            write_private(folder / f"{part}.marks", within_cap(people[rows], 1).tobytes())
        if names is not None:
            write_private(
                folder / "match", np.append(batch_seed(secret, run=folder.name), names[kept & ~out]).tobytes()
            )
        write_private(folder / "terms.json", terms.model_dump_json().encode())

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "terms.json").exists()

    @classmethod
    def open(cls, folder: Path, site: str) -> "Snapshot":
        if not cls.is_in(folder):
            raise Refusal("It has not approved this run, or the run has ended.")
        matches: dict[Part, Match] = {}
        if (folder / "match").exists():
            words = np.fromfile(folder / "match", "<u8")
            matches["training"] = Match(site, words[1:], int(words[0]))
        return cls(
            Terms.model_validate_json((folder / "terms.json").read_bytes()),
            {
                part: Rows(from_bytes((folder / f"{part}.arrow").read_bytes()), matches.get(part))
                for part in get_args(Part)
            },
            {part: np.fromfile(folder / f"{part}.marks", bool) for part in get_args(Part)},
        )


def _write(table: pa.Table, path: Path) -> None:
    """Straight to the file, without a copy in memory. The terms come last, and mark the snapshot as whole."""
    path.touch(mode=0o600)
    with path.open("wb") as file:
        with pa.ipc.new_stream(file, table.schema) as stream:
            stream.write_table(table)
        file.flush()
        os.fsync(file.fileno())
