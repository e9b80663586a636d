"""Share workers among clients.

Each client has a backlog in one of the pool's lanes, and the backlogs of a lane take turns. A lane
may occupy `jobs` workers, and there is one more for each further lane. So no lane can starve
another, however slow its queries are. A query's clock starts when a worker takes it.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition, Event, Thread
from typing import Self

from .backlog import Backlog, Chunk
from .lines import Line, Reply
from .worker import Loss, Setup, Worker

_CHECKUP_SECONDS = 0.25  # how often an idle worker is looked at


@dataclass
class _Lane:
    turns: OrderedDict[Backlog, None] = field(default_factory=OrderedDict)  # the next is first
    running: int = 0


class Pool:
    """Use it in a `with` block. A free worker goes to the first of the `lanes` that can use it."""

    def __init__(
        self, jobs: int, setup: Setup, lanes: Sequence[str], lost: Callable[[Loss], None]
    ) -> None:
        self._jobs = jobs
        self._lanes = {name: _Lane() for name in lanes}
        self._changed = Condition()
        self._closed = False
        self._workers = {Worker(setup, lost): Event() for _ in range(jobs + len(lanes) - 1)}
        self._threads = [Thread(target=self._run, args=(w,), daemon=True) for w in self._workers]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    @property
    def ready(self) -> int:
        """Count the workers that have a process."""
        return sum(worker.ready for worker in self._workers)

    @property
    def busy(self) -> int:
        return sum(lane.running for lane in self._lanes.values())

    def wait_for_start(self) -> None:
        for tried in self._workers.values():
            tried.wait()

    @contextmanager
    def backlog(self, notify: Callable[[], object], lane: str) -> Iterator[Backlog]:
        """What is unanswered at the end of the block is dropped, and `notify` is called no more."""
        backlog, turns = Backlog(self._jobs, notify), self._lanes[lane].turns
        with self._changed:
            turns[backlog] = None
        try:
            yield backlog
        finally:
            with self._changed:
                del turns[backlog]

    def add(self, backlog: Backlog, lines: Iterable[Line]) -> None:
        with self._changed:
            backlog.add(lines)
            self._changed.notify()

    def collect(self, backlog: Backlog) -> list[Reply]:
        with self._changed:
            return backlog.collect()

    def _run(self, worker: Worker) -> None:
        try:
            while not self._closed:
                worker.start(lambda: self._closed)
                self._workers[worker].set()
                with self._changed:
                    # One that can't start takes work only if none can, and so fails it.
                    turn = self._next_turn() if worker.ready or not self.ready else None
                    if turn is None and not self._closed:
                        self._changed.wait(_CHECKUP_SECONDS)
                if turn:
                    self._serve(worker, *turn)
        finally:
            worker.stop()

    def _next_turn(self) -> tuple[_Lane, Backlog, Chunk] | None:
        for lane in self._lanes.values():
            for backlog in lane.turns if lane.running < self._jobs else ():
                if backlog.has_work:
                    lane.turns.move_to_end(backlog)
                    lane.running += 1
                    self._changed.notify()  # there may be work for another
                    return lane, backlog, backlog.next_chunk()
        return None

    def _serve(self, worker: Worker, lane: _Lane, backlog: Backlog, chunk: Chunk) -> None:
        def abandoned() -> bool:
            return self._closed or backlog not in lane.turns

        lines = [entry.line for entry in chunk.entries]
        result = worker.ask(lines, chunk.hurried, chunk.seconds, abandoned)
        with self._changed:
            lane.running -= 1
            if not abandoned():
                backlog.settle(chunk, result)
            if not worker.ready:
                self._changed.notify()
