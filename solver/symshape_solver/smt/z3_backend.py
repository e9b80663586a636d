"""The only module that imports z3. It is itself imported only when a question needs z3.

Each call has a context of its own. Contexts are not thread-safe, and a reused solver's answers
depend on what it was asked before.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import z3

from ..bounds.intervals import Interval, nearest_zero, within
from ..budget import Budget
from ..search.minimising import minimise
from ..terms.conditions import Condition, all_of
from ..terms.poly import Point, symbol
from .smtlib import Script

_SHRINKING_SHARE = 0.01
_MAX_SHRINKING_ROUNDS = 10


class Session:
    """One problem. A linear one over-approximates: only its `unsat` is a result."""

    def __init__(
        self,
        ranges: Mapping[str, Interval],
        conditions: Sequence[Condition],
        budget: Budget,
        *,
        linear: bool,
    ) -> None:
        self._ranges, self._budget = ranges, budget
        self._script = Script(ranges, linear=linear)
        self._script.require(conditions)
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(random_seed=0, ctrl_c=False)
        self._solver.from_string(str(self._script))

    def check(self, share: float) -> Literal["sat", "unsat", "unknown"]:
        """Spend at most this share of the budget."""
        left_ms = self._budget.left_ms
        if left_ms < 1:
            return "unknown"
        self._solver.set(rlimit=self._budget.z3_steps(share), timeout=int(left_ms))
        try:
            result = self._solver.check()
        except z3.Z3Exception:  # how some of z3's engines report a spent limit
            return "unknown"
        return "sat" if result == z3.sat else "unsat" if result == z3.unsat else "unknown"

    def point(self) -> Point:
        """After `sat`: the symbols' values."""
        model = self._solver.model()
        return Point(
            (name, model.eval(z3.Int(spelled, self._context), model_completion=True).as_long())
            for name, spelled in self._script.names.items()
        )

    def shrink(self, witness: Point, is_witness: Callable[[Point], bool]) -> Point:
        """Return a witness in about the smallest box around the corner of the ranges."""
        corner = {name: nearest_zero(span) for name, span in self._ranges.items()}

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
