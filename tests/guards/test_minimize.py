import pytest

from symshape import ShapeEnv, answer
from tests import oracles
from tests.shares import deciding
from tests.strategies import seeded


@pytest.mark.parametrize(
    ("guards", "kept"),
    [
        (["n >= 0", "n + 1 > n"], []),
        (["n >= 4", "n > 7", "n != 3"], ["n >= 8"]),
        (["n//4 != 0", "n//4 != 1"], ["n >= 8"]),
        (["n <= 5", "n >= 5"], ["n == 5"]),
        (["n <= k", "k <= n"], ["k == n"]),
        (["n % 4 == 0", "n % 6 == 0"], ["n % 12 == 0"]),
        (["n % 4 == 1", "n % 3 == 2", "n % 2 == 1"], ["n % 12 == 5"]),
        (["n//2 == (n + 1)//2"], ["n % 2 == 0"]),
        (["k != 0", "n % k == 0"], ["n % k == 0"]),
        (["k//k == 1"], ["k >= 1"]),
        (["n != 0", "n != 1", "n != 2"], ["n >= 3"]),
        (["n*n < 50", "n != 7"], ["n <= 6"]),
        (["n < 100", "n != 99"], ["n <= 98"]),
        (["k == 0 or n % k == 0"], ["k == 0 or n % k == 0"]),
        (["n > 5", "k > 1", "n < 3"], ["False"]),
    ],
)
def test_guards_are_dropped_and_merged(guards, kept):
    symbols = {"n": {"min": 0}, "k": {"min": 0}}
    result = answer({"op": "guards", "symbols": symbols, "guards": guards})
    assert (result["guards"], result["irredundant"]) == (kept, True)


def test_a_merged_guard_has_the_lines_of_its_parts():
    env = ShapeEnv()
    n = env.size("n", hint=24)
    assert n % 4 == 0
    assert n > 2
    assert n % 6 == 0
    assert n > 12
    lines = [guard.sources[0].line for guard in env.guards]
    kept = {g.condition: [source.line for source in g.sources] for g in env.guards.minimize()}
    assert kept == {"n % 12 == 0": [lines[0], lines[2]], "n >= 13": [lines[3]]}


def test_a_lower_bound_has_the_lines_of_the_guards_that_make_it():
    env = ShapeEnv()
    n = env.size("n", hint=24)
    assert n != 2
    assert n // 4 != 0
    assert n // 4 != 1
    (kept,) = env.guards.minimize()
    assert kept.condition == "n >= 8"
    assert kept.sources == tuple(guard.sources[0] for guard in env.guards[1:])


def guards_like_a_models(rng):
    def size():
        name = rng.choice("nk")
        return rng.choice((name, f"({name} + {rng.randint(0, 3)})//{rng.randint(2, 4)}"))

    forms = (
        *("{x} != 0", "{x} != 1", "{x} != {c}", "{x} >= {c}", "{x} <= 9 + {c}", "max(1, {x}) > 1"),
        *("({x}) % 2 == 0", "({x}) % 3 != 1", "({x})*({y}) > {c}", "{x} != {y}"),
        "({x}) % ({y}) == 0",
    )
    count = rng.randint(2, 9)
    return [rng.choice(forms).format(x=size(), y=size(), c=rng.randint(1, 4)) for _ in range(count)]


@deciding(1, seeded(guards_like_a_models), examples=60)
def test_the_same_points_pass_and_no_guard_is_spare(guards):
    symbols = {"n": {"min": 0, "max": 20}, "k": {"min": -2, "max": 20}}
    result = answer({"op": "guards", "symbols": symbols, "guards": guards})
    failures = set()
    for point in oracles.points(symbols):
        failed = tuple(guard for guard in result["guards"] if not oracles.value(guard, point))
        assert all(oracles.value(guard, point) for guard in guards) == (not failed)
        failures.add(failed)
    yield result["irredundant"]
    assert {(guard,) for guard in result["guards"]} <= failures


def test_a_guard_does_not_prove_itself_redundant():
    env = ShapeEnv()
    n = env.size("n", hint=8)
    assert n > 4
    assert [guard.condition for guard in env.guards.minimize()] == ["n >= 5"]
    env.assume(n >= 6)
    assert len(env.guards.minimize()) == 0


def test_a_large_models_guards_shrink():
    symbols = {f"s{i}": {"min": 1, "hint": 4096} for i in range(20)}
    guards = [f"(s{i % 20} - 1)//{2 + i // 20} + 1 != 1" for i in range(1300)]
    result = answer({"op": "guards", "symbols": symbols, "guards": guards, "timeout_ms": 60_000})
    assert result["guards"] == [f"s{i} >= 67" for i in range(20)]
