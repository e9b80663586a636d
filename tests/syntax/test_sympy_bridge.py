import pytest
import sympy
from hypothesis import given

from symshape import InvalidError, ShapeEnv, SymBool, SymInt, UnsupportedError
from symshape.syntax.arrange import arrange
from symshape.syntax.parser import parse
from symshape.syntax.sympy_bridge import from_sympy, to_latex, to_sympy
from tests.oracles import value
from tests.strategies import NAMES, a_point, condition, conditions, integers, poly

a, b, c = sympy.symbols("a b c", integer=True)


@pytest.fixture
def env():
    env = ShapeEnv()
    for name in NAMES:
        env.size(name, min=None)
    return env


@given(integers(), a_point())
def test_an_integer_keeps_its_value_there_and_back(text, point):
    expr = to_sympy(arrange(poly(text)))
    if (expected := value(text, point)) is not None:
        assert expr.xreplace({s: sympy.Integer(point[s.name]) for s in (a, b, c)}) == expected
        assert from_sympy(expr, NAMES).evaluate(point) == expected


@given(conditions(), a_point())
def test_a_condition_keeps_its_truth_there_and_back(text, point):
    expr = to_sympy(arrange(condition(text)))
    if (expected := value(text, point)) is not None:
        assert bool(from_sympy(expr, NAMES).evaluate(point)) == expected


@given(integers(2, bits=True), a_point())
def test_bits_keep_their_value_in_sympy_and_back(text, point):
    expr = to_sympy(arrange(poly(text)))
    if (expected := value(text, point)) is not None:
        assert from_sympy(expr, NAMES).evaluate(point) == expected
        assert (
            expr.xreplace({s: sympy.Integer(point[s.name]) for s in expr.free_symbols}) == expected
        )


def test_sympys_powers_of_two_are_read_and_ours_stay_inert(env):
    assert SymInt(sympy.floor(b / 2**a) + 4**a, env).evaluate({"a": 2, "b": -9}) == -3 + 16
    power = SymInt("2**a", env).expr
    assert [str(power.subs(a, k)) for k in (3, -1, 10**9)] == [
        "8",
        "LShift(1, -1)",
        "LShift(1, 1000000000)",
    ]


def test_our_remainder_escapes_sympys_wrong_rule(env):
    expr = SymInt("(2*(a % 3)) % 5", env).expr
    assert [expr.subs(a, n) for n in range(3)] == [0, 2, 4]


@pytest.mark.parametrize(
    "expr",
    [
        sympy.floor(a / 2 - sympy.Rational(1, 2)) + sympy.ceiling(b / 3),
        sympy.Mod(a, -3) * sympy.Max(a, b, 1) - sympy.Min(a, c) ** 2,
        sympy.Abs(a - b) + sympy.sign(c),
        sympy.Piecewise((a, a > b), (c, sympy.Eq(b, 0)), (7, True)),
        sympy.floor(a * (a + 1) / 2),
        sympy.Implies(a > 0, sympy.Xor(b > 0, c > 0, a > 1)),
        sympy.Equivalent(a > 0, sympy.Ne(b, 1)) | ~((a < b) & (c >= 2)),
        sympy.ITE(a > 0, b > 0, c > 0),
        a / 2 > b,
    ],
)
def test_sympys_own_functions_are_read(env, expr):
    ours = (SymInt if isinstance(expr, sympy.Expr) else SymBool)(expr, env)
    for values in ((-3, 0, 2), (2, -1, -2), (1, 1, 0), (5, 2, 3)):
        expected = expr.subs(dict(zip((a, b, c), values, strict=True)))
        assert ours.evaluate(dict(zip(NAMES, values, strict=True))) == expected


@pytest.mark.parametrize(
    ("expr", "error"),
    [
        (a / 2, UnsupportedError),
        (sympy.sin(a), UnsupportedError),
        (3**a, UnsupportedError),
        (sympy.oo, UnsupportedError),
        (sympy.Symbol("z"), InvalidError),
        (1.5, TypeError),
    ],
)
def test_what_is_no_integer_is_refused(env, expr, error):
    with pytest.raises(error):
        SymInt(expr, env)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("8*((n + 7)//8)", r"8 \cdot \left\lfloor \frac{n + 7}{8} \right\rfloor"),
        ("n - (s0 - 1)", r"n - s_{0} + 1"),
        ("n % 4 + 1", r"\left(n \bmod 4\right) + 1"),
        ("(2*n) % 3 == 0", r"\left(\left(2 \cdot n\right) \bmod 3\right) = 0"),
        (
            "(2*(n % 3)) % 5",
            r"\left(\left(2 \cdot \left(n \bmod 3\right)\right) \bmod 5\right)",
        ),
        ("(n + 1)**2", r"\left(n + 1\right)^{2}"),
        ("(n % 3)**2", r"\left(n \bmod 3\right)^{2}"),
        ("(n//2)**2", r"\left\lfloor \frac{n}{2} \right\rfloor^{2}"),
        ("max(1, abs(seq_len))", r"\max\left(1, \left|{\mathit{seq\_len}}\right|\right)"),
        ("min(alpha, xhat)", r"\min\left(\mathit{alpha}, \mathit{xhat}\right)"),
        (
            "n < 1 and (n != 2 or s0 >= 3)",
            r"\left(s_{0} \geq 3 \vee n \neq 2\right) \wedge n \lt 1",
        ),
        (
            "1 if n > 0 else -n",
            r"\begin{cases} 1 & \text{for}\: n \gt 0 \\- n & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_latex(text, latex):
    tree = parse(text, {"n", "s0", "seq_len", "alpha", "xhat"})
    assert to_latex(tree) == rf"$\displaystyle {latex}$"


def test_values_display_as_mathematics_unless_a_name_would_be_read_as_latex():
    env = ShapeEnv()
    n = env.size("n")
    assert (n >= 2)._repr_latex_() == r"$\displaystyle n \geq 2$"
    assert (~(n > 1))._repr_latex_() == r"$\displaystyle n \leq 1$"
    assert (env.size(r"$\input") + 1)._repr_latex_() is None
    assert not env.guards


def test_a_deep_value_displays_as_text(env):
    value, factor = SymInt("a", env), SymInt("b", env)
    for _ in range(60):
        value = value * factor // 3 + 1
    assert value._repr_latex_() is None


def test_a_comparison_of_a_fraction_is_undefined_where_its_denominator_is_zero():
    env = ShapeEnv()
    env.size("a", min=1), env.size("b", min=0)
    a, b = sympy.symbols("a b", integer=True)
    result = env.prove(a / b > 0)
    assert (result.verdict, result.given) == ("always", ("b != 0",))


@pytest.mark.parametrize("guard", ["Eq(k % 2 + n % 2, 0)", "Eq(k % n, 0)", "Eq(Mod(k, n + 1), 0)"])
@pytest.mark.parametrize("division", ["Eq(n/k, 2)", "Eq(n % k, 1)", "Eq(floor(n/k), 2)"])
def test_either_part_of_an_or_may_guard_the_other(guard, division):
    names = {**vars(sympy), **{name: sympy.Symbol(name, integer=True) for name in "nk"}}
    env = ShapeEnv()
    env.size("n", hint=4, min=1), env.size("k", hint=0, min=0)
    env.assume(eval(guard, names) | eval(division, names))
    assert env.prove("k != 0").verdict == "sometimes"
