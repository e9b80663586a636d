"""Let Ctrl-C end a call into z3.

Python handles a signal only in the main thread, between two calls into C. z3's own handler would
replace the program's, and turn Ctrl-C into `unknown`. So the work is done in another thread while
the main one waits. That includes freeing z3's objects, since `__del__` swallows any exception.
"""

import signal
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from threading import Lock, Thread, current_thread, main_thread
from typing import TypeVar

_POLL_SECONDS = 0.05  # On Windows, a signal does not end a wait.
_PATIENCE = 10  # polls for which cancelled work is awaited

_Result = TypeVar("_Result")


@dataclass
class Cancellation:
    """The work sets `interrupt`, which stops its call in progress, and then heeds `is_asked`."""

    is_asked: bool = False
    interrupt: Callable[[], object] | None = None


def interruptibly(work: Callable[[Cancellation], _Result]) -> _Result:
    """Return the work's result. If a signal handler raises meanwhile, cancel it and raise that."""
    cancellation = Cancellation()
    if current_thread() is not main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        return work(cancellation)
    results: list[_Result] = []
    errors: list[BaseException] = []
    running = Lock()  # An interrupted `join` or `Event.wait` can leave its object in a wrong state.
    running.acquire()

    def run() -> None:
        try:
            results.append(work(cancellation))
        except BaseException as error:
            errors.append(error)
        finally:
            cancellation.interrupt = None
            running.release()

    try:
        Thread(target=copy_context().run, args=(run,), name="z3", daemon=True).start()
        while not running.acquire(timeout=_POLL_SECONDS):
            pass
    except BaseException:
        cancellation.is_asked = True
        for _ in range(_PATIENCE):  # z3 forgets an interrupt that comes just before a call.
            if interrupt := cancellation.interrupt:
                interrupt()
            if running.acquire(timeout=_POLL_SECONDS):
                break
        raise
    if errors:
        raise errors.pop()
    return results.pop()
