import pickle
from functools import partial

import numpy
import pytest
import sympy

from symshape import ShapeEnv, SymInt
from symshape.syntax import sympy_functions
from tests.sympy_cases import SYMBOLS, cases, check_compiled


def substituted(expr):
    return lambda *values: expr.subs(dict(zip(SYMBOLS, values, strict=True)))


TOOLS = {
    "math": partial(sympy.lambdify, SYMBOLS, modules="math"),
    "numpy": partial(sympy.lambdify, SYMBOLS, modules="numpy"),
    "default": partial(sympy.lambdify, SYMBOLS, cse=True),
    "pycode": lambda expr: eval(f"lambda a, b, c: {sympy.pycode(expr)}"),
    "subs": substituted,
    "floor": lambda expr: substituted(expr.rewrite(sympy.floor)),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_agrees_with_pythons_integers(tool):
    for text, expr, rows in cases():
        function = TOOLS[tool](expr)
        for values, expected, _ in rows[:: 2 if tool in ("subs", "floor") else 1]:
            got = function(*values)
            assert not isinstance(got, float), text
            assert got == (expected if isinstance(expr, sympy.Expr) else bool(expected)), text


def test_arrays_stay_integers():
    for text, expr, rows in cases():
        if rows := [row for row in rows if row[2]]:
            with numpy.errstate(divide="ignore"):  # in a branch that is not taken
                got = TOOLS["numpy"](expr)(*numpy.array([row[0] for row in rows]).T)
            assert numpy.broadcast_to(got, len(rows)).tolist() == [row[1] for row in rows], text


def test_c_agrees_with_pythons_integers(tmp_path):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdbool", "stdint", "stdio", "stdlib"))
    check_compiled(sympy.ccode, ["cc", "-std=c99", "-ftrapv"], headers, tmp_path)


def test_floor_replaces_each_division_and_latex_prints_each_function():
    divisions = sympy_functions.FloorDiv, sympy_functions.Mod, sympy_functions.RShift
    for _, expr, _ in cases():
        assert not expr.rewrite(sympy.floor).has(*divisions)
        latex = sympy.latex(expr)
        assert latex.count("{") == latex.count("}") and "Where" not in latex


def test_a_polynomial_is_sympys_own():
    a, b, _ = SYMBOLS
    env = ShapeEnv()
    for plain in (a**2, 3 * a**2 * b, b - a**3, sympy.Abs(a)):
        env.adopt(plain)
        ours = SymInt(plain, env).expr
        assert ours == plain and plain == ours and {plain: 1}[ours] and (ours != plain) is False
        assert ours - plain == 0 and ours.diff(a) == plain.diff(a) and str(ours) == str(plain)
        assert pickle.loads(pickle.dumps(ours)) == plain
        assert "pow" not in sympy.ccode(ours)
