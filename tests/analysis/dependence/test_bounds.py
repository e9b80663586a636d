import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import InvalidError, ShapeEnv
from symshape.analysis import (
    Bound,
    Overlap,
    bound_overlap,
    region_overlap,
    subtract_bound,
    subtract_region,
)


def region(*ends):
    return tuple(Bound(*pair) for pair in ends)


def cells(bounds, at):
    sides = (range(b.start.evaluate(at), b.end.evaluate(at) + 1) for b in bounds)
    return set(itertools.product(*sides))


@pytest.mark.parametrize(
    ("a", "b", "overlap", "left"),
    [
        ((0, 4), (5, 9), Overlap.NONE, [(0, 4)]),
        ((0, 5), (5, 9), Overlap.PARTIAL, [(0, 4)]),
        ((2, 3), (2, 3), Overlap.CONTAINED_OR_EQUAL, []),
        ((0, 9), (2, 3), Overlap.CONTAINS, [(0, 1), (4, 9)]),
        ((0, 9), (0, 3), Overlap.CONTAINS, [(4, 9)]),
    ],
)
def test_constant_bounds(a, b, overlap, left):
    assert bound_overlap(Bound(*a), Bound(*b)) is overlap
    assert subtract_bound(Bound(*a), Bound(*b)) == list(region(*left))


def test_a_region_is_peeled_one_dimension_at_a_time():
    pieces = subtract_region(region((0, 5), (0, 5)), region((2, 3), (2, 3)))
    expected = [((0, 1), (0, 5)), ((4, 5), (0, 5)), ((2, 3), (0, 1)), ((2, 3), (4, 5))]
    assert pieces == [region(*piece) for piece in expected]


def test_the_facts_settle_what_is_otherwise_undecided():
    env = ShapeEnv()
    n = env.size("n")
    a, b = Bound(0, 2 * n), Bound(0, n + 5)
    assert subtract_bound(a, b) == [a]
    assert bound_overlap(Bound(0, n), Bound(4, 9)) is Overlap.UNDECIDED
    with env.assuming(n > 5):
        assert subtract_bound(a, b) == [Bound(n + 6, 2 * n)]
    assert not env.guards


def test_ranks():
    assert region_overlap((), ()) is Overlap.CONTAINED_OR_EQUAL
    with pytest.raises(InvalidError, match="differ in rank"):
        region_overlap(region((0, 1), (0, 1)), region((0, 3)))


END = st.tuples(st.integers(0, 2), st.integers(-2, 4))


@given(st.lists(st.tuples(END, END, END, END), min_size=1, max_size=2))
def test_overlap_and_subtraction_against_enumeration(dims):
    n = ShapeEnv().size("n", min=1)
    ends = [[k * n + c for k, c in dim] for dim in dims]
    a, b = region(*(e[:2] for e in ends)), region(*(e[2:] for e in ends))
    overlap, pieces = region_overlap(a, b), subtract_region(a, b)
    for at in ({"n": value} for value in range(1, 8)):
        x, y, left = cells(a, at), cells(b, at), [cells(piece, at) for piece in pieces]
        claims = {
            Overlap.NONE: not x & y,
            Overlap.CONTAINED_OR_EQUAL: x <= y,
            Overlap.CONTAINS: y <= x,
            Overlap.PARTIAL: x & y,
        }
        assert claims.get(overlap, True)
        assert pieces == [a] or sorted(itertools.chain(*left)) == sorted(x - y)
