import ast
from types import SimpleNamespace

import sympy
from torch._inductor.codegen.cpp_utils import cexpr
from torch._inductor.codegen.triton import texpr
from torch._inductor.codegen.wrapper import pexpr
from torch.utils._sympy.functions import FloorDiv, PythonMod
from torch.utils.cpp_extension import include_paths

from symshape import ShapeEnv
from tests.sympy_cases import cases, check_compiled


def test_python_keeps_the_meaning():
    for text, expr, rows in cases():
        function = eval(f"lambda a, b, c: {pexpr(expr)}")
        assert [function(*row[0]) for row in rows] == [row[1] for row in rows], text


def test_cpp_keeps_the_meaning(tmp_path):
    headers = "#include <algorithm>\n#include <cstdio>\n#include <c10/util/generic_math.h>"
    compiler = ["c++", "-std=c++20", "-w", f"-I{include_paths()[0]}", "-x", "c++"]
    check_compiled(cexpr, compiler, headers, tmp_path)


class TowardZero(ast.NodeTransformer):
    """Triton's own `//` and `%` are C's."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if not isinstance(node.op, ast.FloorDiv | ast.Mod):
            return node
        return ast.Call(ast.Name(type(node.op).__name__, ast.Load()), [node.left, node.right], [])


def test_triton_keeps_the_meaning():
    names = {
        "FloorDiv": lambda a, b: abs(a) // abs(b) * (-1 if a * b < 0 else 1),
        "Mod": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
        "tl": SimpleNamespace(
            cast=lambda x, _: int(x),
            int64=None,
            where=lambda test, a, b: a if test else b,
            minimum=min,
            maximum=max,
        ),
        "tl_math": SimpleNamespace(abs=abs),
        "libdevice": SimpleNamespace(clz=lambda x: 64 - x.bit_length()),
        "triton_helpers": SimpleNamespace(
            div_floor_integer=lambda a, b: a // (b or 1),
            remainder_integer=lambda a, b: a % (b or 1),
        ),
    }
    for text, expr, rows in cases():
        code = ast.unparse(TowardZero().visit(ast.parse(texpr(expr))))
        rows = [row for row in rows if row[2]]
        function = eval(f"lambda a, b, c: {code}", names)
        assert [function(*row[0]) for row in rows] == [row[1] for row in rows], text


def test_pytorchs_functions_print_as_before_a_round_trip():
    x, env = sympy.Symbol("x", integer=True), ShapeEnv()
    for before in (PythonMod(x, 8), FloorDiv(x, 8)):
        assert cexpr(env.adopt(before).expr) == cexpr(before)
        assert (env.adopt(x) + before).key == (before + env.adopt(x)).key
