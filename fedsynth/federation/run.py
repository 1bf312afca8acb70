"""One run, from its start or its resumption to its end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation
from fedsynth.federation.journal import Journal
from fedsynth.federation.replies import replies_of
from fedsynth.federation.run_folder import RunFolder, RunRecord
from fedsynth.federation.sites import Sites, connected
from fedsynth.site import messages
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.study import Terms

LAST_WAIT_SECONDS = 15


class Run:
    def __init__(self, folder: RunFolder, record: RunRecord, sites: Sites) -> None:
        self.folder, self.record, self.sites = folder, record, sites
        self.journal = Journal(folder.journal)

    def approve(self, terms: Terms) -> None:
        self.sites.approve(self.record.id, terms)
        self.record = self.record.model_copy(update={"approved": terms})
        self.folder.save(self.record)

    @cached_property
    def federation(self) -> Federation:
        assert self.record.approved, "the sites approve a run before it asks anything"
        return Federation(self.record.id, self.record.approved, self.sites, self.journal)

    def rng(self, purpose: str) -> np.random.Generator:
        """The same stream after a resumption as before it."""
        return np.random.default_rng([self.record.seed, *purpose.encode()])

    def end(self) -> None:
        """Sites delete their snapshots and free what the run did not spend."""
        replies_of(messages.Done, self.sites.exchange(messages.serialised(messages.End(run=self.record.id))))
        self.folder.delete()


@contextmanager
def open_run(sources: Sequence[Path], out: Path, overrides: Overrides, resume: bool = False) -> Iterator[Run]:
    """A run that fails before its first question leaves nothing behind. Any later failure can be resumed."""
    folder = RunFolder(out)
    with folder.locked():
        record = _resumed(folder, overrides) if resume else _begun(folder, sources, overrides)
        with connected(record.study) as sites:
            folder.save(record)
            run = Run(folder, record, sites)
            try:
                yield run
            except BaseException:
                if not len(run.journal):
                    # Sites that are up lose their snapshots, so a resumed run must take them again.
                    folder.save(run.record.model_copy(update={"approved": None}))
                    with suppress(Refusal):  # If a site is down, the run stays until it can be ended there.
                        run.end()
                raise
            run.end()


def _begun(folder: RunFolder, sources: Sequence[Path], overrides: Overrides) -> RunRecord:
    study = load_study(sources, overrides)
    if earlier := folder.record():
        if len(Journal(folder.journal)):
            raise Refusal(
                f"An interrupted run was writing to {folder.out}. Finish it with --resume, which spends nothing "
                "twice, or give it up with `fedsynth budget --abandon` and that folder."
            )
        _end(folder, earlier)
    folder.require_free_output()
    return RunRecord(study=study, out=folder.out)


def _resumed(folder: RunFolder, overrides: Overrides) -> RunRecord:
    record = folder.record()
    if record is None:
        raise Refusal(f"No interrupted run was writing to {folder.out}. Check --out, or leave --resume off.")
    if overrides.applied_to(record.study) != record.study:
        raise Refusal("A run is resumed with the options that it began with. Leave the others off.")
    return record


def abandon_run(out: Path) -> None:
    """Give up an interrupted run, even if a site is gone for good. What it spent stays spent."""
    folder = RunFolder(out)
    with folder.locked():
        record = folder.record()
        if record is None:
            raise Refusal(f"No interrupted run was writing to {folder.out}. `fedsynth budget` lists them.")
        impatient = record.study.model_copy(update={"wait_seconds": LAST_WAIT_SECONDS})
        try:
            _end(folder, record.model_copy(update={"study": impatient}))
        except Refusal as refusal:
            folder.delete()
            raise Refusal(
                f"The run is given up here, but not at every site. {refusal}\n"
                "`fedsynth site withdraw` there frees what it reserved."
            ) from None


def _end(folder: RunFolder, record: RunRecord) -> None:
    with connected(record.study) as sites:
        Run(folder, record, sites).end()
