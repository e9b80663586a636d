import copy
import math

import pytest
import sympy
from hypothesis import given

from symshape import (
    InvalidError,
    LimitError,
    ShapeEnv,
    SymBool,
    SymInt,
    UnsupportedError,
    next_power_of_2,
    sym_ite,
    sym_max,
    sym_min,
    sym_not,
)
from tests.oracles import points, value
from tests.strategies import NAMES, a_point, conditions, integers

BOX = list(points({name: {"min": -4, "max": 4} for name in NAMES}))[::11]


@pytest.fixture
def env():
    return ShapeEnv()


@given(integers(bits=True), a_point())
def test_bits_give_the_same_value_wherever_their_guards_pass(text, hints):
    env = ShapeEnv()
    symbols = {name: env.size(name, hint=hint, min=None) for name, hint in hints.items()}
    functions = {"min": sym_min, "max": sym_max, "next_power_of_2": next_power_of_2}
    try:
        traced = SymInt(eval(text, {**symbols, **functions}), env)
    except (InvalidError, ZeroDivisionError):
        assert value(text, hints) is None
        return
    assert traced.hint == value(text, hints)
    for point in BOX:
        if env.guards.failed_guard(point) is None:
            assert traced.evaluate(point) == value(text, point)


def test_a_count_is_guarded_unless_it_is_proved_not_negative(env):
    n, k, huge = env.size("n"), env.size("k", min=None), env.size("huge", hint=10**9)
    shifted = (2**n + (n << huge)) >> k
    assert [guard.condition for guard in env.guards] == ["k >= 0"]
    assert (2**huge).hint is None
    assert bool(2**huge > huge)
    with pytest.raises(InvalidError, match="negative exponent or shift count"):
        shifted.evaluate({"n": 1, "k": -1, "huge": 0})
    with pytest.raises(LimitError):
        shifted.evaluate({"n": 1, "k": 0, "huge": 10**9})


@given(integers() | conditions(), a_point())
def test_python_code_gives_the_same_value_wherever_its_guards_pass(text, hints):
    env = ShapeEnv()
    symbols = {name: env.size(name, hint=hint, min=None) for name, hint in hints.items()}
    traced = value(text, {**symbols, "min": sym_min, "max": sym_max})
    assert (traced is None) == (value(text, hints) is None)
    if traced is not None:
        traced = SymInt(traced, env)
        assert traced.hint == value(text, hints)
        assert env.guards.failed_guard(hints) is None
        for point in BOX:
            if env.guards.failed_guard(point) is None:
                assert traced.evaluate(point) == value(text, point)


@pytest.mark.parametrize(
    "text",
    [
        *("7 - n", "7 + n", "3*n", "20//(n + 9)", "20 % (n + 9)", "divmod(n, -3)[1]", "+n", "~n"),
        *("divmod(20, n + 9)[0]", "n << 3", "n >> 2", "n & 7", "n & ~3", "3 & n", "n**3", "n**0"),
        *("n & 5", "n | -6", "9 ^ n", "n & -n", "n ^ n >> 1", "2**(n + 8)", "-77 >> n + 8"),
        *("round(n)", "math.floor(n)", "math.ceil(n)", "math.trunc(n)", "n + True", "3 < n"),
        *("(n > 0) + n", "2 - (n > 0)", "(n > 0)*5", "(n > 0) ^ (n % 2 == 0)", "True & (n > 0)"),
        *("(n > 0) | (n < -2)", "(n > 0) == (n > 2)", "(n > 0) != False", "(n > 0) == 1"),
    ],
)
def test_each_operator_is_pythons(env, text):
    result = value(text, {"n": env.size("n", min=-8), "math": math})
    for n in range(-8, 9):
        assert result.evaluate({"n": n}) == value(text, {"n": n, "math": math})
    assert len(env.guards) == 0


def test_expression_and_hint(env):
    n, k = env.size("n", hint=30, min=1), env.size("k")
    padded = (n + 7) // 8 * 8
    assert isinstance(padded.expr, sympy.Expr)
    assert (padded.hint, padded.expr.subs(n.expr, 9), padded.evaluate({"n": 9})) == (32, 16, 16)
    assert ((n + k).hint, (n + k - k).hint) == (None, 30)
    assert [b.hint for b in (n > 5, k > 3, (n > 5) | (k > 3), (n < 5) & (k > 3))] == [
        *(True, None, True, False)
    ]
    assert env.prove(padded == padded.expr).verdict == "always"
    assert SymInt(padded.expr, env).key == padded.key
    assert SymBool((n > k).expr, env).key == (k < n).key


def test_functions_do_not_branch_and_keep_plain_values_plain(env):
    n = env.size("n", hint=3)
    assert [sym_ite(n > 2, n, 9).evaluate({"n": x}) for x in (1, 5)] == [9, 5]
    assert sym_ite(n > 2, n < 9, True).evaluate({"n": 9}) is False
    assert (sym_min(n, 2, 7).hint, sym_max(n, 2).hint, sym_not(n > 2).hint) == (2, 3, False)
    assert (sym_min(4, 2), sym_max(4, 2), sym_ite(False, 1, 2), sym_not(True)) == (2, 4, 2, False)
    assert len(env.guards) == 0


def test_values_are_unhashable_and_immutable(env):
    n = env.size("n")
    for symbolic in (n, n > 0):
        with pytest.raises(TypeError):
            hash(symbolic)
        assert copy.copy(symbolic) is symbolic and copy.deepcopy(symbolic).key == symbolic.key
    assert len({(n + 1).key, (1 + n).key, n.key, ShapeEnv().size("n").key}) == 3


@pytest.mark.parametrize(
    ("text", "error"),
    [
        *(("n / 2", TypeError), ("n + 0.5", TypeError), ("n == 2.0", TypeError)),
        *(("math.sqrt(n)", TypeError), ("(n > 0) & n", TypeError), ("n + '1'", TypeError)),
        *(("3**n", UnsupportedError), ("n & 0.5", TypeError), ("n**-1", InvalidError)),
        *(("n << -1", InvalidError), ("1 << n - 3", InvalidError), ("n >> 10**9", LimitError)),
        *(("n + other", InvalidError), ("(n > 0) & (other > 0)", InvalidError)),
        *(("n**10**9", LimitError), ("n.evaluate({})", InvalidError)),
    ],
)
def test_what_makes_no_sense_is_refused(env, text, error):
    with pytest.raises(error):
        value(text, {"n": env.size("n", hint=2), "other": ShapeEnv().size("n"), "math": math})
    assert len(env.guards) == 0


def test_dividing_guards_the_divisor_unless_it_is_proved_nonzero(env):
    n, k, zero = env.size("n", min=1), env.size("k"), env.size("z", hint=0)
    assert str(k // n) == "k//n"
    assert len(env.guards) == 0
    quotient = n // k
    assert str(k // k) == "1"
    assert [guard.condition for guard in env.guards] == ["k != 0"]
    for divisor in (zero, n - n, 0):
        with pytest.raises(ZeroDivisionError):
            n % divisor
    with pytest.raises(ZeroDivisionError):
        quotient.evaluate({"n": 1, "k": 0})


def test_numpy_integers_mix(env):
    numpy = pytest.importorskip("numpy", reason="NumPy is not installed")
    n = env.size("n", hint=numpy.int64(3))
    assert ((numpy.int32(2) * n + numpy.int64(1)).hint, len(env.guards)) == (7, 0)
    with pytest.raises(TypeError):
        n.__eq__(numpy.array(3))
