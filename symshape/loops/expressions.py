"""Translates Python expressions to IR expressions."""

import ast
from collections.abc import Mapping
from functools import reduce

from ..errors import InvalidError, LimitError, SymshapeError
from ..ir import dtypes
from ..ir.buffer import Buf, Load
from ..ir.dtypes import BOOL, FLOAT32, INT64, Dtype
from ..ir.expr import (
    Binary,
    BitCast,
    Broadcast,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Unary,
    as_expr,
)
from ..ir.intrinsics import ARITY, Intrinsic
from ..ir.source import OPERATORS, Source
from ..ir.traversal import clone

MAX_EXPRESSION_DEPTH = 150

_PYTHON_TYPES = {"int": INT64, "float": FLOAT32}
_MODULES = ("math", "np", "numpy", "numba")


def function_name(call: ast.Call) -> str | None:
    """Return `exp` for `exp(x)`, `math.exp(x)` and `np.exp(x)`."""
    match call.func:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(module), name) if module in _MODULES:
            return None if name in ("min", "max") else name  # NumPy's second argument is an axis
    return None


def dtype_named(name: str) -> Dtype | None:
    return _PYTHON_TYPES.get(name) or dtypes.named(name)


class ExprTranslator:
    def __init__(self, source: Source, names: Mapping[str, Expr | Buf]) -> None:
        self.source, self.names = source, names
        self.depth = 0
        self.used: list[Buf] = []  # each buffer that was looked up, in order
        self.expired: set[Buf] = set()  # those that were allocated in a block that has ended

    def value(self, node: ast.expr, *, as_test: bool = False) -> Expr:
        """`as_test` says that only its truth matters."""
        self.depth += 1
        try:
            if self.depth > MAX_EXPRESSION_DEPTH:
                raise LimitError(f"operations nest more than {MAX_EXPRESSION_DEPTH} deep")
            return self._value(node, as_test)
        except SymshapeError as error:
            raise self.source.error(error, node) from None
        finally:
            self.depth -= 1

    def _value(self, node: ast.expr, as_test: bool) -> Expr:
        if isinstance(node, ast.Name):
            known = self.lookup(node)
            if isinstance(known, Buf):
                raise InvalidError(f"`{node.id}` is a buffer; index it")
            return known
        position = self.source.position(node)
        match node:
            case ast.Constant(int(value) | float(value)):
                return Const(value, position=position)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                operands = self.value(left), self.value(right)
                return Binary(OPERATORS[type(op)], *operands, position=position)
            case ast.Subscript(ast.Attribute(ast.Name() as buf, "shape"), dim):
                return self.dim(buf, self.literal(dim))
            case ast.Subscript():
                return Load(*self.element(node), position=position)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
                return Const(-value, position=position)
            case ast.UnaryOp(op, operand):
                inner = self.value(operand, as_test=isinstance(op, ast.Not))
                return Unary(OPERATORS[type(op)], inner, position=position)
            case ast.Compare(left, ops, others) if all(type(op) in OPERATORS for op in ops):
                links = [
                    CompareSelect(
                        OPERATORS[type(op)], self.value(a), self.value(b), position=position
                    )
                    for a, op, b in zip([left, *others], ops, others, strict=False)
                ]
                return self.folded("and", list(links), node)
            case ast.BoolOp(op, parts):
                return self.connective("or" if isinstance(op, ast.Or) else "and", parts, as_test)
            case ast.IfExp(test, then, otherwise):
                sides = self.value(then), self.value(otherwise)
                return IfThenElse(self.value(test, as_test=True), *sides, position=position)
            case ast.Call():
                return self.call(node)
        raise self.source.unsupported(node)

    def lookup(self, node: ast.Name) -> Expr | Buf:
        if node.id not in self.names:
            error = InvalidError(f"`{node.id}` is not a symbol, a buffer or an assigned variable")
            raise self.source.error(error, node)
        return self.names[node.id]

    def buffer(self, node: ast.expr) -> Buf:
        known = self.lookup(node) if isinstance(node, ast.Name) else None
        if not isinstance(known, Buf):
            raise self.source.error(InvalidError("this is not a buffer"), node)
        if known in self.expired:
            raise InvalidError(f"`{known.name}` is not allocated here")
        self.used.append(known)
        return known

    def element(self, node: ast.expr) -> tuple[Buf, tuple[Expr, ...]]:
        """Read `A[i, j]` or `A[i][j]`."""
        indices: list[ast.expr] = []
        if not isinstance(node, ast.Subscript):
            raise self.source.error(InvalidError("expected an element, such as A[i]"), node)
        while isinstance(node, ast.Subscript):
            indices[:0] = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            node = node.value
        return self.buffer(node), tuple([self.value(index) for index in indices])

    def dim(self, node: ast.expr, at: int) -> Expr:
        buf = self.buffer(node)
        if not -buf.ndim <= at < buf.ndim:
            raise InvalidError(f"`{buf.name}` has rank {buf.ndim}")
        return as_expr(buf.dims[at])

    def literal(self, node: ast.expr) -> int:
        value = self.value(node)
        if not isinstance(value, Const) or value.dtype != INT64:
            raise self.source.error(InvalidError("expected an integer constant"), node)
        return int(value.value)

    def dtype(self, node: ast.expr) -> Dtype:
        match node:
            case ast.Name(name) | ast.Constant(str(name)) if found := dtype_named(name):
                return found
        raise self.source.error(InvalidError("expected a dtype, such as float32"), node)

    def folded(self, op: str, operands: list[Expr], node: ast.expr) -> Expr:
        if self.depth + len(operands) > MAX_EXPRESSION_DEPTH:
            raise LimitError(f"operations nest more than {MAX_EXPRESSION_DEPTH} deep")
        position = self.source.position(node)
        return reduce(lambda left, right: Binary(op, left, right, position=position), operands)

    def connective(self, op: str, nodes: list[ast.expr], as_test: bool) -> Expr:
        parts = [self.value(node, as_test=as_test) for node in nodes]
        logical = self.folded(op, parts, nodes[0])
        if as_test or all(part.dtype.scalar == "bool" for part in parts):
            return logical
        result = parts[-1]
        for part in reversed(parts[:-1]):  # Python gives the operand that settles it
            sides = (clone(part), result) if op == "or" else (result, clone(part))
            result = IfThenElse(part, *sides, position=logical.position)
        return result

    def call(self, node: ast.Call) -> Expr:
        name, position = function_name(node) or "", self.source.position(node)
        if node.keywords:
            raise self.source.unsupported(node, "a keyword argument")
        match name, node.args:
            case (("min" | "max"), [_, _, *_]):
                return self.folded(name, [self.value(arg) for arg in node.args], node)
            case "len", [buf]:
                return self.dim(buf, 0)
            case "cast", [operand, dtype]:
                return Cast(self.value(operand), self.dtype(dtype), position=position)
            case "bitcast", [operand, dtype]:
                return BitCast(self.value(operand), self.dtype(dtype), position=position)
            case "broadcast", [operand, lanes]:
                return Broadcast(self.value(operand), self.literal(lanes), position=position)
            case "select", [ast.Compare(left, [op], [right]), then, otherwise] if (
                type(op) in OPERATORS
            ):
                a, b, *arms = map(self.value, (left, right, then, otherwise))
                return CompareSelect(OPERATORS[type(op)], a, b, tuple(arms), position=position)
            case _, [ast.Constant("inf" | "-inf" | "nan" as text)] if kind := dtype_named(name):
                return Const(float(text), kind, position=position)
            case _, [argument] if kind := dtype_named(name):
                value = self.value(argument)
                if (
                    isinstance(value, Const)
                    and kind.is_float >= value.dtype.is_float
                    and kind != BOOL
                ):
                    return Const(value.value, kind, position=position)
                return Cast(value, kind, position=position)
        if name in ARITY:
            result = Intrinsic(
                name, tuple([self.value(arg) for arg in node.args]), position=position
            )
            rounds = name in ("floor", "ceil", "trunc") and ast.unparse(node.func) == f"math.{name}"
            return Cast(result, INT64, position=position) if rounds else result
        raise self.source.unsupported(node, f"this call of `{ast.unparse(node.func)[:60]}`")
