"""The one machine that listens. It passes the coordinator's messages to sites, and keeps nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nvflare.fuel.f3.message import Message

from fedsynth.network.cells import content_of, reply_with, request, running_cell, sender_of, topic_of
from fedsynth.network.kits import COORDINATOR, HUB, Kit, certified_name
from fedsynth.ports import require_free_port

RELAY_SECONDS = 300.0


@contextmanager
def running_hub(kit: Kit, listen: str | None, on_site: Callable[[str, bool], None]) -> Iterator[None]:
    sites = {certified_name(site): site for site in kit.network.roster}
    host = listen or kit.network.host
    # NVFlare would retry for ever, and in silence.
    require_free_port(
        host, kit.network.port, "Stop what uses the port, or name one of this machine's addresses with --listen."
    )

    def relay(message: Message) -> Message:
        site = certified_name(topic_of(message))
        if sender_of(message) != COORDINATOR or site not in sites:
            return reply_with(None)
        return reply_with(request(cell, site, "ask", content_of(message), RELAY_SECONDS))

    def on_peer(name: str, connected: bool) -> None:
        if name in sites:
            on_site(sites[name], connected)

    with running_cell(HUB, kit, serve=relay, on_peer=on_peer, host=host) as cell:
        yield
