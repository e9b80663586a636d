"""Translates Python expressions to IR expressions.

The IR is a tree, so `x or y` and `a < x < b` have two copies of `x`. If `x` has copies of its own,
it is assigned to a temporary before the statement, or the tree would double with each level.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

from symshape_solver import Budget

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
    Var,
    as_expr,
)
from ..ir.intrinsics import ARITY, Intrinsic
from ..ir.source import OPERATORS, Source
from ..ir.stmt import Let
from ..ir.traversal import clone
from ..syntax.typos import did_you_mean

MAX_EXPRESSION_DEPTH = 150

_PYTHON_TYPES = {"int": INT64, "float": FLOAT32}
_MODULES = ("math", "np", "numpy", "numba")
_FUNCTIONS = (
    "min",
    "max",
    "len",
    "cast",
    "bitcast",
    "broadcast",
    "select",
)  # beside the intrinsics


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


def _all_of(tests: Sequence[Expr]) -> Expr:
    """Join them in order, in a tree that is shallow however many they are."""
    half = len(tests) // 2
    return Binary("and", _all_of(tests[:half]), _all_of(tests[half:])) if half else tests[0]


class ExprTranslator:
    def __init__(self, source: Source, names: Mapping[str, Expr | Buf], budget: Budget) -> None:
        self.source, self.names, self.budget = source, names, budget
        self.depth = 0
        self.used: list[Buf] = []  # each buffer that was looked up, in order
        self.expired: set[Buf] = set()  # those that were allocated in a block that has ended
        self._tests: tuple[Expr, ...] = ()  # the node at hand is evaluated only where these hold
        self._temporaries: list[Let] = []
        self._copies = 0

    @contextmanager
    def temporaries(self) -> Iterator[list[Let]]:
        """Collect the assignments that must come before the statement that is translated here."""
        outer, self._temporaries = self._temporaries, []
        yield self._temporaries
        self._temporaries = outer

    def value(self, node: ast.expr, *, as_test: bool = False) -> Expr:
        """`as_test` says that only its truth matters."""
        self.budget.step("reading")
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
            case ast.Compare(ops=ops) if all(type(op) in OPERATORS for op in ops):
                return self.chain(node)
            case ast.BoolOp(op, parts):
                return self.connective("or" if isinstance(op, ast.Or) else "and", parts, as_test)
            case ast.IfExp(test, then, otherwise):
                holds = self.value(test, as_test=True)
                sides = self.only_if([holds], then), self.only_if([Unary("not", holds)], otherwise)
                return IfThenElse(holds, *sides, position=position)
            case ast.Call():
                return self.call(node)
        raise self.source.unsupported(node)

    def lookup(self, node: ast.Name) -> Expr | Buf:
        if node.id not in self.names:
            problem = f"`{node.id}` is not a symbol, a buffer or an assigned variable"
            raise self.source.error(InvalidError(problem + did_you_mean(node.id, self.names)), node)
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
        self.check_depth(len(operands))
        position = self.source.position(node)
        return reduce(lambda left, right: Binary(op, left, right, position=position), operands)

    def check_depth(self, operands: int) -> None:
        if self.depth + operands > MAX_EXPRESSION_DEPTH:
            raise LimitError(f"operations nest more than {MAX_EXPRESSION_DEPTH} deep")

    def only_if(self, tests: Sequence[Expr], node: ast.expr, *, as_test: bool = False) -> Expr:
        """Translate an operand that is skipped unless the tests hold. Lanes skip nothing."""
        outer = self._tests
        self._tests += tuple(test for test in tests if test.dtype.lanes == 1)
        value = self.value(node, as_test=as_test)
        self._tests = outer
        return value

    def repeatable(self, tests: Sequence[Expr], node: ast.expr) -> Expr:
        """Do as `only_if` does, for an operand that may be copied."""
        before = self._copies
        value = self.only_if(tests, node)
        has_copies, self._copies = self._copies > before, self._copies + 1
        if not has_copies:
            return value
        position, dtype = self.source.position(node), value.dtype
        if needed := [clone(test) for test in (*self._tests, *tests) if test.dtype.lanes == 1]:
            unused: Expr = Cast(Const(0), Dtype(dtype.scalar))
            unused = Broadcast(unused, dtype.lanes) if dtype.lanes > 1 else unused
            value = IfThenElse(_all_of(needed), value, unused, position=position)
        self._temporaries.append(Let(Var("operand", dtype), value, position=position))
        return self._temporaries[-1].var

    def chain(self, node: ast.Compare) -> Expr:
        """`a < x < b` is `a < x and x < b`."""
        self.check_depth(len(node.ops))
        position, left = self.source.position(node), self.value(node.left)
        links: list[Expr] = []
        for op, operand in zip(node.ops, node.comparators, strict=True):
            translate = self.only_if if operand is node.comparators[-1] else self.repeatable
            left, right = clone(left) if links else left, translate(links, operand)
            links.append(CompareSelect(OPERATORS[type(op)], left, right, position=position))
            left = right
        return self.folded("and", links, node)

    def connective(self, op: str, nodes: list[ast.expr], as_test: bool) -> Expr:
        self.check_depth(len(nodes))
        parts: list[Expr] = []
        unsettled: list[Expr] = []
        for node in nodes:
            if as_test or node is nodes[-1]:
                parts.append(self.only_if(unsettled, node, as_test=as_test))
            else:
                parts.append(self.repeatable(unsettled, node))
            unsettled.append(Unary("not", parts[-1]) if op == "or" else parts[-1])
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
        advice = did_you_mean(name, (*ARITY, *_FUNCTIONS))
        raise self.source.unsupported(node, f"this call of `{ast.unparse(node.func)[:60]}`{advice}")
