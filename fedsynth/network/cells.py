"""NVFlare's messaging layer, CellNet, with mutual TLS.

Nothing of NVFlare's job system is started. So there is no way to ship code to a site, to run a
command there or to stream its logs.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partialmethod

from aiohttp import ClientSession
from nvflare.fuel.f3.cellnet.core_cell import CoreCell, Message
from nvflare.fuel.f3.cellnet.defs import (
    CellChannel,
    CellChannelTopic,
    Encoding,
    MessageHeaderKey,
    MessagePropKey,
    ReturnCode,
)
from nvflare.fuel.f3.cellnet.identity import get_cert_common_name_from_file
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.drivers.net_utils import MAX_FRAME_SIZE

from fedsynth.errors import Refusal
from fedsynth.network.kits import HUB, Kit

CHANNEL = "fedsynth"
SLOWEST_BYTES_A_SECOND = 50_000

# NVFlare lifts aiohttp's limit of 4 MB a message for the end that listens, but not for those that dial.
ClientSession.ws_connect = partialmethod(  # type: ignore[method-assign, assignment]
    ClientSession.ws_connect, max_msg_size=MAX_FRAME_SIZE
)


@contextmanager
def running_cell(
    name: str,
    kit: Kit,
    *,
    serve: Callable[[Message], Message] | None = None,
    on_peer: Callable[[str, bool], None] = lambda name, connected: None,
    host: str | None = None,
) -> Iterator[CoreCell]:
    """The hub listens; every other cell dials it, and dials again whenever the connection is lost."""
    logging.getLogger("nvflare").setLevel(logging.CRITICAL)
    role = "server" if name == HUB else "client"
    credentials = {
        "ca_cert": str(kit.folder / "rootCA.pem"),
        f"{role}_cert": str(kit.folder / f"{role}.crt"),
        f"{role}_key": str(kit.folder / f"{role}.key"),
        "connection_security": "mtls",
    }
    try:
        cell = CoreCell(name, f"https://{host or kit.network.host}:{kit.network.port}", True, credentials)
        certified = get_cert_common_name_from_file(credentials[f"{role}_cert"])
    except (OSError, ValueError) as error:
        raise Refusal(f"The kit in {kit.folder} is damaged. Ask for it again.") from error
    if certified != name.partition(".")[0]:
        raise Refusal(f"The kit in {kit.folder} is another site's, that of {certified}. Ask for your own.")
    cell.add_incoming_filter("*", "*", _drop_all_but_ours, name)
    cell.set_cell_connected_cb(lambda peer: on_peer(peer.get_fqcn(), True))
    cell.set_cell_disconnected_cb(lambda peer: on_peer(peer.get_fqcn(), False))
    if serve:
        cell.register_request_cb(CHANNEL, "*", serve)
    cell.start()
    try:
        yield cell
    finally:
        cell.stop()
        CoreCell.ALL_CELLS.pop(name, None)


def _drop_all_but_ours(message: Message, own_name: str) -> Message | None:
    """Take only plain bytes, from the certified peer itself, for this cell.

    CellNet would otherwise forward between sites, deserialise objects, and dial addresses that a
    message names.
    """
    header = message.get_header
    goodbye = (header(MessageHeaderKey.CHANNEL), header(MessageHeaderKey.TOPIC)) == (
        CellChannel.CELLNET,
        CellChannelTopic.Bye,
    )
    ours = (
        (header(MessageHeaderKey.CHANNEL) == CHANNEL or goodbye)
        and header(MessageHeaderKey.ORIGIN) == message.get_prop(MessagePropKey.ENDPOINT).name
        and header(MessageHeaderKey.DESTINATION) == own_name
        and header(MessageHeaderKey.PAYLOAD_ENCODING) in (None, Encoding.NONE, Encoding.BYTES)
        and not header(MessageHeaderKey.CONN_URL)
        and not header(MessageHeaderKey.ENCRYPTED)
    )
    return None if ours else make_reply(ReturnCode.INVALID_REQUEST)


def sender_of(message: Message) -> str:
    """The name on the certificate of the connection that the message came by."""
    return str(message.get_prop(MessagePropKey.COMMON_NAME))


def topic_of(message: Message) -> str:
    return str(message.get_header(MessageHeaderKey.TOPIC))


def content_of(message: Message) -> bytes:
    return bytes(message.payload or b"")


def reply_with(content: bytes | None) -> Message:
    return make_reply(ReturnCode.TARGET_UNREACHABLE) if content is None else make_reply(ReturnCode.OK, body=content)


def request(cell: CoreCell, target: str, topic: str, content: bytes, seconds: float) -> bytes | None:
    """The reply, or None if none came in time."""
    timeout = seconds + len(content) / SLOWEST_BYTES_A_SECOND
    reply = cell.send_request(CHANNEL, topic, target, Message(payload=content), timeout, optional=True)
    return content_of(reply) if reply.get_header(MessageHeaderKey.RETURN_CODE) == ReturnCode.OK else None
