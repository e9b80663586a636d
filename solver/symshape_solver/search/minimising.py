"""Makes a witness small, so that a person can check it by hand."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..terms.conditions import Condition, truth_at
from ..terms.poly import Point

Witness = TypeVar("Witness")

_MAX_RESET = 16


def minimise(
    witness: Witness,
    cost: Callable[[Witness], int],
    costing_at_most: Callable[[int], Witness | None],
    *,
    least: int = 0,
    tries: int = 200,
) -> Witness:
    """Return the cheapest witness that `costing_at_most` finds. No cost is below `least`.

    Most witnesses are nearly minimal, or else far too large. So after the first try, just below the
    cost, the limit gallops up from `least` until a witness is found, and then bisects.
    """
    start = least
    for attempt in range(tries):
        highest = cost(witness) - 1
        if highest < least:
            break
        limit = min((least + highest) // 2, least + 3 * (least - start + 1)) if attempt else highest
        if (cheaper := costing_at_most(limit)) is None:
            least = limit + 1
        else:
            witness = cheaper
    return witness


def reset_to_corner(point: Point, corner: Point, conditions: Sequence[Condition]) -> Point:
    """Move each symbol back to the corner, where the conditions turn out not to need its value."""
    values = point.of_symbols()
    for name in [name for name in values if values[name] != corner[name]][:_MAX_RESET]:
        trial = Point(values)
        trial[name] = corner[name]
        if all(truth_at(condition, trial) for condition in conditions):
            values[name] = corner[name]
    return Point(values)
