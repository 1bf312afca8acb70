"""The check before a library's server is started, whose own failure would be silent or obscure."""

import socket

from fedsynth.errors import Refusal


def require_free_port(host: str, port: int, remedy: str, ipv6: bool = False) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET).close()
    except OSError as error:
        raise Refusal(f"Cannot listen on {host}:{port}: {error.strerror}. {remedy}") from None
