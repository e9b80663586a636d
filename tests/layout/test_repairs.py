"""Repairs of views, against the lists of their addresses."""

import itertools
import pickle

import pytest

from symshape import (
    ShapeEnv,
    SymbolicShapeMeta,
    SymTensor,
    answer,
    check_disjoint,
    check_non_overlapping,
)
from symshape_solver import budget
from tests import oracles
from tests.shares import deciding
from tests.strategies import seeded

SIZES = ("m", "n", "n", "2", "n + 1", "(n + 1)//2")
STRIDES = ("1", "1", "2", "3", "s", "s", "n", "-1", "-s", "2*s", "0")
OFFSETS = ("0", "p", "p", "n", "1", "p + s")


def view(sizes, strides, offset=0):
    return {"sizes": sizes.split(), "strides": strides.split(), "offset": offset}


def repair_of(symbols, a, b=None):
    query = {"op": "overlap", "a": a, "b": b} if b else {"op": "layout", **a}
    result = answer(query | {"symbols": symbols, "repair": True})
    return result["disjoint" if b else "non_overlapping"]


@pytest.mark.parametrize(
    ("views", "hints", "repair"),
    [
        ([view("m n", "s 1")], {}, "s >= n"),
        ([view("m n", "s 1")], {"m": 1, "n": 5, "s": 0}, "s >= n or m <= 1"),
        ([view("m n", "0 1")], {}, "m <= 1"),
        ([view("n", "x")], {}, "x != 0"),
        ([view("n", "1", "p"), view("n", "1", "q")], {}, "q >= n + p or p >= n + q"),
        ([view("m n", "s 1"), view("m n", "s 1", "n")], {}, "s >= 2*n"),
        ([view("(n+1)//2", "1"), view("(n+1)//2", "1", "n//2")], {}, "n % 2 == 0"),
        ([view("n", "1"), view("n", "1")], {}, None),
        ([view("n", "1"), view("n", "1")], {"n": 0}, "n == 0"),
    ],
)
def test_a_repair_is_the_natural_condition(views, hints, repair):
    symbols = {name: {"min": 0, "hint": hints.get(name)} for name in "mnspq"} | {"x": {}}
    assert repair_of(symbols, *views)["repair"] == repair


def test_a_pause_of_the_process_does_not_lose_the_repair(monkeypatch):
    def repair_with_a_pause(before_reading):
        readings = itertools.count()
        monkeypatch.setattr(budget, "monotonic", lambda: float(next(readings) >= before_reading))
        found = repair_of({name: {"min": 0} for name in "mn"}, view("m n", "0 1"))
        return found.get("repair"), next(readings)

    _, readings = repair_with_a_pause(0)
    for moment in range(0, readings, max(1, readings // 150)):
        assert repair_with_a_pause(moment)[0] == "m <= 1", moment


def random_views(rng):
    def one():
        rank = rng.randint(1, 2)
        sizes, strides = rng.choices(SIZES, k=rank), rng.choices(STRIDES, k=rank)
        return {"sizes": sizes, "strides": strides, "offset": rng.choice(OFFSETS)}

    a = one()
    b = rng.choice((None, one(), a | {"offset": rng.choice(OFFSETS)}))
    spans = {"m": (0, 3), "n": (0, 4), "s": (rng.choice((0, 0, -3)), 6), "p": (0, 9)}
    return a, b, spans, {name: rng.randint(*span) for name, span in spans.items()}


def collides(a, b, point):
    first = list(oracles.addresses(*oracles.concrete(a, point)))
    if b is None:
        return len(set(first)) < len(first)
    return not set(first).isdisjoint(oracles.addresses(*oracles.concrete(b, point)))


@deciding(1, seeded(random_views), examples=70)
def test_a_repair_excludes_every_collision_and_keeps_safe_hints(case):
    a, b, spans, hints = case
    symbols = {name: {"min": low, "hint": hints[name]} for name, (low, _) in spans.items()}
    check = repair_of(symbols, a, b)
    if check["verdict"] == "proved":
        assert "repair" not in check
        return
    repair = check["repair"]
    if not collides(a, b, hints):
        yield repair is not None and oracles.value(repair, hints)
    used = [name for name in spans if name in str((*a.values(), *(b or {}).values(), repair))]
    for values in itertools.product(*(range(spans[n][0], spans[n][1] + 1) for n in used)):
        point = hints | dict(zip(used, values, strict=True))
        assert not (repair and oracles.value(repair, point) and collides(a, b, point)), point


def test_a_plain_query_looks_for_no_repair():
    result = answer({"op": "layout", "symbols": {"n": {}, "s": {}}, **view("n", "s")})
    assert "repair" not in result["non_overlapping"]


def test_a_required_repair_gives_the_proof():
    env = ShapeEnv()
    n, p, q = (env.size(name, hint=hint) for name, hint in {"n": 4, "p": 0, "q": 4}.items())
    a, b = SymbolicShapeMeta([n], [1], p), SymbolicShapeMeta([n], [1], q)
    check = pickle.loads(pickle.dumps(check_disjoint(a, b)))
    assert check.verdict == "refuted" and check.repair[0].sources[0].file == __file__
    env.require(check.repair)
    assert check_disjoint(a, b).verdict == "proved" and check_disjoint(a, b).repair is None


def test_a_repair_tests_the_scope_that_its_proof_rests_on():
    env = ShapeEnv()
    m, n, k, ld = (env.size(name, min=2) for name in ("m", "n", "k", "ld"))
    with env.assuming(ld >= n):
        check = check_non_overlapping(SymbolicShapeMeta([k, m, n], [64, ld, 1]))
    assert check.repair.failed_guard({"m": 2, "n": 4, "k": 2, "ld": 4}) is None
    assert check.repair.failed_guard({"m": 2, "n": 4, "k": 2, "ld": 3}).condition == "ld >= n"


def test_a_size_without_a_hint_may_have_any_value():
    env = ShapeEnv()
    m, n, ld = env.size("m", hint=1), env.size("n"), env.size("ld")
    repair = check_non_overlapping(SymbolicShapeMeta([m, n], [ld, 1])).repair
    assert repair.failed_guard({"m": 1, "n": 9, "ld": 0}) is None


def test_tensors_have_repairs():
    env = ShapeEnv()
    n, k = env.size("n", hint=4, min=1), env.size("k", hint=6, min=1, max=50)
    env.assume(n <= 50)
    x = SymTensor.empty(200)
    check = x.narrow(0, 0, n).is_disjoint_from(x.narrow(0, k, n))
    assert check.counterexample and [guard.condition for guard in check.repair] == ["k >= n"]
    check = x.as_strided([2, n], [k, 1]).is_non_overlapping()
    assert check.counterexample and [guard.condition for guard in check.repair] == ["k >= n"]


def test_tensors_that_share_a_storage_at_some_sizes_are_safe_at_the_others():
    env = ShapeEnv()
    n = env.size("n", hint=4, min=1)
    x = SymTensor.empty(n, 3).t()
    repair = x.contiguous().is_disjoint_from(x).repair
    assert [size for size in range(1, 5) if repair.failed_guard({"n": size})] == [1]
