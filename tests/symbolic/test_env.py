import inspect
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
import z3

from symshape import (
    ContradictionError,
    InvalidError,
    ShapeEnv,
    UndecidedError,
    definitely_false,
    definitely_true,
    guard_or_false,
    guard_or_true,
    sym_max,
)


@pytest.fixture
def env():
    return ShapeEnv()


def recorded(env):
    return [guard.condition for guard in env.guards]


def test_the_four_verdicts(env):
    n = env.size("n", hint=30, min=1)
    padded = (n + 7) // 8 * 8
    assert [str(env.prove(c)) for c in (padded >= n, padded < 8)] == ["always", "never"]
    assert str(env.prove(padded == n)) == "sometimes: true at n=8, false at n=1"

    hard = ShapeEnv(timeout_ms=20)
    x, y, z = (hard.size(name, min=1) for name in "xyz")
    verdict = hard.prove(x**5 + y**5 == z**5)
    assert (verdict.verdict, verdict.true_at) == ("unknown", None)
    assert verdict.false_at == {"x": 1, "y": 1, "z": 1}
    assert "20 ms" in verdict.reason
    with pytest.raises(TypeError):
        bool(verdict)
    with pytest.raises(UndecidedError, match="budget"):
        bool(x**5 + y**5 == z**5)


def test_a_branch_follows_the_hint_and_remembers_its_line(env):
    n = env.size("n", hint=30)
    line, taken = inspect.currentframe().f_lineno, "even" if n % 2 == 0 else "odd"
    assert not n > 64
    assert (taken, recorded(env)) == ("even", ["n % 2 == 0", "n <= 64"])
    assert env.guards[0].sources == ((__file__, line),)


def test_what_is_proved_records_nothing_and_a_guard_is_a_fact(env):
    n = env.size("n", hint=32)
    assert n >= 0
    assert not definitely_true(n >= 1)
    assert not definitely_false(n >= 1)
    assert n % 8 == 0
    assert n % 4 == 0
    assert definitely_false(n == 3)
    assert recorded(env) == ["n % 8 == 0"]


def test_an_undecided_branch_shows_the_way_out(env):
    k = env.size("k")
    with pytest.raises(UndecidedError) as raised:
        bool(k % 4 == 0)
    first, *rest = str(raised.value).splitlines()
    assert (
        first == f"{__file__}:{raised.tb.tb_lineno}: cannot branch on `k % 4 == 0`: k has no hint."
    )
    assert rest[:2] == [
        "  true at k=0, false at k=1",
        "  If it always holds, say so: env.assume(k % 4 == 0)",
    ]
    assert (raised.value.true_at, raised.value.false_at) == ({"k": 0}, {"k": 1})
    env.assume(k % 4 == 0)
    assert k % 4 == 0
    assert recorded(env) == []


def test_guard_or_falls_back_only_without_a_hint(env):
    n, k = env.size("n", hint=3), env.size("k")
    assert (guard_or_false(k == 1), guard_or_true(k == 1)) == (False, True)
    assert (guard_or_false(k >= 0), guard_or_true(k < 0)) == (True, False)
    assert recorded(env) == []
    assert (guard_or_false(n > 2), guard_or_true(n > 5)) == (True, False)
    assert recorded(env) == ["n >= 3", "n <= 5"]


