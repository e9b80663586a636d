"""How much a question may cost."""

from time import monotonic
from typing import Self

DEFAULT_TIMEOUT_MS = 4000
MAX_TIMEOUT_MS = 3_600_000

# z3 counts its own steps, and a limit on those gives the same answer on every run. This many take
# about a millisecond on the slowest problems that we have seen; the clock stands behind it.
_Z3_STEPS_A_MS = 1000


class Budget:
    """One allowance of time, shared by all the questions of a query."""

    __slots__ = ("_deadline", "timeout_ms")

    def __init__(self, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> None:
        self.timeout_ms = timeout_ms
        self._deadline = monotonic() + timeout_ms / 1000

    @classmethod
    def already_spent(cls, timeout_ms: float) -> Self:
        budget = cls(timeout_ms)
        budget._deadline = monotonic()
        return budget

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
