"""Collisions that the order of the strides decides, against the lists of the addresses."""

import itertools

import pytest

from symshape import ShapeEnv, SymbolicShapeMeta, answer, check_disjoint, check_non_overlapping
from symshape.layout.nesting import cancelling_steps, repeating_steps
from symshape.layout.overlap import CollisionProblem
from symshape.symbolic.results import Check
from tests import oracles
from tests.shares import deciding
from tests.strategies import seeded

SIZES = ("a", "b", "2", "3", "1", "a + 1", "(b + 1)//2", "a - a//2", "max(1, b)")


@pytest.fixture(autouse=True)
def no_search(monkeypatch):
    monkeypatch.setattr(CollisionProblem, "_searched", lambda *_: Check("unknown", "witness"))


def a_base(rng):
    """It is packed in some order, and then at times padded, squeezed or mirrored."""
    sizes = rng.choices(SIZES, k=rng.randint(1, 4))
    strides, stride = [None] * len(sizes), "1"
    for dim in rng.sample(range(len(sizes)), len(sizes)):
        stride = rng.choice((*["{}"] * 9, "{} + 1", "{} - 1", "2*{}", "{} + a")).format(stride)
        strides[dim] = f"-({stride})" if rng.random() < 0.1 else stride
        stride = f"({stride})*({sizes[dim]})"
    return {"sizes": sizes, "strides": strides, "offset": "0"}


def a_slice(rng, base, dim):
    size, stride = (f"({base[key][dim]})" for key in ("sizes", "strides"))
    start, length, step = rng.choice(
        (
            ("0", f"({size} + 1)//2", 1),
            (f"({size} + 1)//2", f"{size}//2", 1),
            (f"{size}//2", f"({size} + 1)//2", 1),
            ("0", f"({size} + 1)//2", 2),
            ("1", f"{size}//2", 2),
            ("1", size, 1),
        )
    )
    view = {key: list(base[key]) for key in ("sizes", "strides")}
    view["sizes"][dim], view["strides"][dim] = length, f"{step}*{stride}"
    return view | {"offset": f"({start})*{stride} + {rng.choice((*[0] * 8, 1, -1))}"}


def two_slices(rng):
    base = a_base(rng)
    dim = rng.randrange(len(base["sizes"]))
    symbols = {name: {"min": rng.randint(0, 2), "max": 5} for name in "ab"}
    return symbols, a_slice(rng, base, dim), a_slice(rng, base, dim)


def addresses(view, point):
    return oracles.addresses(*oracles.concrete(view, point))


@deciding(0.9, seeded(two_slices))
def test_a_repeated_address_and_density(slices):
    symbols, view, _ = slices
    result = answer({"op": "layout", "symbols": symbols, **view})
    points = list(oracles.points(symbols))
    repeats = any(len(set(found)) < len(found) for found in (addresses(view, p) for p in points))
    verdict = result["non_overlapping"]["verdict"]
    assert verdict in ("unknown", "refuted" if repeats else "proved")
    name = "is_non_overlapping_and_dense"
    for point in points:
        dense = oracles.layout(*oracles.concrete(view, point)[:2])[name]
        assert oracles.value(result[name]["condition"], point) == dense
    yield verdict != "unknown"


@deciding(0.8, seeded(two_slices))
def test_a_shared_address(slices):
    symbols, a, b = slices
    verdict = answer({"op": "overlap", "symbols": symbols, "a": a, "b": b})["disjoint"]["verdict"]
    shared = any(set(addresses(a, p)) & set(addresses(b, p)) for p in oracles.points(symbols))
    assert verdict in ("unknown", "refuted" if shared else "proved")
    yield verdict != "unknown"


def some_axes(rng):
    axes = [(rng.randint(-9, 9), rng.randint(1, 3), rng.randint(1, 3)) for _ in range(3)]
    return axes, rng.randint(-12, 12)


@deciding(0.7, seeded(some_axes))
def test_steps_for_plain_integers(problem):
    axes, gap = problem
    square = [(stride, size, size) for stride, _, size in axes]
    for given, start, found in (
        (axes, gap, cancelling_steps(axes, gap)),
        (square, None, repeating_steps(square)),
    ):
        solutions = [
            list(steps)
            for steps in itertools.product(*(range(1 - back, forth) for _, back, forth in given))
            if sum(axis[0] * step for axis, step in zip(given, steps, strict=True)) == -(start or 0)
            and (start is not None or any(steps))
        ]
        assert found is None or found in solutions
        if solutions:
            yield found is not None


def test_sizes_that_are_sums_of_quotients_need_no_search():
    env = ShapeEnv()
    n, h, w = (env.size(name, min=1) for name in "nhw")
    for _ in range(2):
        h, w = (h + h % 2) // 2, (w + w % 2) // 2
    strides = [4 * h * w, 4 * w, 4, 1]
    top = SymbolicShapeMeta([n, (h + 1) // 2, w, 4], strides)
    bottom = SymbolicShapeMeta([n, h // 2, w, 4], strides, (h + 1) // 2 * 4 * w)
    assert check_non_overlapping(top).verdict == check_disjoint(top, bottom).verdict == "proved"


def test_a_proof_lists_the_guard_that_made_two_strides_equal():
    env = ShapeEnv()
    n, ld = env.size("n", hint=3, min=1), env.size("ld", hint=6)
    assert ld == 2 * n
    left = SymbolicShapeMeta([2, n], [ld, 1])
    check = check_disjoint(left, SymbolicShapeMeta([2, n], [2 * n, 1], n))
    assert (check.verdict, check.given) == ("proved", (env.guards[0].condition,))
