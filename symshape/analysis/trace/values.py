"""Finds the integer value and the truth of an IR expression, as far as the prover can follow them.

Arithmetic in int64 is on mathematical integers. In a narrower type it wraps, as a cast does, so
each value lies in its dtype's range. Anything else, such as a comparison of floats, is a new
unknown, which is always sound.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

import symshape_solver as solver
from symshape_solver import TRUE, Budget, Condition, Facts, Interval, Poly, compare

from ...ir.buffer import Load
from ...ir.dtypes import BOOL, INT64, Dtype
from ...ir.expr import (
    LOGICAL,
    Binary,
    Broadcast,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Node,
    Size,
    Unary,
    Var,
)
from ...ir.intrinsics import Intrinsic
from .sites import IS_NEGATIVE, IS_ZERO, Program

_MAX_EXPONENT = 64
_MAX_DEPTH = 8
_DIVISIONS = ("/", "//", "%", "fmod", "remainder")
_COUNTS = {"**": "an exponent", "<<": "a shift count", ">>": "a shift count"}
# The integer operators that have no result for some right sides.
PARTIAL = frozenset((*_DIVISIONS, *_COUNTS))
_NEVER_LARGER = ("%", "min", "max", "&", "|", "^", ">>")


class Evaluator(ABC):
    """Visits an expression in the order of its evaluation. A subclass supplies the variables."""

    program: Program
    facts: Facts
    budget: Budget
    path: tuple[Condition, ...] = ()

    @abstractmethod
    def load(self, load: Load, wanted: bool) -> Poly | None: ...

    @abstractmethod
    def variable(self, var: Var) -> Poly | None: ...

    @abstractmethod
    def unknown(self, dtype: Dtype) -> Poly: ...

    @abstractmethod
    def require(self, node: Node, holds: Condition, role: str, fault: str, operand: object) -> None:
        """Execution goes on only where it holds. Elsewhere the operand in that role is at fault."""

    def interval(self, value: Poly) -> Interval:
        if not value.terms:
            return value.constant, value.constant
        unknowns = self.program.unknowns
        spans = {  # what is neither an unknown nor a size is a counter
            name: unknowns[name].span if name in unknowns else self.facts.ranges.get(name, (0, inf))
            for name in value.symbols
        }
        return Facts(spans).interval(value)

    @contextmanager
    def only_if(self, condition: Condition) -> Iterator[None]:
        outside = self.path
        self.path = outside if condition is TRUE else (*outside, condition)
        yield
        self.path = outside

    def scan(self, expr: Expr) -> None:
        """Visit it for its accesses alone."""
        self.budget.step("tracing")
        match expr:
            case Load():
                self.load(expr, False)
            case Var():
                self.variable(expr)
            case Binary(op) if op in LOGICAL and expr.dtype.lanes == 1:
                self.truth(expr)
            case IfThenElse():
                test = self.truth(expr.condition)
                for holds, side in ((test, expr.then), (~test, expr.otherwise)):
                    with self.only_if(holds):
                        self.scan(side)
            case Binary(op, left, right) | Intrinsic(op, (left, right)) if op in PARTIAL:
                self.scan(left)
                self.scan_right_side(expr, op, right)
            case _:
                for child in expr.children():
                    self.scan(child)

    def scan_right_side(self, expr: Expr, op: str, right: Expr) -> None:
        single = right.operand if isinstance(right, Broadcast) else right
        if expr.dtype.is_float:  # a quotient by zero is infinite, and no fault
            self.scan(right)
            harmless = isinstance(single, Const) and single.value != 0
            self.program.divides_floats |= op in _DIVISIONS and not harmless
        elif single.dtype.is_index:
            self.check_right_side(expr, op, right, self.integer(single))
        else:  # the unknown stands for the worst of the lanes
            self.scan(right)
            self.check_right_side(expr, op, right, self.unknown(Dtype(right.dtype.scalar)))

    def check_right_side(self, expr: Expr, op: str, right: Expr, value: Poly) -> None:
        if op in _DIVISIONS:
            self.require(expr, solver.nonzero(value), "a divisor", IS_ZERO, right)
        elif op == "**" or (op in _COUNTS and expr.dtype.lanes == 1):
            self.require(expr, compare(value, ">=", 0), _COUNTS[op], IS_NEGATIVE, right)

    def wrapped(self, value: Poly, dtype: Dtype) -> Poly:
        """Return what the dtype keeps of an exact result."""
        if dtype == INT64 and value.terms:
            return value
        (low, high), (least, most) = dtype.range, self.interval(value)
        if low <= least and most <= high:
            return value
        if dtype == BOOL:
            return solver.indicator(solver.nonzero(value))
        return solver.remainder(value - low, solver.constant(high - low + 1)) + low

    def computed(self, value: Poly, dtype: Dtype) -> Poly:
        """Wrap the result of an operator that can leave its operands' range."""
        self.program.may_overflow |= dtype == INT64 and bool(value.terms)
        return self.wrapped(value, dtype)

    def converted(self, value: Poly, source: Dtype, target: Dtype) -> Poly:
        low, high = target.range
        fits = low <= source.range[0] and source.range[1] <= high
        return value if fits else self.wrapped(value, target)

    def integer(self, expr: Expr) -> Poly:
        """The expression must have an integer or bool dtype."""
        self.budget.step("tracing")
        match expr:
            case Var():
                return self.variable(expr) or self.unknown(expr.dtype)
            case Size():
                return solver.symbol(expr.name)
            case Const():
                return solver.constant(int(expr.value))
            case Load():
                return self.load(expr, True) or self.unknown(expr.dtype)
            case Binary(op) if op not in LOGICAL:
                left, right = self.integer(expr.left), self.integer(expr.right)
                self.check_right_side(expr, op, expr.right, right)
                if (exact := exact_result(op, left, right)) is None:
                    return self.unknown(expr.dtype)
                # Of the quotients, only that of the least integer by -1 is too large.
                if op in _NEVER_LARGER or (op == "//" and self.interval(right)[0] >= 0):
                    return exact
                return self.computed(exact, expr.dtype)
            case Unary("-" | "~"):
                return self.computed(-self.integer(expr.operand) - (expr.op == "~"), expr.dtype)
            case IfThenElse():
                test = self.truth(expr.condition)
                with self.only_if(test):
                    then = self.integer(expr.then)
                with self.only_if(~test):
                    return solver.choose(test, then, self.integer(expr.otherwise))
            case CompareSelect(arms=(then_arm, otherwise_arm)):
                test = self.comparison(expr)
                return solver.choose(test, self.integer(then_arm), self.integer(otherwise_arm))
            case Binary() | Unary() | CompareSelect():
                return solver.indicator(self.truth(expr))
            case Cast(operand) if operand.dtype.is_index:
                return self.converted(self.integer(operand), operand.dtype, expr.dtype)
            case Intrinsic("next_power_of_2", (operand,)):
                return self.computed(solver.next_power_of_2(self.integer(operand)), expr.dtype)
            case Intrinsic("abs" | "relu", (operand,)):
                value = self.integer(operand)
                if expr.name == "relu":
                    return solver.maximum((value, solver.constant(0)))
                return self.computed(solver.maximum((value, -value)), expr.dtype)
        self.scan(expr)
        return self.unknown(expr.dtype)

    def truth(self, expr: Expr) -> Condition:
        match expr:
            case CompareSelect(arms=()):
                return self.comparison(expr)
            case Unary("not"):
                return ~self.truth(expr.operand)
            case Binary(op) if op in LOGICAL or (op in ("&", "|") and expr.dtype == BOOL):
                left = self.truth(expr.left)
                with self.only_if({"and": left, "or": ~left}.get(op, TRUE)):
                    right = self.truth(expr.right)
                return solver.join("and" if op in ("and", "&") else "or", (left, right))
        if expr.dtype.is_index:
            return solver.nonzero(self.integer(expr))
        self.scan(expr)
        return compare(self.unknown(BOOL), ">", 0)

    def comparison(self, expr: CompareSelect) -> Condition:
        if expr.left.dtype.is_index and expr.right.dtype.is_index:
            return compare(self.integer(expr.left), expr.op, self.integer(expr.right))
        self.scan(expr.left)
        self.scan(expr.right)
        return compare(self.unknown(BOOL), ">", 0)


