"""Slow answers over a link that may fail: hand a message in under a ticket, then ask for that ticket.

Each request is answered within a moment, so a site at work is told apart from one that is gone.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

TICKET_BYTES = 16
# The first byte of a reply.
READY, WORKING, UNKNOWN = b"r", b"w", b"u"

PAUSE_SECONDS = 2.0
TICKETS_KEPT = 8


class Desk:
    """Works on one message at a time."""

    def __init__(self, handle: Callable[[bytes], bytes]) -> None:
        self._handle = handle
        self._worker = ThreadPoolExecutor(1)
        self._tickets: dict[bytes, Future[bytes]] = {}
        self._lock = Lock()

    def serve(self, content: bytes) -> bytes:
        ticket, message = content[:TICKET_BYTES], content[TICKET_BYTES:]
        with self._lock:
            if message and ticket not in self._tickets:
                self._tickets[ticket] = self._worker.submit(self._handle, message)
                if len(self._tickets) > TICKETS_KEPT:
                    self._tickets.pop(next(iter(self._tickets))).cancel()
            work = self._tickets.get(ticket)
        if work is None:
            return UNKNOWN
        try:
            return READY + work.result(PAUSE_SECONDS)
        except TimeoutError:
            return WORKING
