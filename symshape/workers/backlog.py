"""Hold the lines of one client: choose which to ask next, and put their replies back in order.

A query is too quick to be worth a message of its own, so lines travel in chunks, which double while
they are answered whole. A worker stops starting lines after a slice of time, and the rest wait
again. So a chunk that outlasts one slice and one deadline is stuck. If its worker is lost, its
lines are asked again one by one; the line that is lost alone gets the answer of a query that has no
time.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from heapq import heappop, heappush
from typing import NamedTuple

from .lines import SLICE_SECONDS, Line, Reply, give_up, timeout_ms
from .worker import Loss

_MAX_CHUNK = 128
_GRACE_SECONDS = 1.0  # the limits of z3 are soft, and a worker's first queries may import modules

# How far a client is read ahead, in characters. A line also counts for its future reply.
_WINDOW_A_WORKER = 2_000_000
_REPLY_WEIGHT = 2000


class _Attempt(Enum):
    FIRST = auto()
    ALONE = auto()
    HURRIED = auto()


class _Entry(NamedTuple):
    position: int
    line: Line
    timeout_ms: float
    attempt: _Attempt = _Attempt.FIRST


class Chunk(NamedTuple):
    """Its lines have one timeout, and are on the same attempt."""

    entries: Sequence[_Entry]
    hurried: bool
    seconds: float


class Backlog:
    """It takes no lock: `Pool` holds one around it. `notify` is called when replies can be had."""

    def __init__(self, jobs: int, notify: Callable[[], object]) -> None:
        self._jobs, self._notify = jobs, notify
        self._waiting: list[_Entry] = []  # a heap
        self._replies: dict[int, tuple[Line, Reply]] = {}
        self._added = self._collected = self._weight = 0
        self._chunk_size = 1

    def __len__(self) -> int:
        """Count the lines whose replies have not been collected."""
        return self._added - self._collected

    @property
    def has_room(self) -> bool:
        return self._weight < self._jobs * _WINDOW_A_WORKER

    @property
    def has_work(self) -> bool:
        return bool(self._waiting)

    def add(self, lines: Iterable[Line]) -> None:
        """Take only as many lines from an iterator as there is room for."""
        for line in lines:
            heappush(self._waiting, _Entry(self._added, line, timeout_ms(line)))
            self._added += 1
            self._weight += len(line.text) + _REPLY_WEIGHT
            if not self.has_room:
                break

    def next_chunk(self) -> Chunk:
        waiting = self._waiting
        size = min(self._chunk_size, len(waiting) // self._jobs)
        entries = [first := heappop(waiting)]
        while len(entries) < size and first.attempt is waiting[0].attempt is _Attempt.FIRST:
            if waiting[0].timeout_ms != first.timeout_ms:
                break
            entries.append(heappop(waiting))
        hurried = first.attempt is _Attempt.HURRIED
        budget = 0 if hurried else first.timeout_ms / 1000
        return Chunk(entries, hurried, SLICE_SECONDS + budget + _GRACE_SECONDS)

    def settle(self, chunk: Chunk, result: list[Reply] | Loss) -> None:
        entries = chunk.entries
        if isinstance(result, Loss) and chunk.hurried:
            result = [give_up(entries[0].line)]
        if isinstance(result, Loss):
            at_fault = entries[0].attempt is _Attempt.ALONE or (
                len(entries) == 1 and result is not Loss.DIED  # a death may have come from outside
            )
            attempt = _Attempt.HURRIED if at_fault else _Attempt.ALONE
            for entry in entries:
                heappush(self._waiting, entry._replace(attempt=attempt))
            return
        for entry, reply in zip(entries, result, strict=False):
            self._replies[entry.position] = entry.line, reply
        for entry in entries[len(result) :]:
            heappush(self._waiting, entry)
        whole = len(result) == len(entries)
        self._chunk_size = min(2 * len(result), _MAX_CHUNK) if whole else len(result)
        if self._collected in self._replies:
            self._notify()

    def collect(self) -> list[Reply]:
        """Take the replies that have no unanswered line before them."""
        replies = []
        while self._collected in self._replies:
            line, reply = self._replies.pop(self._collected)
            self._collected += 1
            self._weight -= len(line.text) + _REPLY_WEIGHT
            replies.append(reply)
        return replies
