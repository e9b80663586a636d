"""A loop's closed form, against Python's `range`."""

from itertools import product

import pytest

from symshape.analysis.trace.closed_forms import counted_loop
from symshape.analysis.trace.sites import counter_name
from symshape_solver import ZERO, Point, constant, maximum, symbol

A, B = symbol("a"), symbol("b")


@pytest.mark.parametrize("knows_direction", [False, True])
@pytest.mark.parametrize("step", [-3, -1, 1, 2])
@pytest.mark.parametrize(("start", "nonnegative"), [(A, False), (maximum((A, ZERO)), True)])
def test_a_counted_loop_takes_the_values_of_its_range(start, nonnegative, step, knows_direction):
    is_downward = step < 0 if knows_direction else None
    loop = counted_loop("i", 1, (start, B, constant(step)), lambda: nonnegative, is_downward)
    for a, b in product(range(-4, 5), repeat=2):
        points = [Point({"a": a, "b": b, counter_name(1): counter}) for counter in range(12)]
        expected = list(range(start.evaluate(points[0]), b, step))
        assert [loop.value.evaluate(at) for at in points if loop.running.evaluate(at)] == expected
        assert max(loop.trips.evaluate(points[0]), 0) == len(expected)
