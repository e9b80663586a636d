"""Stages 5 and 6: the only module that imports z3, and imported only when one of them runs.

Each call has a context of its own. Contexts are not thread-safe, and a reused solver's answers
depend on what it was asked before.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import z3

from .budget import Budget
from .conditions import Condition, all_of, compare
from .intervals import Interval, nearest_zero
from .poly import Point, symbol
from .smtlib import Script

_SHRINKING_SHARE = 0.01
_MAX_SHRINKING_ROUNDS = 8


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
        """A witness in about the smallest box around the ranges' corner."""
        corner = {name: nearest_zero(span) for name, span in self._ranges.items()}
        empty = 0
        for _ in range(_MAX_SHRINKING_ROUNDS):
            radius = max((abs(witness[name] - corner[name]) for name in corner), default=0)
            if radius <= empty + 1:
                break
            trial = min((empty + radius) // 2, 16 * empty + 4)
            box = all_of(
                compare(symbol(name) * way, "<=", centre * way + trial)
                for name, centre in corner.items()
                for way in (1, -1)
            )
            self._solver.push()
            self._solver.from_string(f"(assert {self._script.condition(box)})")
            if self.check(_SHRINKING_SHARE) == "sat" and is_witness(smaller := self.point()):
                witness = smaller
            else:
                empty = trial
            self._solver.pop()
        return witness
