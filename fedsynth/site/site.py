"""A site as the coordinator meets it: bytes in, bytes out."""

from abc import ABC, abstractmethod

from pydantic import ValidationError

from fedsynth.errors import Refusal, printable
from fedsynth.privacy.accounting import Allowance
from fedsynth.privacy.masking import Roster
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.participation import Participation
from fedsynth.site.snapshot import Snapshot
from fedsynth.study.sites import Sharing


class Site(ABC):
    def __init__(self, folder: SiteFolder) -> None:
        self._folder = folder
        self._runs: dict[str, Participation] = {}

    @abstractmethod
    def _policy(self, run: str) -> tuple[Sharing, Roster]:
        """The sharing levels and the roster are the site's own; no message can change them."""

    def handle(self, message: bytes) -> bytes:
        try:
            with self._folder.keeping_errors():
                return self._reply_to(_parsed(message))
        except Refusal as refusal:
            return messages.serialised(messages.Refused(reason=str(refusal), cause=type(refusal).__name__))

    def _reply_to(self, request: messages.AnyRequest) -> bytes:
        match request:
            case messages.Reserve():
                return messages.serialised(self._in(request.run).reserve(request))
            case messages.ShareKeys():
                return messages.serialised(self._in(request.run).take_keys(request))
            case messages.AskCumulative():
                return messages.serialised(messages.Cumulative(spent=self._folder.ledger.balance().spent))
            case messages.AskRoom():
                runs = self._folder.ledger.runs_allowed(Allowance.of(request.terms))
                return messages.serialised(messages.Room(runs=runs))
            case messages.End():
                self._end(request.run)
                return messages.serialised(messages.Done())
            case messages.Begin():
                raise Refusal("Its holder begins a run in person.")
        return self._in(request.run).answer(request)

    def _end(self, run: str) -> None:
        # The snapshot goes first: on a full disk, that makes room for the ledger.
        self._runs.pop(run, None)
        self._folder.delete_snapshot(run)
        self._folder.ledger.close(run)

    def _in(self, run: str) -> Participation:
        # The holder may have ended the run from another process.
        if not Snapshot.is_in(self._folder.snapshot(run)):
            self._runs.pop(run, None)
        if run not in self._runs:
            self._runs[run] = Participation(run, self._folder, *self._policy(run))
        return self._runs[run]


class EmbeddedSite(Site):
    def __init__(self, folder: SiteFolder, share: Sharing, roster: Roster) -> None:
        super().__init__(folder)
        self._share, self._roster = share, roster

    def _policy(self, run: str) -> tuple[Sharing, Roster]:
        return self._share, self._roster


def _parsed(message: bytes) -> messages.AnyRequest:
    try:
        return messages.REQUESTS.validate_json(message)
    except ValidationError as error:
        problem = error.errors()[0]
        where = printable(".".join(map(str, problem["loc"])))
        raise Refusal(f"The request is malformed at `{where}`: {printable(problem['msg'])}.") from None
