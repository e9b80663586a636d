"""Closed forms let a reader visit a loop's body once, for any iteration.

A reader first tries the body with a new unknown for each integer that the loop changes. One that
always grows by the same amount is an induction variable: after `k` iterations of `p += ld`, it is
`p + ld*k`. All this is exact arithmetic, so each reader must see to the widths of its own integers.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Condition, Poly, all_of, any_of, compare

from .sites import Loop, counter_name

Name = TypeVar("Name")
Limits = tuple[Poly, Poly, Poly]  # a range's start, stop and step


def trip_count(start: Poly, stop: Poly, step: Poly) -> Poly:
    """The result is at most 0 for an empty range."""
    return -solver.floor_divide(start - stop, step)


def counted_loop(
    key: str,
    depth: int,
    limits: Limits,
    starts_nonnegative: Callable[[], bool],
    is_downward: bool | None = None,
) -> Loop:
    """Write a range in terms of its counter. Unless it is given, the step's sign says its way."""
    start, _, step = limits
    # Where the start is a `max` or the like, the variable itself is the better counter.
    is_compound = step == ONE and any(atom.depth for atom in start.atoms())
    first = start if is_compound and starts_nonnegative() else ZERO
    return Loop(key, depth, first, *_iterations(depth, first, limits, is_downward))


@lru_cache(maxsize=1024)
def _iterations(
    depth: int, first: Poly, limits: Limits, is_downward: bool | None
) -> tuple[Poly, Poly, Condition]:
    """Return the variable's value, the trip count, and where the loop is running."""
    (start, stop, step), counter = limits, solver.symbol(counter_name(depth))
    value = start + step * (counter - first)
    running = compare(value, ">" if is_downward else "<", stop)
    if is_downward is None:
        downward = all_of((compare(step, "<", 0), compare(value, ">", stop)))
        running = any_of((all_of((compare(step, ">", 0), running)), downward))
    if first != ZERO:
        running = all_of((compare(counter, ">=", first), running))
    return value, trip_count(*limits), running


class Inductions(dict[Name, Poly]):
    """It maps each induction variable to what one iteration adds to it."""

    def learn(
        self, name: Name, start: Poly | None, end: Poly | None, is_invariant: Callable[[Poly], bool]
    ) -> None:
        """The trial took the variable from `start` to `end`. None is a value that is not known."""
        if start is not None and end is not None and is_invariant(end - start):
            self[name] = end - start

    def after(self, name: Name, first: Poly, iterations: Poly) -> Poly:
        return first + self[name] * iterations
