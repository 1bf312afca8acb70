"""A site on its own machine, where the holder's acts are standing ones: a file, and approvals."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fedsynth.errors import CheckFailed, Refusal, quoted
from fedsynth.home import private_folder, write_private
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.masking import Roster
from fedsynth.site import messages
from fedsynth.site.approvals import Approval, Approvals
from fedsynth.site.holder import Holder
from fedsynth.site.scoring import PAGE, verdict_in
from fedsynth.site.site import Site
from fedsynth.site.site_file import SiteFile
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.names import respelled
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Study, Terms


class NetworkedSite(Site):
    """Reads its file anew for each run, so an edit needs no restart. `tell` speaks to the holder alone."""

    def __init__(self, path: Path, tell: Callable[[str], None]) -> None:
        self._path, self._tell = path, tell
        super().__init__(SiteFile.load(path).folder)
        self._file()

    def review(self, study: Study) -> tuple[Approval, list[str]]:
        """Run the local check on a study. Returns what there is to approve, and the check's notes."""
        file = SiteFile.load(self._path)
        if file.name not in study.remote_sites:
            raise Refusal(f"The study does not list {file.name} in `sites: [...]`.")
        approval = Approval(
            terms=study.terms(list(study.columns)), roster=file.open_kit().roster_of(study.remote_sites)
        )
        if objections := list(file.objections(approval.terms)):
            raise Refusal("\n".join(objections))
        return approval, self._checked(file, "approval", approval.terms)[1]

    def withdraw(self, study: str) -> None:
        """Also ends the study's open runs, which frees what they reserved."""
        Approvals(self._folder).withdraw(study)
        for run in self._folder.ledger.open_runs(study):
            self._end(run)

    def _reply_to(self, request: messages.AnyRequest) -> bytes:
        match request:
            case messages.Begin():
                if not Snapshot.is_in(self._folder.snapshot(request.run)):
                    self._begin(request)
                return messages.serialised(messages.Done())
            case messages.AskRoom():
                self._file()
            case messages.End() if self._folder.snapshot(request.run).exists():
                self._tell_how_it_ended(request.run)
        return super()._reply_to(request)

    def _begin(self, request: messages.Begin) -> None:
        run, terms = request.run, request.terms
        file = self._file()
        with self._for_the_holder("Its kit does not fit this run."):
            asked = Approval(terms=terms, roster=file.open_kit().roster_of(request.sites))
        if not any(approval.covers(asked) for approval in Approvals(self._folder).all()):
            raise Refusal("It has not approved these terms. Send it the study, for `fedsynth site approve`.")
        if objections := list(file.objections(terms)):
            raise Refusal(" ".join(objections))

        self._folder.ledger.reserve(run, terms.name, Allowance.of(terms))
        self._tell(f"Run {run} of {terms.name} has begun.")
        write_private(private_folder(self._folder.snapshot(run)) / "approval.json", asked.model_dump_json().encode())
        with self._for_the_holder("Its local check stopped the run."):
            holder, notes = self._checked(file, run, terms)
        for note in notes:
            self._tell(note)
        holder.approve(run, terms, (file.matching_secret or "").encode())

    def _checked(self, file: SiteFile, run: str, terms: Terms) -> tuple[Holder, list[str]]:
        holder = Holder(self._folder, file, terms)
        header, needed = holder.ingest(), [*terms.modelled, *filter(None, [terms.privacy.person])]
        if lacking := [name for name in needed if name not in respelled(header, needed)]:
            remedy = f"If it has another name, add `rename: {{NAME: {lacking[0]}}}` to {self._path.name}."
            remedy += f" If it was not collected, add `absent: [{lacking[0]}]`."
            raise CheckFailed([f"{file.source} has no column {quoted(lacking)}. {remedy}"])
        return holder, holder.check(run, terms)

    def _tell_how_it_ended(self, run: str) -> None:
        results = self._folder.results(run)
        if (results / PAGE).exists():
            self._tell(f"Run {run} has ended. Verdict at this site: {verdict_in(results).word}. See {results / PAGE}")
        else:
            self._tell(f"Run {run} has ended without a report at this site.")

    def _policy(self, run: str) -> tuple[Sharing, Roster]:
        path = self._folder.snapshot(run) / "approval.json"
        if not path.exists():
            raise Refusal("It has not approved this run, or the run has ended.")
        return self._file().share, Approval.model_validate_json(path.read_bytes()).roster

    def _file(self) -> SiteFile:
        with self._for_the_holder("Its own file cannot be read."):
            file = SiteFile.load(self._path)
        self._folder.ledger.set_cap(file.budget)
        return file

    @contextmanager
    def _for_the_holder(self, summary: str) -> Iterator[None]:
        """The details of a site's own files stay at the site."""
        try:
            yield
        except Refusal as refusal:
            self._tell(refusal.for_holder)
            raise Refusal(f"{summary} Its holder has the details.") from None
