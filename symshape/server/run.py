"""Run the service: listen, start the workers, serve, and finish what was accepted."""

import os
import signal
import socket
import sys
from ipaddress import ip_address
from types import FrameType

import uvicorn

from ..errors import InvalidError, SymshapeError
from ..workers.pool import Pool
from ..workers.worker import Setup
from .answering import LANES
from .app import create_app
from .metrics import Metrics
from .settings import TOKEN_VARIABLE, Settings

_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, so that it closes first


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Ctrl-C ends the process as it ends any command, and the workers end with it."""
        if sig == signal.SIGINT:
            signal.signal(sig, signal.SIG_DFL)
            signal.raise_signal(sig)
            os._exit(128 + sig)  # The first process of a container cannot die of its own signal.
        self.should_exit = True


def listen(host: str, port: int, *, beyond_loopback: bool) -> socket.socket:
    """The address that is checked is the one that is bound: a name is resolved only once."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not beyond_loopback and not ip_address(address[0]).is_loopback:
            raise InvalidError(
                f"{host} can be reached from other machines, and no token is set. "
                f"Set {TOKEN_VARIABLE}, or pass --allow-anonymous."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InvalidError(f"cannot listen on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def serve(listener: socket.socket, settings: Settings, setup: Setup | None = None) -> None:
    """Serve until SIGTERM, and then answer what was accepted. SIGINT drops that."""
    if sys.platform == "linux":  # or a client that never reads would hold up the exit for ever
        patience_ms = int(settings.patience_seconds * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, patience_ms)
    setup = setup or Setup(memory_mb=settings.memory_mb, preload=True)
    metrics = Metrics()
    with listener, Pool(settings.workers, setup, LANES, metrics.lost) as pool:
        config = uvicorn.Config(
            create_app(pool, settings, metrics),
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        server = _Server(config)
        for stop in (signal.SIGTERM, signal.SIGINT):  # uvicorn hears them only while it runs
            signal.signal(stop, server.handle_exit)
        pool.wait_for_start()
        if server.should_exit:
            return
        if not pool.ready:
            raise SymshapeError("no worker could be started")
        print(f"symshape: serving on {_url(listener)}", file=sys.stderr, flush=True)
        server.run([listener])


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
