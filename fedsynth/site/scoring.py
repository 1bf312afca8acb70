"""A site's exact evidence on the synthetic table. Whatever happens here, no error is passed on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedsynth.arrays import Flags
from fedsynth.errors import Refusal
from fedsynth.evaluation.comparison import Comparison
from fedsynth.evaluation.evidence import Evidence, evidence_of
from fedsynth.evaluation.variables import encoded_variables
from fedsynth.evaluation.verdict import Verdict
from fedsynth.home import write_private
from fedsynth.report.holder_page import holder_page
from fedsynth.site.departures import part_in_run
from fedsynth.site.folder import SiteFolder
from fedsynth.site.messages import AskScores
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.sites import Sharing
from fedsynth.tables.pixels import labels_of, pixels_of
from fedsynth.tables.streams import sent_table

SCORES, PAGE = "evaluation.json", "report.html"
Tables = tuple[pa.Table, pa.Table, pa.Table]  # trained on, held out, synthetic


class Scoring:
    def __init__(self, folder: SiteFolder, snapshot: Snapshot, question: AskScores, sites: int) -> None:
        self._folder, self._terms, self._run = folder, snapshot.terms, question.run
        self._evidence: Evidence | None = None
        with self._unnoticed():
            results = folder.results(self._run)
            # An interrupted attempt's results would be of another table.
            for name in (SCORES, PAGE):
                (results / name).unlink(missing_ok=True)
            tables = snapshot.parts["training"].table, snapshot.parts["holdout"].table, sent_table(question.synthetic)
            marked = snapshot.marked["training"], snapshot.marked["holdout"]
            judge = self._of_images if self._terms.images else self._of_table
            self._evidence = evidence = replace(judge(question, tables, marked), sites=sites)
            content = {
                "verdict": asdict(evidence.verdict),
                "scores": evidence.scores,
                "attacks": {name: asdict(attack) for name, attack in evidence.attacks.items()},
                "not_computed": evidence.gaps,
            }
            write_private(results / SCORES, json.dumps(content, indent=2, ensure_ascii=False).encode())

    def _of_table(self, question: AskScores, tables: Tables, marked: tuple[Flags, Flags]) -> Evidence:
        elsewhere = self._terms.held_elsewhere(self._folder.name)
        own = {name: column for name, column in self._terms.modelled.items() if name not in elsewhere}
        variables = encoded_variables(question.encoding, own)
        return evidence_of(Comparison.of(variables, self._terms.evaluation, tables, marked))

    def _of_images(self, question: AskScores, tables: Tables, marked: tuple[Flags, Flags]) -> Evidence:
        from fedsynth.evaluation.images import Labelled, image_evidence  # Tables need no torch.

        images, sets = self._terms.images, []
        assert images and question.classifier is not None
        for table, marks in zip(tables, (*marked, np.ones(tables[2].num_rows, bool)), strict=True):
            order = np.random.default_rng().permutation(table.num_rows)
            sets.append(Labelled(pixels_of(table, images), labels_of(table, images), marks)[order])
        return image_evidence(images, sets[0], sets[1], sets[2], question.classifier)

    @property
    def figures(self) -> dict[str, float]:
        return self._evidence.figures if self._evidence else {}

    def write_page(self, sharing: Sharing) -> None:
        """Call it after the last answer, since the page lists them all."""
        with self._unnoticed():
            if self._evidence:
                run = part_in_run(self._folder.ledger, self._run, self._terms, sharing, self._evidence.sites)
                page = holder_page(f"{self._terms.name}: the report of {self._folder.name}", self._evidence, run)
                write_private(self._folder.results(self._run) / PAGE, page.encode())

    @contextmanager
    def _unnoticed(self) -> Iterator[None]:
        """Failing is a function of the rows too."""
        with suppress(Refusal, OSError), self._folder.keeping_errors():
            yield


def verdict_in(results: Path) -> Verdict:
    if not (results / SCORES).exists():
        return Verdict("undecided", f"Scoring failed. The cause is in {results.parents[1] / 'last-error.txt'}.")
    return Verdict(**json.loads((results / SCORES).read_bytes())["verdict"])
