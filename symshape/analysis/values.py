"""The integer value and the truth of an IR expression, as far as the prover can follow them.

Arithmetic is on mathematical integers; a cast to a narrower type wraps. Anything else, such as a
comparison of floats, is a new unknown, which is always sound.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from symshape_solver import arithmetic
from symshape_solver.conditions import FALSE, TRUE, Condition, compare, join, nonzero
from symshape_solver.poly import Poly, constant, product, symbol

from ..ir.dtypes import BOOL, Dtype
from ..ir.expr import (
    LOGICAL,
    Binary,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Load,
    Size,
    Unary,
    Var,
)
from ..ir.intrinsics import Intrinsic

_MAX_EXPONENT = 64


class Evaluator(ABC):
    """Visits an expression in the order of its evaluation. A subclass supplies the variables."""

    path: tuple[Condition, ...] = ()

    @abstractmethod
    def load(self, load: Load, wanted: bool) -> Poly | None: ...

    @abstractmethod
    def variable(self, var: Var) -> Poly | None: ...

    @abstractmethod
    def unknown(self, dtype: Dtype) -> Poly: ...

    @abstractmethod
    def divides(self, safe: Condition) -> None:
        """Execution goes on only where `safe` holds. FALSE means that we can't say where."""

    @contextmanager
    def only_if(self, condition: Condition) -> Iterator[None]:
        outside = self.path
        self.path = outside if condition is TRUE else (*outside, condition)
        yield
        self.path = outside

    def scan(self, expr: Expr) -> None:
        """Visit it for its accesses alone."""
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
            case Binary("/" | "//" | "%", dividend, divisor) | Intrinsic(
                "fmod" | "remainder", (dividend, divisor)
            ) if not isinstance(divisor, Const) or divisor.value == 0:
                self.scan(dividend)
                if expr.dtype.is_index:
                    self.divides(nonzero(self.integer(divisor)))
                else:
                    self.scan(divisor)
                    self.divides(FALSE)
            case _:
                for child in expr.children():
                    self.scan(child)

    def integer(self, expr: Expr) -> Poly:
        """For an expression of an integer or bool dtype."""
        match expr:
            case Var():
                return self.variable(expr) or self.unknown(expr.dtype)
            case Size():
                return symbol(expr.name)
            case Const():
                return constant(int(expr.value))
            case Load():
                return self.load(expr, True) or self.unknown(expr.dtype)
            case Binary(op) if op not in LOGICAL:
                left, right = self.integer(expr.left), self.integer(expr.right)
                if op in ("//", "%") and (right.terms or not right.constant):
                    self.divides(nonzero(right))
                return exact_result(op, left, right) or self.unknown(expr.dtype)
            case Unary("-" | "~"):
                return -self.integer(expr.operand) - (expr.op == "~")
            case IfThenElse():
                test = self.truth(expr.condition)
                with self.only_if(test):
                    then = self.integer(expr.then)
                with self.only_if(~test):
                    return arithmetic.choose(test, then, self.integer(expr.otherwise))
            case CompareSelect(arms=(then_arm, otherwise_arm)):
                test = self.comparison(expr)
                return arithmetic.choose(test, self.integer(then_arm), self.integer(otherwise_arm))
            case Binary() | Unary() | CompareSelect():
                return arithmetic.indicator(self.truth(expr))
            case Cast(operand) if operand.dtype.is_index:
                return converted(self.integer(operand), operand.dtype, expr.dtype)
            case Intrinsic("abs" | "relu", (operand,)):
                value = self.integer(operand)
                return arithmetic.maximum((value, -value if expr.name == "abs" else constant(0)))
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
                    return join(
                        "and" if op in ("and", "&") else "or", (left, self.truth(expr.right))
                    )
        if expr.dtype.is_index:
            return nonzero(self.integer(expr))
        self.scan(expr)
        return compare(self.unknown(BOOL), ">", 0)

    def comparison(self, expr: CompareSelect) -> Condition:
        if expr.left.dtype.is_index and expr.right.dtype.is_index:
            return compare(self.integer(expr.left), expr.op, self.integer(expr.right))
        self.scan(expr.left)
        self.scan(expr.right)
        return compare(self.unknown(BOOL), ">", 0)


def converted(value: Poly, source: Dtype, target: Dtype) -> Poly:
    low, high = target.range
    if low <= source.range[0] and source.range[1] <= high:
        return value
    if target == BOOL:
        return arithmetic.indicator(nonzero(value))
    return arithmetic.remainder(value - low, constant(high - low + 1)) + low


def exact_result(op: str, left: Poly, right: Poly) -> Poly | None:
    """Of a binary operator, where a polynomial can say it."""
    match op:
        case "+":
            return left + right
        case "-":
            return left - right
        case "*":
            return product(left, right)
        case "//":
            return arithmetic.floor_divide(left, right)
        case "%":
            return arithmetic.remainder(left, right)
        case "min":
            return arithmetic.minimum((left, right))
        case "max":
            return arithmetic.maximum((left, right))
        case "&" | "|" | "^":
            return _bitwise(op, left, right) or _bitwise(op, right, left)
    if right.terms or not 0 <= right.constant <= _MAX_EXPONENT:
        return None
    if op == "**":
        return left**right.constant
    scale = constant(2**right.constant)
    return left * scale if op == "<<" else arithmetic.floor_divide(left, scale)


def _bitwise(op: str, value: Poly, mask: Poly) -> Poly | None:
    """With a constant. The bits from a up to b of x are `x % 2**b - x % 2**a`."""
    if mask.terms:
        return None
    bits = max(mask.constant, ~mask.constant)
    both = constant(0)
    for at in range(bits.bit_length() + 1):
        change = (bits << 1 >> at & 1) - (bits >> at & 1)  # 1 where a run of ones ends
        both += arithmetic.remainder(value, constant(2**at)) * change
    if mask.constant < 0:
        both = value - both
    return both if op == "&" else value + mask - both * (1 if op == "|" else 2)
