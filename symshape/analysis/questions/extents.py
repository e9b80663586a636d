"""Finds the ends of an index over some loops, in terms of the rest, and what its steps share."""

from collections.abc import Sequence
from math import gcd

from symshape_solver import (
    ONE,
    Poly,
    compare,
    constant,
    exact_quotient,
    from_atom,
    primitive,
    substitute,
)

from ..trace.sites import Loop, counter_name
from .analyser import Analyser


def extreme(
    analyser: Analyser, value: Poly, loops: Sequence[Loop], way: int, outer: int = 0
) -> Poly | None:
    """Find the greatest (`way` 1) or least (-1) value over all but the `outer` loops.

    It is None unless the value is proved monotone in each counter. Branches are ignored.
    """
    for depth in range(len(loops), outer, -1):
        loop, name = loops[depth - 1], counter_name(depth)
        if name not in value.symbols:
            continue
        following = {name: loop.counter + 1}
        rise = (substitute(value, following) - value) * way
        running = [enclosing.running for enclosing in loops[:depth]]
        if analyser.implies(running, compare(rise, ">=", 0)):
            value = substitute(value, {name: loop.first + loop.trips - 1})
        elif analyser.implies(running, compare(rise, "<=", 0)):
            value = substitute(value, {name: loop.first})
        else:
            return None
    return value


def common_divisor(values: Sequence[Poly]) -> Poly:
    """Find a large polynomial of which each is a multiple. None of them may be 0."""
    first, divisor = values[0], ONE
    if all(exact_quotient(value, first) is not None for value in values):
        return first
    number = gcd(*(c for value in values for _, c in value.all_terms()))
    for factor in (constant(number), primitive(first), *map(from_atom, first.all_terms()[0][0])):
        if all(exact_quotient(value, divisor * factor) is not None for value in values):
            divisor *= factor
    return divisor
