"""Answer a stream of queries on worker processes, in order and with hard deadlines."""

import os
from collections.abc import Generator, Iterable
from queue import SimpleQueue
from threading import Condition, Thread

from .lines import Line, Reply
from .pool import Pool
from .worker import Setup

_DEFAULT_SETUP = Setup()


def replies_to(
    lines: Iterable[Line], jobs: int, setup: Setup = _DEFAULT_SETUP
) -> Generator[list[Reply], None, None]:
    """Yield one reply a line, in runs. A line is answered even if the next is slow to arrive."""
    news: SimpleQueue[Exception | None] = SimpleQueue()  # None: there are replies
    collected = Condition()

    def read() -> None:
        try:
            for line in lines:
                with collected:
                    collected.wait_for(lambda: backlog.has_room)
                pool.add(backlog, [line])
            news.put(StopIteration())
        except Exception as error:
            news.put(error)

    pool = Pool(jobs, setup, ["batch"], lost=lambda _: None)
    with pool, pool.backlog(lambda: news.put(None), "batch") as backlog:
        Thread(target=read, daemon=True).start()
        end = None
        while end is None or len(backlog):
            end = news.get() or end
            if replies := pool.collect(backlog):
                with collected:
                    collected.notify()
                yield replies
        if not isinstance(end, StopIteration):
            raise end


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)  # a container may allow fewer than it shows
    return len(usable(0)) if usable else os.cpu_count() or 1
