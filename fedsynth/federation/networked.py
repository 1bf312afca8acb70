"""Sites on their own machines, reached through the hub."""

import secrets
import time
from contextlib import ExitStack
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Event

from nvflare.fuel.f3.cellnet.core_cell import CoreCell

from fedsynth.errors import Refusal
from fedsynth.federation.replies import replies_of
from fedsynth.network.cells import request, running_cell
from fedsynth.network.hub import RELAY_SECONDS
from fedsynth.network.kits import COORDINATOR, HUB, Kit
from fedsynth.network.tickets import READY, TICKET_BYTES, UNKNOWN
from fedsynth.progress import Watcher, watcher
from fedsynth.site import messages
from fedsynth.study.study import Study, Terms

RETRY_SECONDS = 0.1
QUIET_SECONDS = 4.0


class NetworkedSites:
    def __init__(self, study: Study) -> None:
        self._study, self._patience = study, study.wait_seconds
        self._kit = Kit.of_coordinator()
        self._kit.roster_of(study.remote_sites)
        self._exit = ExitStack()

    @cached_property
    def _cell(self) -> CoreCell:
        """Dials with the first message, since NVFlare never stops a cell that is still dialling."""
        return self._exit.enter_context(running_cell(f"{COORDINATOR}.{secrets.token_hex(8)}", self._kit))

    def ingest(self) -> Terms:
        """Each site reads its file in `check`, after it has found the study among those it approved."""
        return self._study.terms(list(self._study.columns))

    def check(self, run: str, terms: Terms) -> list[str]:
        begin = messages.Begin(run=run, terms=terms, sites=self._study.remote_sites)
        replies_of(messages.Done, self.exchange(messages.serialised(begin)))
        return []

    def approve(self, run: str, terms: Terms) -> None:
        """Holders approve a study at their sites, before any run."""

    def results(self, run: str) -> dict[str, Path]:
        return {}

    def exchange(self, message: bytes) -> dict[str, bytes]:
        sites, given_up = self._study.remote_sites, Event()
        # Unlike an executor, this pool lets Ctrl-C through while a request is still waiting.
        with ThreadPool(len(sites)) as pool:
            try:
                replies = pool.map(partial(self._ask, self._cell, message, watcher(), given_up), sites)
            except BaseException:
                self._patience = 0  # Tidying up must not wait all over again.
                given_up.set()
                raise
        if lost := [site for site, reply in zip(sites, replies, strict=True) if reply is None]:
            self._patience = 0
            raise Refusal(
                f"Site {', '.join(lost)} did not answer. Have it run `fedsynth site start` and check its link."
                if self._cell.is_cell_connected(HUB)
                else f"The hub did not answer, so neither did {', '.join(lost)}. Run `fedsynth network start`."
            )
        return {site: reply for site, reply in zip(sites, replies, strict=True) if reply is not None}

    def close(self) -> None:
        self._exit.close()

    def _ask(self, cell: CoreCell, message: bytes, watching: Watcher, given_up: Event, site: str) -> bytes | None:
        """Keep trying until the site has been silent for too long. A repeat costs a site nothing."""
        ticket, handed_in, heard, told = secrets.token_bytes(TICKET_BYTES), False, time.monotonic(), False
        while not given_up.is_set():
            # A lost request is soon repeated, and a large reply on a slow link gets longer with each try.
            seconds = min(QUIET_SECONDS + time.monotonic() - heard, RELAY_SECONDS)
            reply = request(cell, HUB, site, ticket if handed_in else ticket + message, seconds)
            if reply is not None:
                if reply.startswith(READY):
                    return reply.removeprefix(READY)
                handed_in, heard = reply != UNKNOWN, time.monotonic()
                continue
            silence = time.monotonic() - heard
            if silence >= self._patience:
                break
            if silence > QUIET_SECONDS and not told:
                watching.note(f"Waiting for site {site}, for up to {self._patience:g} seconds.")
                told = True
            given_up.wait(RETRY_SECONDS)
        return None
