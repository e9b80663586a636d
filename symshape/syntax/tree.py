"""An expression as written, with Python's meaning.

    op                          args
    int, bool, name             none; the content is in `value`
    +  *  min  max  and  or     two or more, so that a long sum is not a deep tree
    &  |  ^                     two or more, on integers
    //  %  **  <<  >>           two
    == != < <= > >=             two
    neg  abs  not  ~            one; `a - b` is `a + neg(b)`
    next_power_of_2             one
    if                          test, then, otherwise

Nodes are immutable and freely shared.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from math import prod
from typing import Any

from symshape_solver import MAX_EXPONENT, Condition, Poly

from ..errors import InvalidError, LimitError

MAX_DEPTH = 200
MAX_NODES = 1_000_000

COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _count(value: int) -> int:
    if value < 0:
        raise InvalidError("an exponent or a shift count is negative")
    return value


def _small_count(value: int) -> int:
    if value > MAX_EXPONENT:
        raise LimitError(f"an exponent or a shift count is over {MAX_EXPONENT:,}")
    return _count(value)


# What each operator does to plain integers. It raises `InvalidError` for a negative count.
OPERATIONS: dict[str, Callable[..., int]] = {
    **COMPARISONS,
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: prod(factors),
    "//": operator.floordiv,
    "%": operator.mod,
    "**": lambda base, exponent: base ** (_small_count if abs(base) > 1 else _count)(exponent),
    "<<": lambda value, count: value << (_small_count if value else _count)(count),
    ">>": lambda value, count: value >> _count(count),
    "&": lambda *operands: reduce(operator.and_, operands),
    "|": lambda *operands: reduce(operator.or_, operands),
    "^": lambda *operands: reduce(operator.xor, operands),
    "~": operator.invert,
    "next_power_of_2": lambda size: 1 << (size - 1).bit_length() if size > 0 else 0,
    "neg": operator.neg,
    "not": operator.not_,
    "abs": abs,
    "min": min,
    "max": max,
}


class Tree:
    __slots__ = ("args", "as_condition", "as_integer", "depth", "op", "size", "value")

    def __init__(self, op: str, *args: Tree, value: Any = None) -> None:
        self.op, self.args, self.value = op, args, value
        depth, size = 0, 1
        for arg in args:
            size += arg.size
            if arg.depth > depth:
                depth = arg.depth
        self.depth: int = depth + 1
        self.size: int = size
        if depth >= MAX_DEPTH:
            raise LimitError(f"operations nest more than {MAX_DEPTH} deep")
        if size > MAX_NODES:
            raise LimitError(f"the expression expands to more than {MAX_NODES:,} operations")
        # Filled by `normalise.py`: the normal form, and where it is defined.
        self.as_integer: tuple[Poly, Condition] | None = None
        self.as_condition: tuple[Condition, Condition] | None = None

    @property
    def is_condition(self) -> bool:
        """A condition is an expression whose value in Python is a bool."""
        if self.op in ("and", "or"):
            return all(arg.is_condition for arg in self.args)
        if self.op == "if":
            return self.args[1].is_condition and self.args[2].is_condition
        return self.op in COMPARISONS or self.op in ("not", "bool")

    @property
    def has_count(self) -> bool:
        """Tell whether it has a shift or a varying exponent, which must not be negative."""
        if self.op in ("<<", ">>") or (self.op == "**" and self.args[1].op != "int"):
            return True
        return any(arg.has_count for arg in self.args)

    def evaluate(self, point: Mapping[str, int]) -> int:
        return Evaluation(point)[self]

    def count(self, ops: frozenset[str]) -> int:
        return (self.op in ops) + sum(arg.count(ops) for arg in self.args)


class Evaluation(dict[Tree, int]):
    """The value of any tree at one point. A subtree that is shared is evaluated only once.

    This checks witnesses, so it works in plain integers and uses none of the solver.
    """

    def __init__(self, point: Mapping[str, int]) -> None:
        self.point = point

    def __missing__(self, tree: Tree) -> int:
        op, args = tree.op, tree.args
        if not args:
            value = self.point[tree.value] if op == "name" else int(tree.value)
        elif op == "if":
            value = self[args[1] if self[args[0]] else args[2]]
        elif op in ("and", "or"):
            for arg in args:
                if bool(value := self[arg]) == (op == "or"):
                    break
        else:
            value = OPERATIONS[op](*map(self.__getitem__, args))
        self[tree] = value
        return value


def number(value: int) -> Tree:
    return Tree("int", value=value)


def name(text: str) -> Tree:
    return Tree("name", value=text)


def boolean(value: bool) -> Tree:
    return Tree("bool", value=value)


def negated(node: Tree) -> Tree:
    return number(-node.value) if node.op == "int" else Tree("neg", node)


def chain(op: str, args: list[Tree]) -> Tree:
    """Apply an associative operator. A lone operand is returned as it is."""
    return args[0] if len(args) == 1 else Tree(op, *args)