def exact_result(op: str, left: Poly, right: Poly) -> Poly | None:
    """Apply a binary operator, if a polynomial can express its result. No count is negative."""
    match op:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*":
            return solver.product(left, right)
        case "//":
            return solver.floor_divide(left, right)
        case "%":
            return solver.remainder(left, right)
        case "min":
            return solver.minimum((left, right))
        case "max":
            return solver.maximum((left, right))
        case "&" | "|" | "^":
            is_mask = not (left.terms and right.terms)
            return solver.BITWISE[op](left, right) if is_mask or _are_unmixed(left, right) else None
    if not (_are_unmixed(left, right) if right.terms else 0 <= right.constant <= _MAX_EXPONENT):
        return None
    if op != "**":
        return (solver.shift_left if op == "<<" else solver.shift_right)(left, right)
    if not right.terms:
        return left**right.constant
    bits = solver.binary_logarithm(left)
    return None if bits is None else solver.power_of_two(right * bits)


def _are_unmixed(*values: Poly) -> bool:
    """Tell whether no `&` of variables lies inside another atom, as it does in a hash's rounds.

    Nothing follows from such a value but its range, and each question about it would be slow.
    """
    outer = (
        atom for value in values for atom in value.atoms() if isinstance(atom, solver.Compound)
    )
    inner = solver.compounds(operand for atom in outer for operand in atom.operands)
    return not any(isinstance(atom, solver.BitAnd) or atom.depth > _MAX_DEPTH for atom in inner)
