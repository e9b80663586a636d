import operator
import random
import subprocess
import sys

import pytest
import sympy

from symshape import (
    ContradictionError,
    InvalidError,
    ShapeEnv,
    SymbolicShapeMeta,
    SymBool,
    SymInt,
    UnsupportedError,
    sym_ite,
    sym_max,
)
from tests.oracles import value
from tests.strategies import NAMES, random_integer

OPERATORS = "add sub mul floordiv mod lshift rshift and_ or_ xor eq lt le gt ge".split()


@pytest.fixture
def env():
    return ShapeEnv()


@pytest.mark.parametrize("name", OPERATORS)
def test_sympy_mixes_from_either_side(env, name):
    apply, n, k = getattr(operator, name), env.size("n", min=1), env.size("k", min=1).expr
    for theirs, plain in ((sympy.Integer(6), 6), (k, 3), (2 * k + 1, 7)):
        left, right = apply(theirs, n), apply(n, theirs)
        assert isinstance(left, SymInt | SymBool) and type(left) is type(right)
        assert left.evaluate({"n": 4, "k": 3}) == apply(plain, 4)
        assert right.evaluate({"n": 4, "k": 3}) == apply(4, plain)
    assert not env.guards


def test_powers_conditions_and_functions_mix(env):
    n, k = env.size("n", hint=4, min=1), env.size("k", hint=3).expr
    assert ((sympy.Integer(2) ** n).hint, (SymInt(2, env) ** k).hint) == (16, 8)
    assert [part.hint for part in divmod(sympy.Integer(9), n)] == [2, 1]
    for apply in (operator.and_, operator.or_, operator.xor, operator.eq):
        for theirs, plain in ((k > 5, False), (sympy.true, True), ((k > 1) & (k < 9), True)):
            assert apply(theirs, n > 2).hint is apply(n > 2, theirs).hint is apply(plain, True)
    assert ((k + (n > 2)).hint, sym_max(k, n).hint, sym_ite(k > 5, n, k).hint) == (4, 4, 3)
    assert isinstance(sympy.Integer(2) + SymInt(3), SymInt)
    with pytest.raises(sympy.SympifyError, match=r"give SymPy's functions its `\.expr`"):
        sympy.Max(n, 2)
    with pytest.raises(UnsupportedError, match="fraction"):
        sympy.Rational(1, 2) * n
    assert not env.guards


@pytest.mark.parametrize(
    "stated",
    ["", "positive", "nonnegative", "negative", "nonpositive", "nonzero", "zero", "odd", "even"],
)
@pytest.mark.parametrize("truth", [True, False])
def test_an_adopted_symbol_has_the_values_that_sympy_allows(env, stated, truth):
    assumptions = {stated: truth} if stated else {}
    symbol = sympy.Dummy("s", integer=True, **assumptions)
    ours = env.adopt(symbol)
    assert ours.expr is symbol and (ours // 2 + 1).expr.free_symbols == {symbol}
    for number in range(-3, 4):
        allowed = not stated or getattr(sympy.Integer(number), f"is_{stated}") is truth
        assert env.satisfiable(ours == number).verdict == ("sat" if allowed else "unsat")


def test_adopting_twice_or_after_declaring(env):
    s, t = sympy.symbols("s t", integer=True, positive=True)
    early = env.size("t", hint=2, max=9) + 1
    assert early.expr != t + 1
    total, small = env.adopt(s + t, s < 8, hints={s: 5})
    assert (total.hint, small.hint, env.bounds(env.adopt(t))) == (7, True, (1, 9))
    assert early.expr == t + 1 and not env.guards


@pytest.mark.parametrize(
    ("other", "hints", "error", "message"),
    [
        (sympy.Symbol("x"), {}, InvalidError, "does not know it to be an integer"),
        (sympy.Symbol("n", integer=False), {}, InvalidError, "does not know it to be an integer"),
        (sympy.Symbol("x", prime=True), {}, UnsupportedError, "primality"),
        (sympy.Symbol("x", even=True), {"x": 3}, ContradictionError, "hints x=3"),
        (sympy.Symbol("n", negative=True), {}, ContradictionError, "cannot adopt `n`"),
        (sympy.Symbol("s", odd=True), {}, InvalidError, "two different SymPy symbols"),
        (sympy.Integer(1), {"z": 1}, InvalidError, "in no expression"),
        ("x", {}, TypeError, "takes SymPy expressions"),
    ],
)
def test_a_refused_adoption_changes_nothing(env, other, hints, error, message):
    env.size("n")
    with pytest.raises(error, match=message):
        env.adopt(sympy.Symbol("s", integer=True), other, hints=hints)
    assert env.guards.symbols == ("n",)


def test_a_proof_lists_what_only_sympy_assumed(env):
    n, own = env.size("n"), sympy.Symbol("n", integer=True, positive=True)
    assert SymInt(own + 1, env).expr == own + 1 and n.expr is own
    assert str(env.prove(n.expr > 0)) == "always, given SymPy's assumption n >= 1"
    assert env.prove(n > 0).verdict == "sometimes"
    env.adopt(own)
    assert str(env.prove(n.expr > 0)) == "always"


def test_subs_agrees_with_pythons_integers():
    rng, compared = random.Random(4), 0
    for at in range(150):
        env, text = ShapeEnv(), random_integer(rng, 2, bits=at % 2)
        a, b, _ = (env.size(name, min=None) for name in NAMES)
        point = {name: rng.randint(-6, 9) for name in NAMES}
        moved = {"a": point["b"] - 1, "b": point["a"], "c": 2}
        if None not in (value(text, point), expected := value(text, moved)):
            try:
                replaced = SymInt(text, env).subs({"a": b - 1, b.expr: a, "c": 2})
            except UnsupportedError:
                continue
            assert replaced.free_symbols <= {"a", "b"} and replaced.evaluate(point) == expected
            compared += 1
    assert compared > 80


def test_subs_keeps_pythons_errors_and_a_layouts_domain(env):
    n, k = env.size("n", min=None), env.size("k", min=1)
    assert (n // k > 1).free_symbols == {"n", "k"} and (n > k).subs({"n": "k + 1"}).hint is True
    with pytest.raises(ZeroDivisionError):
        (n // k).subs({"k": 0})
    with pytest.raises(InvalidError, match="negative exponent"):
        (n << k).subs({"k": -1})
    with pytest.raises(InvalidError, match="`m` is not a declared symbol"):
        n.subs({"m": 1})
    with pytest.raises(InvalidError, match="another ShapeEnv"):
        n.subs({"n": ShapeEnv().size("n")})
    contiguous = SymbolicShapeMeta([n], [1]).is_contiguous
    assert env.prove(contiguous.subs({"n": k - 5})).given == ("k >= 5",)


def test_sympy_is_imported_on_first_use():
    program = (
        "import sys, pickle, symshape; n = symshape.ShapeEnv().size('n')\n"
        "pickle.loads(pickle.dumps(symshape.sym_max(n, 2).subs({'n': 3}) > 1)).free_symbols\n"
        "assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
