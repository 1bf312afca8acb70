"""A site's exact evidence on the synthetic table. Whatever happens here, no error is passed on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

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
from fedsynth.tables.sent import sent_table

SCORES, PAGE = "evaluation.json", "report.html"


class Scoring:
    def __init__(self, folder: SiteFolder, snapshot: Snapshot, question: AskScores) -> None:
        self._folder, self._terms, self._run = folder, snapshot.terms, question.run
        self._evidence: Evidence | None = None
        with self._unnoticed():
            results = folder.results(self._run)
            # An interrupted attempt's results would be of another table.
            for name in (SCORES, PAGE):
                (results / name).unlink(missing_ok=True)
            synthetic = sent_table(question.synthetic)
            elsewhere = self._terms.held_elsewhere(folder.name)
            own = {name: column for name, column in self._terms.modelled.items() if name not in elsewhere}
            variables = encoded_variables(question.encoding, own)
            tables = snapshot.parts["training"].table, snapshot.parts["holdout"].table, synthetic
            marked = snapshot.marked["training"], snapshot.marked["holdout"]
            self._evidence = evidence = evidence_of(Comparison.of(variables, self._terms.evaluation, tables, marked))
            content = {
                "verdict": asdict(evidence.verdict),
                "scores": evidence.scores,
                "attacks": {name: asdict(attack) for name, attack in evidence.attacks.items()},
                "not_computed": evidence.gaps,
            }
            write_private(results / SCORES, json.dumps(content, indent=2, ensure_ascii=False).encode())

    @property
    def figures(self) -> dict[str, float]:
        return self._evidence.figures if self._evidence else {}

    def write_page(self, sharing: Sharing, sites: int) -> None:
        """Call it after the last answer, since the page lists them all."""
        with self._unnoticed():
            if self._evidence:
                run = part_in_run(self._folder.ledger, self._run, self._terms, sharing, sites)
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
