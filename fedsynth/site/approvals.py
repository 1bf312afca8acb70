"""The studies that a networked site's holder has approved. The site answers for no other."""

import hashlib
import math
from pathlib import Path

from fedsynth.home import private_folder, write_private
from fedsynth.site.folder import SiteFolder
from fedsynth.study.record import Record
from fedsynth.study.study import Terms


class Approval(Record):
    terms: Terms
    roster: dict[str, bytes]

    def covers(self, asked: "Approval") -> bool:
        """A run may spend less, hold more out, choose the rows, and use any method that the site allows."""
        ours, theirs = self.terms, asked.terms
        free = {"method": True, "rows": True, "privacy": {"epsilon", "delta"}, "evaluation": {"holdout"}}
        return (
            asked.roster == self.roster
            and theirs.model_dump(exclude=free) == ours.model_dump(exclude=free)  # type: ignore[arg-type]
            and (theirs.privacy.epsilon or math.inf) <= (ours.privacy.epsilon or math.inf)
            and theirs.privacy.delta <= ours.privacy.delta
            and theirs.evaluation.holdout >= ours.evaluation.holdout
        )


class Approvals:
    """One for each study name, so approving a changed study withdraws the old one."""

    def __init__(self, site: SiteFolder) -> None:
        self._folder = private_folder(site.path / "approved")

    def _path(self, study: str) -> Path:
        return self._folder / f"{hashlib.sha256(study.encode()).hexdigest()[:32]}.json"

    def all(self) -> list[Approval]:
        return [Approval.model_validate_json(path.read_bytes()) for path in sorted(self._folder.glob("*.json"))]

    def add(self, approval: Approval) -> None:
        write_private(self._path(approval.terms.name), approval.model_dump_json().encode())

    def withdraw(self, study: str) -> None:
        self._path(study).unlink(missing_ok=True)
