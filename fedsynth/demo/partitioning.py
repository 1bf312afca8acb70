"""One dataset, dealt out to simulated sites."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ruamel.yaml import YAML

from fedsynth.arrays import Integers, Pixels
from fedsynth.errors import Refusal, quoted
from fedsynth.federation.run_folder import RunFolder
from fedsynth.progress import watcher
from fedsynth.site.people import NOBODY, person_of_each_row, repeating_ids
from fedsynth.study.columns import MANY_ROWS
from fedsynth.study.images import LABEL, MOST_CLASSES, SUBFOLDER
from fedsynth.study.settings_file import validated
from fedsynth.study.study import Study, Terms
from fedsynth.tables.categories import in_one_spelling
from fedsynth.tables.cells import PLACEHOLDERS, Texts, cells_of, is_empty, merged, rewritten, text_counts
from fedsynth.tables.reading import is_images, read_images_of_any_size, read_table
from fedsynth.tables.targets.images import write_site_images
from fedsynth.tables.writing import write_table

MAY_BE_CLASSES = {"none", "unknown", "-"}


@dataclass(frozen=True)
class Dealing:
    """With `beta`, each label's shares of the sites are drawn from Dirichlet(beta), as in Hsu et al. (2019)."""

    sites: int
    beta: float | None
    rng: np.random.Generator

    def site_of_each(self, labels: Integers) -> Integers:
        if len(labels) < self.sites:
            raise Refusal(f"{len(labels):,} people are too few for {self.sites} sites. Lower --sites.")
        sites = self.rng.permutation(len(labels)) % self.sites
        if self.beta:
            # The first of each site stays, since a site needs a row.
            moving = np.ones(len(labels), bool)
            moving[np.unique(sites, return_index=True)[1]] = False
            for label in np.unique(labels):
                members = moving & (labels == label)
                sites[members] = self.rng.choice(
                    self.sites, members.sum(), p=self.rng.dirichlet([self.beta] * self.sites)
                )
        return np.asarray(sites)


def write_partition(
    data: Path, out: Path, dealing: Dealing, label: str | None, person: str | None
) -> tuple[Path, list[int]]:
    """Returns the study, and each site's size."""
    RunFolder(out).require_free_output()
    source = read_images_of_any_size(data, person) if is_images(data) else None
    table, label, pixels = (source.table, LABEL, source.pixels) if source else (read_table(data), label, None)
    if lacking := [name for name in (label, person) if name and name not in table.column_names]:
        raise Refusal(f"{data.name} has no column {quoted(lacking)}. Use one of {quoted(table.column_names, 30)}.")
    if dealing.beta and not label:
        raise Refusal("--beta skews the labels. Name their column with --label.")
    # A guess only keeps rows together. Whether it is the unit of privacy, the local check asks.
    guesses = [SUBFOLDER] if source and SUBFOLDER in table.column_names else repeating_ids(table, Terms())
    if together := person or next(iter(guesses), None):
        watcher().note(f'Rows that share their "{together}" go to the same site.')

    if label:
        table = table.set_column(table.column_names.index(label), label, rewritten(cells_of(table, label), _blanked))
    sites = _site_of_each_row(table, dealing, label, together)

    name = re.sub(r"[^\w-]", "_", data.resolve().name.partition(".")[0])[:40] or "data"
    files = {f"{name}-{site + 1}": f"{name}-{site + 1}.{'npz' if source else 'csv'}" for site in range(dealing.sites)}
    study: dict[str, Any] = {"name": name, "simulated": True, **_declared(table, label, pixels)}
    study |= {"privacy": {"person": person}} if person else {}
    study["sites"] = {site: {"data": file, "budget": {"epsilon": "off"}} for site, file in files.items()}
    validated(Study, study, data.name)

    out.mkdir(parents=True, exist_ok=True)
    for site, file in enumerate(files.values()):
        rows = table.filter(sites == site)
        if pixels is not None:
            write_site_images(rows, pixels[sites == site], out / file)
        else:
            write_table([rows], out / file)
    writer = YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(study, out / "study.yaml")
    return out / "study.yaml", np.bincount(sites).tolist()


def _blanked(labels: Texts) -> Texts:
    """A mark such as NA is no class."""
    marks = pa.array(set(PLACEHOLDERS) - MAY_BE_CLASSES)
    return pc.if_else(pc.is_in(pc.utf8_lower(labels), marks), "", labels)


def _site_of_each_row(table: pa.Table, dealing: Dealing, label: str | None, person: str | None) -> Integers:
    people = person_of_each_row(table, person)
    # Rows without an id are not one person's.
    people = np.where(people == NOBODY, -1 - np.arange(len(people)), people)
    _, firsts, people = np.unique(people, return_index=True, return_inverse=True)
    labels = merged(cells_of(table, label)).indices.to_numpy() if label else np.zeros(len(people), int)
    return np.asarray(dealing.site_of_each(labels[firsts])[people])


def _declared(table: pa.Table, label: str | None, pixels: Pixels | None) -> dict[str, Any]:
    """Like a draft, it names only the labels that many rows share."""
    if not label:
        return {}
    texts, counts = text_counts(cells_of(table, label))
    common = sorted(in_one_spelling(texts.filter((counts >= MANY_ROWS) & ~is_empty(texts)).to_pylist()), key=len)
    if not 0 < len(common) <= MOST_CLASSES:
        raise Refusal(f'"{label}" has {len(common)} labels that {MANY_ROWS} rows share. It needs 1 to {MOST_CLASSES}.')
    if pixels is not None:
        return {"images": {"size": list(pixels.shape[1:3]), "channels": pixels.shape[3], "labels": common}}
    return {"columns": {label: {"type": "category", "values": common}}, "evaluation": {"target": label}}
