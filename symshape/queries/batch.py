"""Answer a stream of queries on worker processes, in order and with hard deadlines.

A query is too quick to be worth a message of its own, so lines travel in chunks. A worker stops
starting lines after a slice of time, and the rest of its chunk is shared out again. So a chunk that
outlasts one slice and one deadline is stuck. Its worker is replaced and its lines are asked again
one by one; the line that is stuck again gets the answer of a query that has no time.
"""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from enum import Enum, auto
from itertools import groupby
from multiprocessing import get_context
from queue import Queue
from threading import Thread
from typing import NamedTuple

from pebble import ProcessExpired, ProcessPool

from .lines import SLICE_SECONDS, Line, Reply, give_up, reply_to_some, timeout_ms

_CHUNK = 128
_CHUNKS_A_WORKER = 3
_STALL_SECONDS = 8.0
_GRACE_SECONDS = 1.0  # the limits of z3 are soft, and a worker's first queries import modules

Work = Callable[[Sequence[Line], bool], list[Reply]]


class _Attempt(Enum):
    FIRST = auto()
    ALONE = auto()
    HURRIED = auto()


class _Task(NamedTuple):
    lines: Sequence[Line]
    attempt: _Attempt
    replies: Future[list[Reply]]


def replies_to(
    lines: Iterable[Line], jobs: int, work: Work = reply_to_some
) -> Generator[list[Reply], None, None]:
    """One reply a line, in runs. A line is answered even if the next is slow to arrive."""
    inbox, workers = _Inbox(lines), _Workers(jobs, work)
    tasks: deque[_Task] = deque()
    try:
        while True:
            while len(tasks) < jobs * _CHUNKS_A_WORKER and (ready := inbox.take(wait=not tasks)):
                for _, alike in groupby(ready, timeout_ms):
                    tasks.append(workers.start(list(alike), _Attempt.FIRST))
            if not tasks:
                return
            replies, follow_ups = workers.finish(tasks.popleft())
            tasks.extendleft(reversed(follow_ups))
            yield replies
    finally:
        workers.stop()


class _Workers:
    def __init__(self, jobs: int, work: Work) -> None:
        self._jobs, self._work = jobs, work
        self._pool = self._new_pool()
        self._unfinished: set[Future[list[Reply]]] = set()

    def _new_pool(self) -> ProcessPool:
        # Forking is not safe here: other threads are reading and scheduling.
        return ProcessPool(self._jobs, initializer=_prepare_worker, context=get_context("spawn"))

    def start(self, lines: Sequence[Line], attempt: _Attempt) -> _Task:
        hurried = attempt is _Attempt.HURRIED
        seconds = SLICE_SECONDS + _GRACE_SECONDS + (0 if hurried else timeout_ms(lines[0]) / 1000)
        if not self._pool.active:  # a worker died at a moment that broke the pool
            self._restart()
        future = self._pool.schedule(self._work, [lines, hurried], timeout=seconds)
        self._unfinished.add(future)
        return _Task(lines, attempt, future)

    def _restart(self) -> None:
        for future in self._unfinished:
            future.cancel()
        self.stop()
        self._pool = self._new_pool()

    def _result(self, future: Future[list[Reply]]) -> list[Reply]:
        """The pool times only what a worker has begun, so it misses workers that begin nothing."""
        while not future.done() and not wait([future], _STALL_SECONDS).done:
            if not any(other.running() for other in self._unfinished):
                self._restart()
        self._unfinished.discard(future)
        return future.result()

    def finish(self, task: _Task) -> tuple[list[Reply], list[_Task]]:
        """Wait for a task. The result is its leading replies, and new tasks for the other lines."""
        lines, attempt, future = task
        try:
            replies = self._result(future)
        except (TimeoutError, ProcessExpired, BrokenExecutor, CancelledError) as failure:
            if attempt is _Attempt.HURRIED:
                return [give_up(lines[0])], []
            at_fault = attempt is _Attempt.ALONE or (
                len(lines) == 1 and isinstance(failure, TimeoutError)
            )
            following = _Attempt.HURRIED if at_fault else _Attempt.ALONE
            return [], [self.start([line], following) for line in lines]
        rest = lines[len(replies) :]
        size = max(1, min(len(replies), len(rest) // self._jobs))
        shares = (rest[at : at + size] for at in range(0, len(rest), size))
        return replies, [self.start(share, _Attempt.FIRST) for share in shares]

    def stop(self) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()


def _prepare_worker() -> None:
    from .answer import answer

    answer({"op": "prove", "claim": "True"})
    gc.freeze()  # the imported modules are not worth the collector's time


class _Inbox:
    """Reads ahead in a thread, so that waiting for input never holds back an answer."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._queue: Queue[Line | Exception | None] = Queue(2 * _CHUNK)
        self._ended = False
        Thread(target=self._read, args=(lines,), daemon=True).start()

    def _read(self, lines: Iterable[Line]) -> None:
        try:
            for line in lines:
                self._queue.put(line)
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)

    def take(self, *, wait: bool) -> list[Line]:
        """The lines that have arrived. After waiting, none means that the input has ended."""
        lines: list[Line] = []
        while not self._ended and len(lines) < _CHUNK:
            if self._queue.empty() and (lines or not wait):
                break
            item = self._queue.get()
            if isinstance(item, Exception):
                raise item
            if item is None:
                self._ended = True
            else:
                lines.append(item)
        return lines
