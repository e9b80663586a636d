"""Turns a tree into the solver's normal form.

Each result comes with the condition under which no divisor is zero, and no exponent or shift count
is negative. It is collected here because the normal form forgets divisions (`x//x` is 1), and it
follows Python's short circuits: `y == 0 or x % y == 0` is defined everywhere.
"""

from functools import reduce

import symshape_solver as solver
from symshape_solver import TRUE, Condition, Connective, Poly, all_of, any_of, compare

from ..errors import InvalidError, UnsupportedError
from .printer import excerpt
from .tree import COMPARISONS, Tree

_ARITHMETIC = frozenset(("+", "*", "//", "%", "neg"))
_CONDITIONS = frozenset((*COMPARISONS, "and", "or"))


def integer(node: Tree) -> tuple[Poly, Condition]:
    """Return the value, with a bool as 0 or 1, and where it is defined."""
    if node.as_integer is None:
        node.as_integer = _integer(node)
    return node.as_integer


def condition(node: Tree) -> tuple[Condition, Condition]:
    """Return where the value is true by Python's rules, and where it is defined."""
    if node.as_condition is None:
        node.as_condition = _condition(node)
    return node.as_condition


def claim(node: Tree) -> tuple[Condition, Condition]:
    """Read a condition. A bare number is refused, as more likely a slip than a test for zero."""
    if node.op not in _CONDITIONS and not node.is_condition:
        raise InvalidError(f"`{excerpt(node)}` is a number, not a condition; compare it")
    return node.as_condition or condition(node)


def _integer(node: Tree) -> tuple[Poly, Condition]:
    op = node.op
    if op == "int":
        return solver.constant(node.value).checked(), TRUE
    if op == "name":
        return solver.symbol(node.value), TRUE
    if op not in _ARITHMETIC and node.is_condition:
        holds, defined = condition(node)
        return solver.indicator(holds), defined
    if op == "if":
        test, defined = condition(node.args[0])
        (then, then_needs), (otherwise, otherwise_needs) = map(integer, node.args[1:])
        taken = solver.branches(test, then_needs, otherwise_needs)
        return solver.choose(test, then, otherwise), all_of((defined, taken))
    if op in ("and", "or"):  # Python gives the operand that settles it
        value = integer(node.args[-1])[0]
        for arg in reversed(node.args[:-1]):
            settles = condition(arg)[0] if op == "or" else ~condition(arg)[0]
            value = solver.choose(settles, integer(arg)[0], value)
        return value, condition(node)[1]

    operands, defined = _operands(node)
    if op in ("//", "%") and (operands[1].terms or not operands[1].constant):
        defined = all_of((defined, solver.nonzero(operands[1])))
    elif op in ("**", "<<", ">>"):
        defined = all_of((defined, solver.nonnegative(operands[1])))
    value = _arithmetic(node, operands)
    return value if op == "*" else value.checked(), defined


def _operands(node: Tree) -> tuple[list[Poly], Condition]:
    values, needs = [], []
    for arg in node.args:
        value, need = arg.as_integer or integer(arg)
        values.append(value)
        if need is not TRUE:
            needs.append(need)
    return values, all_of(needs) if needs[1:] else needs[0] if needs else TRUE


def _arithmetic(node: Tree, operands: list[Poly]) -> Poly:
    first = operands[0]
    match node.op:
        case "*":
            return solver.product_of(operands)
        case "+":
            return solver.total(operands)
        case "neg":
            return -first
        case "//":
            return solver.floor_divide(first, operands[1])
        case "%":
            return solver.remainder(first, operands[1])
        case "max":
            return solver.maximum(operands)
        case "min":
            return solver.minimum(operands)
        case "abs":
            return solver.absolute(first)
        case "<<":
            return solver.shift_left(*operands)
        case ">>":
            return solver.shift_right(*operands)
        case "&" | "|" | "^":
            return reduce(solver.BITWISE[node.op], operands)
        case "~":
            return -first - 1
        case "next_power_of_2":
            return solver.next_power_of_2(first)
    exponent = operands[1]
    if (bits := solver.binary_logarithm(first)) is not None:
        return solver.power_of_two(exponent * bits)
    if exponent.terms or exponent.constant < 0:
        raise UnsupportedError(
            f"the exponent in `{excerpt(node)}` must be a constant, at least 0, "
            "unless the base is a constant power of two"
        )
    return first**exponent.constant


def _condition(node: Tree) -> tuple[Condition, Condition]:
    op = node.op
    if op in COMPARISONS:
        (left, right), defined = _operands(node)
        return compare(left, op, right), defined
    if op in ("and", "or"):
        kind: Connective = "and" if op == "and" else "or"
        parts = [condition(arg) for arg in node.args]
        return solver.join(kind, [holds for holds, _ in parts]), solver.short_circuit(kind, parts)
    if op == "not":
        holds, defined = condition(node.args[0])
        return ~holds, defined
    if op == "bool":
        return solver.truth(node.value), TRUE
    if op == "if":
        (test, defined), (then, then_needs), (otherwise, otherwise_needs) = map(
            condition, node.args
        )
        holds = any_of((all_of((test, then)), all_of((~test, otherwise))))
        return holds, all_of((defined, solver.branches(test, then_needs, otherwise_needs)))
    value, defined = integer(node)
    return solver.nonzero(value), defined
