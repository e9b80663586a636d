"""How much a question may cost."""

from __future__ import annotations

from contextvars import ContextVar
from math import inf
from time import monotonic, thread_time
from typing import Self

from .errors import TOO_LARGE

DEFAULT_TIMEOUT_MS = 4000
MAX_TIMEOUT_MS = 3_600_000

# z3 counts its own steps, and a limit on those gives the same answer on every run. This many take
# about a millisecond on the slowest problems that we have seen; the clock stands behind it.
_Z3_STEPS_A_MS = 2000

# A small query gets a whole answer even with no time left, so some work goes on past the deadline.
SPARE_STEPS = 4000  # for each job
_SPARE_CPU_MS = 250  # for all jobs together

_attempt: ContextVar[Attempt | None] = ContextVar("symshape_attempt", default=None)


class OutOfTime(Exception):
    """Some work was left unfinished. Whoever catches this must claim nothing that rests on it."""


def checkpoint() -> None:
    """Abandon the enclosing `Attempt` if its time or steps are up. Nothing half done is cached."""
    if attempt := _attempt.get():
        attempt.taken += 1
        if attempt.taken > attempt.steps or monotonic() >= attempt.deadline:
            raise OutOfTime


class Budget:
    """One allowance of time, shared by all the questions of a query.

    A `patient` one bounds only the questions. It suits a result that cannot say `unknown`.
    """

    __slots__ = ("_deadline", "_late_since", "_late_steps", "_patient", "timeout_ms")

    def __init__(self, timeout_ms: float = DEFAULT_TIMEOUT_MS, *, patient: bool = False) -> None:
        self.timeout_ms, self._patient = timeout_ms, patient
        self._deadline = monotonic() + timeout_ms / 1000
        self._late_steps: dict[str, int] = {}
        self._late_since = inf

    @classmethod
    def already_spent(cls, timeout_ms: float) -> Self:
        budget = cls(timeout_ms)
        budget._deadline = monotonic()
        return budget

    def part(self, share: float) -> Budget:
        """Return a budget that ends once this share of the time that is left has gone."""
        part = Budget(self.timeout_ms, patient=self._patient)
        part._deadline = monotonic() + share * self.left_ms / 1000
        return part

    def leaving(self, milliseconds: float) -> Budget:
        """Return a budget that ends in time for work this long, which cannot be stopped."""
        if milliseconds <= _SPARE_CPU_MS:
            return self
        earlier = Budget(self.timeout_ms, patient=self._patient)
        earlier._deadline = self._deadline - (milliseconds - _SPARE_CPU_MS) / 1000
        return earlier

    def step(self, job: str) -> None:
        """Count a step of the work around the questions, such as reading or pairing accesses.

        This raises `OutOfTime` once the budget is spent, and the job's spare steps are too.
        """
        if monotonic() < self._deadline or self._patient:
            return
        now = thread_time()
        self._late_since = min(self._late_since, now)
        taken = self._late_steps[job] = self._late_steps.get(job, 0) + 1
        if taken > SPARE_STEPS or (now - self._late_since) * 1000 > _SPARE_CPU_MS:
            raise OutOfTime(self.reason)

    def afford(self, milliseconds: float) -> None:
        """Raise `OutOfTime` instead of starting work that cannot be stopped and would end late."""
        if milliseconds > max(self.left_ms, 0) + _SPARE_CPU_MS and not self._patient:
            raise OutOfTime(self.reason)

    @property
    def left_ms(self) -> float:
        return (self._deadline - monotonic()) * 1000

    @property
    def spent(self) -> bool:
        return monotonic() >= self._deadline

    def z3_steps(self, share: float) -> int:
        return max(1, min(int(self.timeout_ms * share * _Z3_STEPS_A_MS), 2**31))

    @property
    def reason(self) -> str:
        return f"not decided within the budget of {self.timeout_ms:g} ms"


class Attempt:
    """A `with` block that is quietly left if time runs out or the arithmetic grows too large."""

    __slots__ = ("_outer", "_token", "deadline", "steps", "taken")

    def __init__(self, budget: Budget | None = None, steps: float = inf) -> None:
        """Without a budget, it has the deadline of the enclosing attempt.

        Count `steps` only of work that no cache can shorten, or answers would not repeat.
        """
        outer = self._outer = _attempt.get()
        self.deadline: float = budget._deadline if budget else outer.deadline if outer else inf
        self.steps, self.taken = steps, 0

    def __enter__(self) -> None:
        self._token = _attempt.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        _attempt.reset(self._token)
        if self._outer:
            self._outer.taken += self.taken
        return isinstance(error, (OutOfTime, *TOO_LARGE))
