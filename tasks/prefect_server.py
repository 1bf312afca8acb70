"""Prefect's server as a child process: on loopback, for as long as its parent lives.

Given a port, where 0 means any, it is a standing server with the scheduler and the UI.
"""

import os
import socket
import sys
import threading

from filelock import FileLock

from fedsynth.home import home

# Prefect's UI bundles analytics, so the browser is told to reach nothing else.
ONLY_THIS_SERVER = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def main() -> None:
    # The parent learns the port before the slow imports, and its requests wait in the socket's queue.
    standing = len(sys.argv) > 1
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if standing else 0))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    import uvicorn
    from prefect.server.api.server import create_app

    # Two servers that create or upgrade the database at once would both fail.
    starting = FileLock(home() / "prefect.lock")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with starting:
                await super().startup(sockets)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # Returns when the parent closes the pipe, or is killed.
        server.should_exit = True

    app = create_app(ephemeral=not standing, final=True)
    headers = [("Content-Security-Policy", ONLY_THIS_SERVER)]
    server = Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=1, headers=headers))
    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])
    os._exit(0)  # Everything is committed, and tearing the interpreter down takes another second.


if __name__ == "__main__":
    main()
