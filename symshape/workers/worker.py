"""One worker process, which can be killed at any moment.

Each has a Pebble pool to itself. The workers of one pool share a channel and its locks, so one that
is killed at a bad moment would stall all the others.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from enum import StrEnum
from functools import cache
from importlib import import_module
from multiprocessing import get_context
from pkgutil import iter_modules
from time import monotonic
from typing import Any, NamedTuple

from pebble import ProcessPool

from symshape_solver import import_z3

from .lines import Line, Reply, reply_to_some

_START_SECONDS = 60.0
_POLL_SECONDS = 0.25


class Setup(NamedTuple):
    """`preload` imports every operation at the start, so that no query's deadline pays for it."""

    work: Callable[[Sequence[Line], bool], list[Reply]] = reply_to_some
    memory_mb: int | None = None
    preload: bool = False


class Loss(StrEnum):
    """Why a process was given up."""

    OVERRAN = "overran"
    DIED = "died"
    MEMORY = "memory"
    ABANDONED = "abandoned"


class Worker:
    """For the use of one thread. `lost` is told of each process that has to be replaced."""

    def __init__(self, setup: Setup, lost: Callable[[Loss], None]) -> None:
        self._setup, self._lost = setup, lost
        self._process: ProcessPool | None = None
        self.ready = False

    def start(self, abandoned: Callable[[], bool]) -> None:
        """Unless its process is running. Afterwards, `ready` says whether one is."""
        if self.ready and self._process and self._process.active:
            return
        if self.ready:
            self._lose(Loss.DIED)
        self.stop()
        self._process = ProcessPool(1, context=get_context("spawn"))  # other threads rule out fork
        self.ready = self._call(_prepare, [self._setup], _START_SECONDS, abandoned) is None

    def ask(
        self, lines: Sequence[Line], hurried: bool, seconds: float, abandoned: Callable[[], bool]
    ) -> list[Reply] | Loss:
        if not self.ready:
            return Loss.DIED
        result = self._call(_work, [self._setup, lines, hurried], seconds, abandoned)
        if isinstance(result, Loss):
            return result
        replies: list[Reply] = result.replies
        if result.swollen:
            self._lose(Loss.MEMORY)
        return replies

    def stop(self) -> None:
        process, self._process, self.ready = self._process, None, False
        if process:
            process.stop()  # type: ignore[no-untyped-call]
            with suppress(RuntimeError):  # another thread reaped it first
                process.join()

    def _call(
        self,
        function: Callable[..., Any],
        arguments: list[Any],
        seconds: float,
        abandoned: Callable[[], bool],
    ) -> Any:
        """Timed here, since Pebble's clock never starts if the process takes no task."""
        assert self._process
        deadline = monotonic() + seconds
        try:
            future: Future[Any] = self._process.schedule(function, arguments)
            while not wait([future], _POLL_SECONDS).done:
                if abandoned():
                    return self._lose(Loss.ABANDONED)
                if monotonic() > deadline:
                    return self._lose(Loss.OVERRAN)
            return future.result()
        except MemoryError:
            return self._lose(Loss.MEMORY)
        except Exception:  # by the moment of death: an expired process, a broken pool or pipe
            return self._lose(Loss.DIED)

    def _lose(self, loss: Loss) -> Loss:
        self.ready = False
        self._lost(loss)
        return loss


# The rest runs in the worker's process.


class _Done(NamedTuple):
    replies: list[Reply]
    swollen: bool


def _prepare(setup: Setup) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler would wait for z3 to return
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads count against the memory cap
    from .. import queries
    from ..queries.answer import answer

    if setup.preload:
        import_z3()
        for module in iter_modules(queries.__path__):
            import_module(f".{module.name}", queries.__name__)
    answer({"op": "prove", "claim": "True"})
    gc.freeze()  # the imported modules are not worth the collector's time
    if setup.memory_mb and sys.platform == "linux":
        import resource

        _starting_mb()
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        with suppress(ValueError):  # it is capped lower already
            resource.setrlimit(resource.RLIMIT_DATA, (setup.memory_mb << 20, hard))


def _work(setup: Setup, lines: Sequence[Line], hurried: bool) -> _Done:
    replies = setup.work(lines, hurried)
    if not setup.memory_mb or sys.platform != "linux":
        return _Done(replies, swollen=False)
    # What one query leaves behind must not make the next run out: retire half way to the cap.
    room = max(0, setup.memory_mb - _starting_mb())
    return _Done(replies, swollen=_peak_mb() > _starting_mb() + room / 2)


def _peak_mb() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


_starting_mb = cache(_peak_mb)
