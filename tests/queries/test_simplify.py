"""The simplifier against Python's own integers, and against Python's own count of operators."""

import ast
import math

import pytest

from symshape import ShapeEnv, answer, sym_max, sym_min
from tests.oracles import admissible_points, value
from tests.random_queries import ask
from tests.shares import deciding
from tests.strategies import (
    COMPARISONS,
    NAMES,
    random_condition,
    random_integer,
    random_setting,
    seeded,
)

FREE = {name: {} for name in NAMES}


def simplified(expr, *assume):
    return answer({"op": "simplify", "symbols": FREE, "assume": list(assume), "expr": expr})


def cost(text):
    """Count the divisions, calls and conditionals, and then all the operators and symbols."""
    costly = size = 0
    for node in ast.walk(ast.parse(text)):
        costly += isinstance(node, ast.FloorDiv | ast.Mod | ast.Call | ast.IfExp)
        if isinstance(node, ast.BoolOp):
            size += len(node.values) - 1
        elif isinstance(node, ast.UnaryOp):
            size += not isinstance(node.operand, ast.Constant)
        else:
            size += isinstance(node, ast.BinOp | ast.Compare | ast.IfExp | ast.Name)
    return costly, size


@pytest.mark.parametrize(
    ("expr", "assume", "simpler"),
    [
        ("a == b and a != b", [], "False"),
        ("a < b or a == b", [], "b >= a"),
        ("a > 2 and b > 0 and a < 4", [], "a == 3 and b >= 1"),
        ("a > 0 and max(a, 1) == b", [], "a >= 1 and a == b"),
        ("a % 6 == 1 and a//6 == 2", [], "a == 13"),
        ("b != 0 and a//b > 0", [], "b != 0 and a//b > 0"),
        ("a//2 > 3", [], "a >= 8"),
        ("a//b >= c", ["b > 0"], "a >= b*c"),
        ("a//16 == 0", ["a >= 0"], "a <= 15"),
        ("min(a, 7) == 7", [], "a >= 7"),
        ("max(a, b) > max(a, c)", [], "b > max(a, c)"),
        ("(b if a > 0 else 1) == 3", [], "a >= 1 and b == 3"),
        ("max(a, 0) if a > 0 else b", [], "a if a >= 1 else b"),
        ("b if a < 0 else abs(a) + 1", [], "b if a <= -1 else a + 1"),
        ("(b if c > 0 else 0) if a > 0 else 0", [], "b if a >= 1 and c >= 1 else 0"),
        ("(a if c == 0 else 1)*(2 if c == 0 else b)", [], "2*a if c == 0 else b"),
        ("min(3 - a, 2)", [], "min(3 - a, 2)"),
        ("-max(-2, a - 3)", [], "min(2, 3 - a)"),
        ("min(a//3, b//3)", [], "min(a, b)//3"),
        ("max(a//3 + 1, b//3)", [], "max(a + 3, b)//3"),
        ("max(min(a, c), min(b, c))", [], "min(c, max(a, b))"),
        ("min(a, max(b, min(a + 1, c)))", [], "min(a, max(b, c))"),
        ("a - a//2", [], "(a + 1)//2"),
        ("a//4 - a//8", [], "(a + 4)//8"),
        ("(6*a + 6)//7", ["0 <= a < 7"], "a"),
        ("max(1, a + 1)*(b + 1)*(c + 1)*(a + b)", ["a >= 0"], "(a + 1)*(b + 1)*(c + 1)*(a + b)"),
        ("truncdiv(a, 4)", ["a >= 0"], "a//4"),
        ("truncmod(truncdiv(truncmod(a, 20), 2)*2, 4)", [], None),
    ],
)
def test_each_rule(expr, assume, simpler):
    assert simplified(expr, *assume)["expr"] == (simpler or expr)


@pytest.mark.parametrize(
    ("expr", "assume", "bounds"),
    [
        ("9*(a + b) - a*b", ["1 <= a <= 17", "1 <= b <= 17"], (17, 145)),
        ("a*a*b", ["a >= 1", "b >= 1", "(a + a % 2)//2 != 1", "b % 4 == 3"], (27, None)),
        ("a - b*c", ["0 <= a < b*c", "b >= 1", "c >= 1"], (None, -1)),
    ],
)
def test_the_range_is_tight(expr, assume, bounds):
    result = simplified(expr, *assume)
    assert (result["min"], result["max"]) == bounds


def test_an_env_keeps_what_would_only_grow():
    env = ShapeEnv()
    a, b, c = (env.size(name) for name in NAMES)
    product = math.prod(sym_max(size + 1, 1) for size in (a, b, c))
    assert cost(str(env.simplify(product)))[1] <= cost(str(product))[1]
    assert str(env.simplify(sym_min(3 - a, 2))) == "min(2, 3 - a)"
    assert str(env.simplify((a == b) & (a != b))) == "False"


def any_expression(rng):
    return random_integer(rng, 3) if rng.random() < 0.5 else random_condition(rng, 2)


def piecewise_linear(rng, depth=3):
    """The operands are so few that they repeat, which most of the rules need."""
    if not depth or rng.random() < 0.1:
        return rng.choice(("a", "a", "b", "b", "c", "(a + 1)", "(b - 2)", "1", "3"))
    x, y, z = (piecewise_linear(rng, rng.choice((depth - 1, depth // 2))) for _ in range(3))
    forms = (
        *("min({x}, {y})", "max({x}, {y})", "({x} if {test} else {y})", "({x} - {y})"),
        *("max({x}//{d}, {y}//{d})", "min({x}//{d}, {y}//{d} + 1)", "({x} - {x}//2)"),
        *("min(max({x}, {y}), max({z}, {x}))", "(({x} if {test} else {y}) if b > 0 else {y})"),
        *("(({x} + {x} % 2)//{d})", "((3*{x} + {y}) % 4)", "({x} {op} {y})", "({x}//{d} {op} 1)"),
        *("({x} {op} {y} and {test})", "({x} {op} {y} or {x} < {y} + 1)"),
    )
    test = f"{rng.choice('aab')} {rng.choice(COMPARISONS)} {rng.choice('b01')}"
    op, d = rng.choice(COMPARISONS), rng.choice((2, 3, 4, -2))
    return rng.choice(forms).format(x=x, y=y, z=z, test=test, op=op, d=d)


def check(expr, setting):
    query = {"op": "simplify", "expr": expr, **setting}
    if result := ask(query):
        low = -math.inf if result["min"] is None else result["min"]
        high = math.inf if result["max"] is None else result["max"]
        for point in admissible_points(query):
            assert low <= value(result["expr"], point) == value(expr, point) <= high
        before, after = cost(expr), cost(result["expr"])
        assert after[0] <= before[0] and after[1] <= before[1], result
        if before[0]:
            yield after[0] < before[0]


@deciding(0.65, seeded(any_expression), seeded(random_setting))
def test_a_result_is_equal_and_no_larger(expr, setting):
    return check(expr, setting)


@deciding(0.75, seeded(piecewise_linear), seeded(lambda rng: random_setting(rng, most=0)))
def test_extrema_branches_and_quotients_shrink(expr, setting):
    return check(expr, setting)
