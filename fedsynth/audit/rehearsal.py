"""The questions that a study's method asks, found by running it."""

from contextlib import suppress

import numpy as np

from fedsynth.audit.world import World
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.federation import Transport
from fedsynth.methods.method import Context, Method
from fedsynth.privacy.accounting import Allowance
from fedsynth.site import messages

NEARLY_ALL = 0.9999


class _HeardEnough(Exception):
    """The method has no new question left, so its fitting need not be waited for."""


class _Listener:
    def __init__(self, sites: Transport, rho: float) -> None:
        self._sites, self._rho_left = sites, NEARLY_ALL * rho
        self.sums: list[messages.AskSum] = []
        self.round: messages.AskRound | None = None

    def exchange(self, message: bytes) -> dict[str, bytes]:
        request = messages.REQUESTS.validate_json(message)
        if isinstance(request, messages.AskSum):
            self.sums.append(request)
        if isinstance(request, messages.AskRound):
            self.round = request
        self._rho_left -= getattr(request, "rho", 0)
        if self.round or self._rho_left <= 0:
            raise _HeardEnough
        return self._sites.exchange(message)


def questions_of(method: Method, world: World) -> tuple[list[messages.AskSum], messages.AskRound | None]:
    """The sums of discovery and training, and the first round of local training if there is one."""
    listener = _Listener(world.sites, Allowance.of(world.terms).rho)
    with world.run(listener) as federation, suppress(_HeardEnough):
        encoding = discover_schema(federation).encoding
        method.train(federation, encoding, Context(np.random.default_rng(), lambda name, value: None))
    return listener.sums, listener.round
