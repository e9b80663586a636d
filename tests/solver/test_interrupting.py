"""Ctrl-C ends a question that z3 is working on, and is raised to the caller."""

import os
import signal
import threading
import time

import pytest
import z3

from symshape import ShapeEnv, answer
from symshape_solver.smt.interrupting import interruptibly

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends a signal to itself")

HOUR_MS = 3_600_000
CUBES = {"symbols": {name: {"min": 1} for name in "abc"}, "claim": "a**3 + b**3 != c**3"}


@pytest.fixture(autouse=True)
def _ctrl_c_raises():
    """A job in the background starts with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def ask_the_library():
    env = ShapeEnv(timeout_ms=HOUR_MS)
    a, b, c = (env.size(name, min=1) for name in "abc")
    env.prove(a**3 + b**3 != c**3)


@pytest.mark.parametrize("delay", [0, 0.2])
@pytest.mark.parametrize(
    "ask", [ask_the_library, lambda: answer({"op": "prove", "timeout_ms": HOUR_MS, **CUBES})]
)
def test_ctrl_c_is_raised_and_z3_stops(ask, delay, monkeypatch):
    check, timer = z3.Solver.check, threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))

    def interrupted_check(solver):
        if timer.ident is None:
            timer.start()
        return check(solver)

    monkeypatch.setattr(z3.Solver, "check", interrupted_check)
    with pytest.raises(KeyboardInterrupt):
        ask()
    deadline = time.monotonic() + 120
    while any(thread.name == "z3" for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    monkeypatch.undo()
    claim = "a*a + b*b + c*c >= a*b + b*c + a*c"
    assert answer({"op": "prove", **CUBES, "claim": claim, "timeout_ms": 60_000})["by"][:2] == "z3"


def test_a_handler_that_does_not_raise_cancels_nothing():
    seen = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: seen.set())

    def work(cancellation):
        os.kill(os.getpid(), signal.SIGINT)
        return seen.wait(120), cancellation.is_asked

    assert interruptibly(work) == (True, False)


def test_an_error_of_the_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda _: 1 // 0)
