"""Finds the least and the greatest value of an index over some loops, in terms of the rest."""

from collections.abc import Sequence

from symshape_solver import Poly, compare, substitute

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
