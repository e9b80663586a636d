"""The only module that imports z3. It is itself imported only when a question needs z3.

Each call has a context of its own. Contexts are not thread-safe, and a reused solver's answers
depend on what it was asked before.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import z3

from ..bounds.intervals import nearest_zero, within
from ..budget import Budget
from ..search.minimising import minimise
from ..terms.conditions import Condition, all_of
from ..terms.poly import Point, symbol
from .bitvectors import BitVectorScript
from .interrupting import Cancellation, interruptibly
from .smtlib import Script

_SHRINKING_SHARE = 0.01
_MAX_SHRINKING_ROUNDS = 10

_Result = TypeVar("_Result")


def in_session(
    script: Script,
    conditions: Sequence[Condition],
    budget: Budget,
    work: Callable[["Session"], _Result],
) -> _Result:
    """Do the work on a new session, which Ctrl-C ends. The session must not outlive it."""
    return interruptibly(
        lambda cancellation: work(Session(script, conditions, budget, cancellation))
    )


class Session:
    """One problem. If its script forgets what some terms mean, only `unsat` is a result."""

    def __init__(
        self,
        script: Script,
        conditions: Sequence[Condition],
        budget: Budget,
        cancellation: Cancellation | None = None,
    ) -> None:
        self._script, self._budget = script, budget
        self._script.require(conditions)
        self._context = z3.Context()
        self._cancellation = cancellation or Cancellation()
        self._cancellation.interrupt = self._context.interrupt
        self._solver = z3.SimpleSolver(ctx=self._context)
        if isinstance(script, BitVectorScript):
            self._solver = z3.SolverFor("QF_BV", ctx=self._context)
        self._solver.set(random_seed=0, ctrl_c=False)
        self._solver.from_string(str(self._script))

    def check(self, share: float) -> Literal["sat", "unsat", "unknown"]:
        """Spend at most this share of the budget."""
        left_ms = self._budget.left_ms
        if left_ms < 1 or self._cancellation.is_asked:
            return "unknown"
        self._solver.set(rlimit=self._budget.z3_steps(share), timeout=int(left_ms))
        try:
            result = self._solver.check()
        except z3.Z3Exception:  # how some of z3's engines report a spent limit
            return "unknown"
        return "sat" if result == z3.sat else "unsat" if result == z3.unsat else "unknown"

    def point(self) -> Point:
        """After `sat`: the symbols' values."""
        model, script = self._solver.model(), self._script

        def value(spelled: str) -> int:
            if isinstance(script, BitVectorScript):
                vector = z3.BitVec(spelled, script.width, self._context)
                return int(model.eval(vector, model_completion=True).as_signed_long())
            return int(model.eval(z3.Int(spelled, self._context), model_completion=True).as_long())

        return Point((name, value(spelled)) for name, spelled in script.names.items())

    def shrink(self, witness: Point, is_witness: Callable[[Point], bool]) -> Point:
        """Return a witness in about the smallest box around the corner of the ranges."""
        corner = {name: nearest_zero(span) for name, span in self._script.ranges.items()}

        def radius(point: Point) -> int:
            return max((abs(point[name] - corner[name]) for name in corner), default=0)

        def inside(limit: int) -> Point | None:
            spans = ((symbol(name), (at - limit, at + limit)) for name, at in corner.items())
            box = all_of(end for span in spans for end in within(*span))
            self._solver.push()
            self._solver.from_string(f"(assert {self._script.condition(box)})")
            found = self.point() if self.check(_SHRINKING_SHARE) == "sat" else None
            self._solver.pop()
            return found if found is not None and is_witness(found) else None

        return minimise(witness, radius, inside, least=1, tries=_MAX_SHRINKING_ROUNDS)
