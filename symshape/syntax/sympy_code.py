"""Our SymPy functions as Python, NumPy and C, and in Inductor's printers.

Each has Python's meaning and never passes through a float. Each text is a call or is in brackets,
so it is right whatever precedence a printer gives it. `op` is the operator's name in `tree.py`.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import sympy

_PYTHON_NEXT_POWER = "1 << (int(n) - 1).bit_length() if n > 0 else 0"
_INDUCTOR_METHODS = {
    "//": "_print_FloorDiv",
    "%": "_print_PythonMod",  # Inductor's `Mod` is C's remainder
    "min": "_print_Min",
    "max": "_print_Max",
    "if": "_print_Where",
}


def python(op: str, args: Sequence[Any], printer: Any) -> str:
    texts = [_operand(printer, arg) for arg in args]
    match op:
        case "min" | "max":
            return f"{op}({', '.join(texts)})"
        case "if":
            return "({1} if {0} else {2})".format(*texts)
        case "next_power_of_2":
            return f"(lambda n: {_PYTHON_NEXT_POWER})({texts[0]})"
    return f"({f' {op} '.join(texts)})"


def numpy(op: str, args: Sequence[Any], printer: Any) -> str:
    """NumPy's own functions would narrow a Python int to 64 bits, so only arrays go to them."""
    if op not in ("min", "max", "if", "next_power_of_2"):
        return python(op, args, printer)
    texts: list[str] = [printer._print(arg) for arg in args]
    qualified = printer._module_format
    if op in ("min", "max"):
        wins, loses = ("<", ">=") if op == "min" else (">", "<=")
        pick = f"(lambda a, b: a*(a {wins} b) + b*(a {loses} b))"
        return reduce(lambda a, b: f"{pick}({a}, {b})", texts)
    ndim = qualified("numpy.ndim")
    if op == "if":
        body = f"{qualified('numpy.where')}(c, a(), b()) if {ndim}(c) else a() if c else b()"
        return "(lambda c, a, b: {})({}, lambda: {}, lambda: {})".format(body, *texts)
    ones = f"{qualified('functools.reduce')}(lambda v, s: v | v >> s, (1, 2, 4, 8, 16, 32), n - 1)"
    return f"(lambda n: ({ones} + 1)*(n > 0) if {ndim}(n) else {_PYTHON_NEXT_POWER})({texts[0]})"


def c(op: str, args: Sequence[Any], printer: Any) -> str:
    """The symbols are signed 64-bit integers, and each intermediate value must fit in one."""
    return _c(op, args, [_operand(printer, without_doubles(arg)) for arg in args])


def _c(op: str, args: Sequence[Any], texts: Sequence[str]) -> str:
    a, b = texts[0], texts[-1]
    match op:
        case "//" | "%":
            if args[0].is_nonnegative and args[1].is_nonnegative:
                return f"({a} {op[0]} {b})"
            # C rounds toward zero. That is one too high if the remainder's sign is not b's.
            high = f"{a} % {b} < 0"
            if not args[1].is_positive:
                high = f"{a} % {b} != 0 && ({a} < 0) != ({b} < 0)"
            return f"({a} / {b} - ({high}))" if op == "//" else f"({a} % {b} + ({high})*{b})"
        case "min" | "max":
            sign = "<" if op == "min" else ">"
            return reduce(lambda x, y: f"({x} {sign} {y} ? {x} : {y})", texts)
        case "if":
            return f"({a} ? (int64_t){texts[1]} : {b})"
        case "<<":  # shifting a negative number left is undefined
            return f"((int64_t)1 << {b})" if args[0] == 1 else f"({a}*((int64_t)1 << {b}))"
        case ">>":
            return f"((int64_t){a} >> ({b} < 63 ? {b} : 63))"
        case "next_power_of_2":
            return f"({a} <= 1 ? {a} > 0 : (int64_t)1 << (64 - __builtin_clzll({a} - 1)))"
    return f"({f' {op} '.join(texts)})"


def inductor(op: str, expr: Any, printer: Any) -> str:
    """Leave to the printer what it has an exact spelling for. Its powers use floats or 32 bits."""
    languages = {base.__name__ for base in type(printer).__mro__}
    if method := getattr(printer, _INDUCTOR_METHODS.get(op, ""), None):
        text: str = method(expr)
        return text if "CppPrinter" in languages and op != "if" else f"({text})"
    texts = [_operand(printer, arg) for arg in expr.args]
    if "TritonPrinter" in languages:
        return _triton(op, texts)
    if "PythonPrinter" in languages:
        return python(op, expr.args, printer)
    return _c(op, expr.args, texts)


def _triton(op: str, texts: Sequence[str]) -> str:
    wide, count = f"tl.cast({texts[0]}, tl.int64)", texts[-1]
    match op:
        case "<<":
            return f"({wide} << {count})"
        case ">>":
            return f"({wide} >> tl.minimum({count}, 63))"
        case "next_power_of_2":
            bits = f"64 - libdevice.clz(tl.maximum({wide}, 1) - 1)"
            return f"(tl.cast({wide} > 0, tl.int64) << ({bits}))"
    return f"({f' {op} '.join(texts)})"


def _operand(printer: Any, expr: Any) -> str:
    text: str = printer._print(expr)
    is_closed = expr.is_Symbol or hasattr(expr, "op") or (expr.is_Integer and expr >= 0)
    return text if is_closed else f"({text})"


class _CPower(sympy.Function):  # type: ignore[misc]
    is_integer = True

    def _ccode(self, printer: Any) -> str:
        base, exponent = self.args
        return f"({'*'.join([_operand(printer, base)] * int(exponent))})"

    _cxxcode = _ccode


class _CAbs(sympy.Function):  # type: ignore[misc]
    is_integer = True

    def _ccode(self, printer: Any) -> str:
        return f"llabs({printer._print(self.args[0])})"

    _cxxcode = _ccode


def is_inexact_in_c(expr: Any) -> bool:
    """SymPy writes a power as `pow`, which gives a double, and `Abs` as the 32-bit `abs`."""
    return isinstance(expr, sympy.Abs) or bool(expr.is_Pow and expr.exp.is_Integer and expr.exp > 1)


def without_doubles(expr: Any) -> Any:
    return expr.replace(is_inexact_in_c, lambda e: (_CPower if e.is_Pow else _CAbs)(*e.args))
