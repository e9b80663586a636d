import itertools
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import InvalidError, ShapeEnv, parse_kernel
from symshape.analysis import (
    Bound,
    MemDependencyChecker,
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


def test_a_step_and_a_width():
    assert Bound(0, 9, 4, width=2).indices() == [0, 1, 4, 5, 8, 9]
    assert repr(Bound(0, 9, 4, width=2)) == "[0, 9] step 4 width 2"
    evens, odds = Bound(0, 8, 2), Bound(1, 9, 2)
    assert bound_overlap(evens, odds) is Overlap.NONE
    assert subtract_bound(Bound(0, 9), evens) == [odds]
    match evens:
        case Bound(start, end):
            assert (int(start), int(end)) == (0, 8)
    with pytest.raises(InvalidError, match="step must be at least 1"):
        Bound(0, 9, 0)
    with pytest.raises(TypeError, match="holds Bounds"):
        region_overlap([(0, 1)], [Bound(0, 1)])


def test_an_inexact_bound_covers_nothing():
    some, every = Bound(0, 9, exact=False), Bound(2, 3)
    assert bound_overlap(every, some) is Overlap.UNDECIDED
    assert bound_overlap(some, Bound(0, 9)) is Overlap.CONTAINED_OR_EQUAL
    assert bound_overlap(some, Bound(10, 12)) is Overlap.NONE
    for a, b in ((every, some), (some, every)):
        left = subtract_bound(a, b)
        assert left and not any(piece.exact for piece in left)


def integers(bound, n):
    start, end, step, width = (
        value.evaluate({"n": n}) for value in (bound.start, bound.end, bound.step, bound.width)
    )
    within = range(start, end + 1) if width > 0 else ()
    return {x for x in within if step <= width or (x - start) % step < width}


def box(bounds, n):
    return set(itertools.product(*(integers(bound, n) for bound in bounds)))


@pytest.mark.parametrize(("symbolic", "count", "share"), [(False, 500, 0.99), (True, 250, 0.85)])
def test_strided_regions_against_enumeration(symbolic, count, share):
    random, decided, subtracted = Random(count), [], []
    for _ in range(count):
        low = random.choice([0, 1, 1])
        n, sizes = ShapeEnv().size("n", min=low), range(low, 9) if symbolic else [1]
        unit = random.choice([1, n]) if symbolic else 1

        def bound(n=n, unit=unit):
            start = random.randint(0, 3) * unit
            end = random.randint(2, 12) * (random.choice([unit, n]) if symbolic else 1) - 1
            step, width = random.choice([1, 2, 2, 3, 4, 6]), random.choice([1, 1, 1, 2, 3])
            pattern = (step * unit, width * unit) if step > 1 else (1, 1)
            return Bound(start, end, pattern[0], width=pattern[1], exact=random.random() < 0.9)

        rank = random.choice([1, 1, 1, 2])
        a, b = ([bound() for _ in range(rank)] for _ in "ab")
        overlap, pieces = region_overlap(a, b), subtract_region(a, b)
        a_is_exact, b_is_exact = (all(x.exact for x in r) for r in (a, b))
        sets = [(box(a, size), box(b, size)) for size in sizes]
        within = b_is_exact and all(x <= y for x, y in sets)
        contains = a_is_exact and all(y <= x for x, y in sets)
        meet = a_is_exact and b_is_exact and all(x & y for x, y in sets)
        truths = {
            Overlap.NONE: not any(x & y for x, y in sets),
            Overlap.CONTAINED_OR_EQUAL: within,
            Overlap.CONTAINS: contains,
            Overlap.PARTIAL: meet and (symbolic or not (within or contains)),
        }
        assert truths.get(overlap, True), (a, b, overlap)
        if any(truths.values()):
            decided.append(overlap is not Overlap.UNDECIDED)
        is_exact = all(x.exact for piece in pieces for x in piece)
        subtracted += [is_exact] if meet else []
        for size, (x, y) in zip(sizes, sets, strict=True):
            left = sorted(cell for piece in pieces for cell in box(piece, size))
            assert set(left) >= (x - y if b_is_exact else x), (a, b, pieces, size)
            assert not is_exact or left == sorted(x - y), (a, b, pieces, size)
            assert not (is_exact and left) or a_is_exact
    print(sum(decided), len(decided), sum(subtracted), len(subtracted))
    assert sum(decided) >= share * len(decided) and sum(subtracted) >= 0.3 * len(subtracted)


def test_a_store_of_rank_0_that_may_not_run_hides_nothing():
    source = "def f(S: 'float32[()]', n: int):\n  S[()] = 1\n  if n > 5:\n    S[()] = 2"
    always, sometimes = (a.bounds for a in MemDependencyChecker(parse_kernel(source)).history)
    assert subtract_region(always, sometimes) == [()] and subtract_region(sometimes, always) == []
