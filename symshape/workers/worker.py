"""Run one worker process, which can be killed at any moment.

Each has a socket to itself. Workers that shared a channel would share its locks, and one that was
killed at a bad moment would stall all the others.
"""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from multiprocessing import get_context, parent_process, resource_tracker
from multiprocessing.connection import wait
from socket import socket, socketpair
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple

from symshape_solver import import_z3

from .lines import Line, Reply, reply_to_some

_START_SECONDS = 60.0
_POLL_SECONDS = 0.25
_SPAWN = get_context("spawn")  # Other threads rule out fork.


class Setup(NamedTuple):
    """`preload` imports every operation at the start, so that no query's deadline pays for it."""

    work: Callable[[Sequence[Line], bool], list[Reply]] = reply_to_some
    memory_mb: int | None = None
    preload: bool = False


class Loss(StrEnum):
    """A process is given up for one of these reasons."""

    OVERRAN = "overran"
    DIED = "died"
    MEMORY = "memory"
    ABANDONED = "abandoned"


class Worker:
    """Only one thread may use a worker. It tells `lost` of each process that it must replace."""

    def __init__(self, setup: Setup, lost: Callable[[Loss], None]) -> None:
        self._setup, self._lost = setup, lost
        self._cleanup = ExitStack()
        self.ready = False

    def start(self, abandoned: Callable[[], bool]) -> None:
        """Start a process unless one is running. Afterwards, `ready` says whether one is."""
        if self.ready and self._process.is_alive():
            return
        if self.ready:
            self._lose(Loss.DIED)
        self.stop()
        try:
            self._spawn()
        except OSError:
            self._lose(Loss.DIED)
        else:
            self.ready = self._exchange(self._setup, _START_SECONDS, abandoned) == []

    def ask(
        self, lines: Sequence[Line], hurried: bool, seconds: float, abandoned: Callable[[], bool]
    ) -> list[Reply] | Loss:
        return self._exchange((lines, hurried), seconds, abandoned) if self.ready else Loss.DIED

    def stop(self) -> None:
        self.ready = False
        self._cleanup.close()

    def _spawn(self) -> None:
        self._socket, theirs = map(self._cleanup.enter_context, socketpair())
        self._process = _SPAWN.Process(target=_serve, args=(theirs,), daemon=True)
        with _deaf_to_ctrl_c():
            self._process.start()
        theirs.close()  # Now the socket closes when the process ends.
        self._cleanup.callback(self._process.join)
        self._cleanup.callback(self._process.kill)

    def _exchange(
        self, message: object, seconds: float, abandoned: Callable[[], bool]
    ) -> list[Reply] | Loss:
        deadline = monotonic() + seconds
        self._socket.settimeout(seconds)  # A process may also stall in the middle of a message.
        try:
            _send(self._socket, message)
            while not wait([self._socket], _POLL_SECONDS):
                if abandoned():
                    return self._lose(Loss.ABANDONED)
                if monotonic() > deadline:
                    return self._lose(Loss.OVERRAN)
            replies, is_short_of_memory = _receive(self._socket)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            return self._lose(Loss.OVERRAN if isinstance(error, TimeoutError) else Loss.DIED)
        if is_short_of_memory:
            self._lose(Loss.MEMORY)
        return Loss.MEMORY if replies is None else list(replies)

    def _lose(self, loss: Loss) -> Loss:
        self.ready = False
        self._lost(loss)
        return loss


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process inherits the mask, and so prints no traceback if Ctrl-C comes as it starts."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting this would clear the mask.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _send(connection: socket, message: object) -> None:
    connection.sendall(pickle.dumps(message))


def _receive(connection: socket) -> Any:
    with connection.makefile("rb") as stream:
        return pickle.load(stream)


def _serve(connection: socket) -> None:
    """This is the process. It answers each message with replies, and whether memory is short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pool decides what Ctrl-C drops.
    Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The pool has gone.
        setup: Setup = _receive(connection)
        _warm_up(setup.preload)
        is_short_of_memory = _cap_memory(setup.memory_mb)
        try:
            _send(connection, ([], False))
            while True:
                _send(connection, (setup.work(*_receive(connection)), is_short_of_memory()))
        except MemoryError:
            _send(connection, (None, True))


def _end_with_parent() -> None:
    """A parent that is killed cannot end its workers, and a query may have an hour left."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _warm_up(preload: bool) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads count against the memory cap.
    from ..queries.answer import adapter, answer
    from ..queries.schema import OPERATIONS

    if preload:
        import_z3()
        for op in OPERATIONS:
            adapter(op)
    answer({"op": "prove", "claim": "True"})
    gc.freeze()  # The imported modules are not worth the collector's time.


def _cap_memory(cap_mb: int | None) -> Callable[[], bool]:
    """Return a test for being half way to the cap, from where the next query might run out."""
    if not cap_mb or sys.platform != "linux":
        return lambda: False
    from resource import RLIMIT_DATA, RUSAGE_SELF, getrlimit, getrusage, setrlimit

    with suppress(ValueError):  # It is capped lower already.
        setrlimit(RLIMIT_DATA, (cap_mb << 20, getrlimit(RLIMIT_DATA)[1]))
    start_kb = getrusage(RUSAGE_SELF).ru_maxrss
    half_way_kb = max(start_kb, (start_kb + (cap_mb << 10)) // 2)
    return lambda: getrusage(RUSAGE_SELF).ru_maxrss > half_way_kb
