"""Whole queries against enumeration."""

import math

import z3
from hypothesis import given

from symshape import answer
from tests import oracles
from tests.oracles import admissible_points, assert_verdict, is_finite, value
from tests.strategies import conditions, integers, random_integer, seeded, settings_of


def ask(query):
    """The answer, or None for a contradiction, which is checked."""
    result = answer(query)
    if "error" in result:
        assert result["error"]["kind"] == "contradiction"
        assert not admissible_points(query)
        return None
    return result


def run_script(script):
    context = z3.Context()
    return z3.Z3_eval_smtlib2_string(context.ref(), script).split()


@given(settings_of(most=3), conditions())
def test_prove(setting, claim):
    query = {"op": "prove", "claim": claim, **setting}
    if result := ask(query):
        assert_verdict(query, result, lambda point: value(claim, point))


@given(settings_of(finite=True, most=4), conditions(1))
def test_the_needed_assumptions_suffice_and_none_is_spare(setting, claim):
    query = {"op": "prove", "claim": claim, "explain": True, **setting}
    result = ask(query)
    if result and result["verdict"] != "sometimes":

        def truths(assume):
            return {bool(value(claim, p)) for p in admissible_points({**query, "assume": assume})}

        needs = result["needs"]
        assert truths(needs) == {result["verdict"] == "always"}
        for at in range(len(needs)):
            assert len(truths(needs[:at] + needs[at + 1 :])) == 2


@given(settings_of(finite=True), conditions(1))
def test_the_smtlib_script_asks_the_same_question(setting, claim):
    if result := ask({"op": "prove", "claim": claim, "smtlib": True, **setting}):
        assert run_script(result["smtlib"]) == ["unsat" if result["verdict"] == "always" else "sat"]


@given(settings_of(), integers() | conditions())
def test_simplify(setting, expr):
    query = {"op": "simplify", "expr": expr, **setting}
    if result := ask(query):
        low = -math.inf if result["min"] is None else result["min"]
        high = math.inf if result["max"] is None else result["max"]
        for point in admissible_points(query):
            assert low <= value(result["expr"], point) == value(expr, point) <= high


def a_view(rng, most=5):
    """Packed in some order, and then often disturbed."""
    sizes = [
        rng.choice(("a", "b", "c", "a", "1", "2", "a//2")) for _ in range(rng.randint(0, most))
    ]
    order = rng.sample(range(len(sizes)), len(sizes))
    if len(sizes) > 3 and rng.random() < 0.6:
        order = [1, *reversed(range(2, len(sizes))), 0]
    strides, stride = [None] * len(sizes), "1"
    for dim in order:
        if rng.random() < 0.2:
            stride = rng.choice((f"2*{stride}", f"({stride} + 1)", random_integer(rng, 1)))
        strides[dim] = f"-{stride}" if rng.random() < 0.07 else stride
        stride = f"{stride}*({sizes[dim]})"
    return {"sizes": sizes, "strides": strides, "offset": random_integer(rng, 1)}


def small(rng):
    lows = {name: rng.choice((-1, 0, 1, 1, 2)) for name in "abc"}
    return {"symbols": {name: {"min": low, "max": 3} for name, low in lows.items()}}


def assert_check(query, check, first, second, fails):
    assert is_finite(query["symbols"])
    refuted = any(map(fails, admissible_points(query)))
    assert check["verdict"] == ("refuted" if refuted else "proved")
    if refuted:
        at, (i, j) = check["counterexample"]["at"], check["counterexample"]["indices"]
        assert oracles.is_admissible(query, at)
        assert oracles.address(first, at, i) == oracles.address(second, at, j)
        assert first is not second or i != j


@given(seeded(small), seeded(a_view))
def test_layout(setting, view):
    query = {"op": "layout", **setting, **view}
    if not (result := ask(query)):
        return
    truths = {}
    for point in admissible_points(query):
        sizes, strides, _ = oracles.concrete(view, point)
        truths[tuple(point.values())] = oracles.layout(sizes, strides)
        assert value(result["numel"], point) == math.prod(sizes)
        for name, truth in truths[tuple(point.values())].items():
            assert value(result[name]["condition"], point) == truth
    for name in oracles.layout([], []):
        assert_verdict(query, result[name], lambda p, name=name: truths[tuple(p.values())][name])

    def repeats(point):
        found = oracles.addresses(*oracles.concrete(view, point))
        return len(set(found)) < len(found)

    assert_check(query, result["non_overlapping"], view, view, repeats)


@given(seeded(small), seeded(lambda rng: (a_view(rng, 3), a_view(rng, 3))), seeded(lambda r: r))
def test_overlap(setting, pair, rng):
    a, b = pair
    if rng.random() < 0.5:  # two slices of one tensor
        b = {**b, "strides": a["strides"], "sizes": [rng.choice((s, "1", "2")) for s in a["sizes"]]}
    query = {"op": "overlap", **setting, "a": a, "b": b}

    def shares(point):
        first, second = (oracles.addresses(*oracles.concrete(view, point)) for view in (a, b))
        return not set(first).isdisjoint(second)

    if result := ask(query):
        assert_check(query, result["disjoint"], a, b, shares)