def test_int_specialises_unless_the_value_is_proved(env):
    n, k, fixed = env.size("n", hint=6), env.size("k"), env.size("fixed", min=8, max=11)
    assert (int(fixed // 4), recorded(env)) == (2, [])
    assert (list(range(n // 2)), recorded(env)) == ([0, 1, 2], ["n//2 == 3"])
    with pytest.raises(UndecidedError, match="cannot make an int of `k`"):
        int(k)


def test_a_refused_assumption_names_its_cause_and_changes_nothing(env):
    n, k = env.size("n", hint=30), env.size("k")
    env.assume(k <= n)
    env.assume(k % 2 == 0)
    with pytest.raises(ContradictionError, match="the hints n=30 break it"):
        env.assume(n > 100)
    with pytest.raises(ContradictionError, match="the hints n=30 break it"):
        env.assume(k > 100)
    with pytest.raises(ContradictionError, match="satisfies `n >= k` and `k > n`"):
        env.assume(k > n)
    assert len(env.guards.assumptions) == 2
    assert env.prove(k > 100).verdict == "sometimes"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": "n"}, InvalidError),
        ({"name": "a\nb"}, InvalidError),
        ({"name": "m", "hint": -1}, InvalidError),
        ({"name": "m", "min": 5, "max": 4}, ContradictionError),
        ({"name": "m", "min": 1.5}, TypeError),
    ],
)
def test_a_bad_declaration_is_refused(env, options, error):
    env.size("n")
    with pytest.raises(error):
        env.size(**options)
    assert env.guards.symbols == ("n",)


def test_a_scope_ends_and_its_guards_are_conditional(env):
    n, m = env.size("n", hint=8), env.size("m", hint=5)
    with pytest.raises(KeyError), env.assuming(n % 8 == 0):
        assert definitely_true(n % 4 == 0)
        assert m > 2
        raise KeyError
    assert not definitely_true(n % 4 == 0)
    assert not definitely_true(m > 2)
    assert recorded(env) == ["n % 8 != 0 or m >= 3"]


def test_a_scope_that_the_hints_break_is_ordinary(env):
    n, d = env.size("n", hint=8), env.size("d", hint=0)
    with env.assuming(d > 0):
        assert d != 0
        assert (n // d).hint is None
    assert recorded(env) == []


def test_a_hint_that_does_not_apply_is_not_followed(env):
    n, z = env.size("n", hint=30, min=1), env.size("z", hint=0)
    with env.assuming(z > 0):
        quotient = n // z
    with pytest.raises(UndecidedError):
        bool((quotient > 2) | (z == 0))
    with env.assuming(n > 100), pytest.raises(UndecidedError):
        int(n)
    assert recorded(env) == []


def test_a_dead_scope_is_unsatisfiable_and_proves_nothing_vacuously(env):
    n = env.size("n", min=4)
    assert env.satisfiable(n % 5 == 2).at == {"n": 7}
    with env.assuming(n < 2):
        assert env.satisfiable().verdict == "unsat"
        with pytest.raises(ContradictionError, match="n <= 1"):
            env.prove(n == 9)


def test_threads_do_not_share_a_scope(env):
    n, together = env.size("n"), Barrier(4)

    def residues_proved(residue):
        with env.assuming(n % 4 == residue):
            together.wait()
            return [r for r in range(4) if definitely_true(n % 4 == r)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(residues_proved, range(4))) == [[0], [1], [2], [3]]


def test_threads_lose_no_guard(env):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda i: bool(env.size(f"s{i}", hint=9) > 3), range(60)))
    assert sorted(recorded(env)) == sorted(f"s{i} >= 4" for i in range(60))


def test_explaining_simplifying_and_exporting_a_question(env):
    n, k, m = env.size("n", min=1), env.size("k"), env.size("m")
    for fact in (k <= n, m > 3, "n <= 64"):
        env.assume(fact)
    assert env.prove(k < 100, explain=True).needs == ("n >= k", "n <= 64")
    assert env.bounds(k + n % 8) == (0, 70)
    assert str(env.simplify(sym_max(n, k, 1) + (64 * m + k) // 128)) == "n + (k + 64*m)//128"
    assert str(env.simplify((k <= 64) & (m > 9))) == "m >= 10"
    for claim, status in ((k < 100, z3.unsat), (k < 64, z3.sat)):
        solver = z3.Solver()
        solver.from_string(env.to_smtlib(claim))
        assert solver.check() == status
    assert recorded(env) == []
