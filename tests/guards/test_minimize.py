import pytest

from symshape import ShapeEnv, answer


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
