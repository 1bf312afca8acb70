"""The one machine that listens. It passes the coordinator's messages to sites, and keeps nothing."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nvflare.fuel.f3.message import Message

from fedsynth.errors import Refusal
from fedsynth.network.cells import content_of, reply_with, request, running_cell, sender_of, topic_of
from fedsynth.network.kits import COORDINATOR, HUB, Kit, certified_name

RELAY_SECONDS = 300.0


@contextmanager
def running_hub(kit: Kit, listen: str | None, on_site: Callable[[str, bool], None]) -> Iterator[None]:
    sites = {certified_name(site): site for site in kit.network.roster}
    address = (listen or kit.network.host, kit.network.port)
    try:
        # NVFlare would retry for ever, and in silence.
        socket.create_server(address).close()
    except OSError as error:
        raise Refusal(
            f"Cannot listen on {address[0]}:{address[1]}: {error.strerror}. Stop what uses the port, or name one "
            "of this machine's addresses with --listen."
        ) from None

    def relay(message: Message) -> Message:
        site = certified_name(topic_of(message))
        if sender_of(message) != COORDINATOR or site not in sites:
            return reply_with(None)
        return reply_with(request(cell, site, "ask", content_of(message), RELAY_SECONDS))

    def on_peer(name: str, connected: bool) -> None:
        if name in sites:
            on_site(sites[name], connected)

    with running_cell(HUB, kit, serve=relay, on_peer=on_peer, host=address[0]) as cell:
        yield
