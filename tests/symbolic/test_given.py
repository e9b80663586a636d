"""What an answer rests on, and what two environments or two symbols must not share."""

import copy
import itertools
import pickle

import pytest
import sympy
from typer.testing import CliRunner

from symshape import (
    InvalidError,
    ShapeEnv,
    SymbolicShapeMeta,
    SymInt,
    answer,
    check_disjoint,
    sym_not,
)
from symshape.cli.app import app

CLAIMS = [
    ("n % d < d", [], "always", ["d != 0"]),
    ("n % d < d", ["d > 0"], "always", []),
    ("n % d < d", ["n % d == 0"], "always", []),
    ("d == 0 or n % d < d", [], "always", []),
    ("d//d == 1", [], "always", ["d != 0"]),
    ("n % d >= d", [], "never", ["d != 0"]),
    ("n % d == 0", [], "sometimes", ["d != 0"]),
    ("n//d//(n + d + 1) == 0", [], "always", ["d != 0"]),
    ("d % n + n % d >= 0", [], "always", ["n != 0", "d != 0"]),
    ("floor(n/49*49) == n", [], "always", ["fractions are exact"]),
    ("(T.int32(n)) >= int64(0)", [], "always", ["int32() does not wrap"]),
]


@pytest.fixture
def env():
    env = ShapeEnv()
    env.size("n", hint=8), env.size("d", hint=4)
    return env


@pytest.mark.parametrize(("claim", "assume", "verdict", "given"), CLAIMS)
def test_the_library_and_the_query_list_the_same(env, claim, assume, verdict, given):
    for fact in assume:
        env.assume(fact)
    result = env.prove(claim)
    assert (result.verdict, result.given) == (verdict, tuple(given))
    symbols = {name: {"min": 0} for name in "nd"}
    result = answer({"op": "prove", "symbols": symbols, "assume": assume, "claim": claim})
    assert (result["verdict"], result["given"]) == (verdict, given)


@pytest.mark.parametrize(("claim", "assume", "verdict", "given"), CLAIMS[:9])
def test_python_agrees_wherever_the_listed_facts_hold(claim, assume, verdict, given):
    def holds(fact, point):
        try:
            return eval(fact, point)
        except ZeroDivisionError:
            return False

    points = [{"n": n, "d": d} for n, d in itertools.product(range(6), repeat=2)]
    values = {eval(claim, p) for p in points if all(holds(f, p) for f in (*assume, *given))}
    assert values == {"always": {True}, "never": {False}, "sometimes": {True, False}}[verdict]


def test_guards_are_listed_where_the_proof_needs_them(env):
    n, d = SymInt("n", env), SymInt("d", env)
    assert str(env.prove(n % d < d)) == "always, given d != 0"
    assert n % 4 == 0 and n < 100
    assert env.prove(n % 2 == 0).given == ("n % 4 == 0",)
    assert env.satisfiable(n % 2 == 1).given == ("n % 4 == 0",)
    assert env.prove(n + 1 > 0).given == env.prove(n == 8).given == ()


def test_a_result_keeps_the_facts_of_its_own_time(env):
    result = env.prove("n % d < d")
    env.assume("d > 0")
    assert pickle.loads(pickle.dumps(result)).given == ("d != 0",)
    assert ">always</b> <code>given d != 0" in result._repr_html_()


def test_a_layout_is_judged_only_where_no_size_is_negative():
    env = ShapeEnv()
    n = env.size("n", max=4)
    view = SymbolicShapeMeta([n - 3], [2])
    assert str(env.prove(view.is_contiguous)) == "always, given n >= 3"
    assert str(env.prove((n > 0) & sym_not(view.is_contiguous))) == "never, given n >= 3"
    assert str(check_disjoint(view, SymbolicShapeMeta([1], [1], 1))) == "proved, given n >= 3"
    assert not env.guards


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["prove", "n % d < d"], "always, given d != 0 (by bounds)"),
        (["simplify", "n*d//d"], "  given d != 0"),
        (["layout", "n - 3 : 1"], "given n >= 3"),
        (["overlap", "n//d : 1", "1 : 1 : n"], "disjoint: proved, given d != 0"),
        (["guards", "floor(n/2) > 0"], "# given fractions are exact"),
    ],
)
def test_the_command_shows_them(arguments, line):
    assert line in CliRunner().invoke(app, [*arguments, "-s", "n,d"]).stdout.splitlines()


def test_a_pasted_claim_lists_them():
    (claim,) = answer({"op": "explain", "text": "Eq(floor(u0/u1), FloorDiv(u0, u1))"})["claims"]
    assert claim["given"] == ["u1 != 0", "fractions are exact"]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_shares_nothing_with_its_original(env, duplicate):
    env.assume("n > 1")
    twin = duplicate(env)
    assert twin.guards == env.guards
    for changed, other in ((twin, env), (env, twin)):
        before = other.guards
        changed.assume("n % 4 == 0" if changed is twin else "d % 4 == 0")
        assert changed.size("k", hint=5 if changed is twin else 6) > 2
        assert other.guards == before
    assert (SymInt("k", twin).hint, SymInt("k", env).hint) == (5, 6)
    assert env.prove("n % 4 == 0").verdict == twin.prove("d % 4 == 0").verdict == "sometimes"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (sympy.Dummy("n"), sympy.Dummy("n")),
        (sympy.Dummy("n"), sympy.Symbol("n")),
        (sympy.Symbol("n", even=True), sympy.Symbol("n", odd=True)),
    ],
)
def test_two_sympy_symbols_with_one_name_do_not_merge(env, a, b):
    result = env.prove(sympy.Eq(a, b, evaluate=False))
    assert result.verdict == "unknown" and "two different SymPy symbols" in result.reason
    with pytest.raises(InvalidError, match="two different SymPy symbols are called `n`"):
        SymInt(a - b, env)
    env.assume(a > 3)
    assert env.prove(a > 2).verdict == env.prove(SymInt("n", env).expr > 2).verdict == "always"
    assert env.prove(b > 2).verdict == env.satisfiable(b < 2).verdict == "unknown"
