"""Python's builtins, and the functions with which host code chooses constexprs."""

import math
from collections.abc import Callable
from functools import partial, reduce

import symshape_solver as solver
from symshape_solver import Poly, all_of, any_of

from ....errors import InvalidError, LimitError
from ..constexprs import truth_of
from ..operators import binary, resolved, unary
from ..reading import Reading
from ..shapes import numel
from ..values import (
    NONE,
    Config,
    HostTensor,
    Integer,
    Items,
    Iterations,
    Nothing,
    Real,
    Table,
    Text,
    Value,
    is_static,
)
from ..views import ArgumentView
from . import arithmetic
from .table import Unexpected, constexpr_of, int_of, row

_MAX_ITEMS = 10_000
DEFAULT_OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}


def items_in(r: Reading, value: Value) -> tuple[Value, ...] | None:
    """Return what a loop over it gives, if that is known while compiling."""
    match value:
        case Items(items):
            return items
        case Iterations(Integer() as start, Integer() as stop, Integer() as step):
            first, last, by = (r.concrete(limit.number) for limit in (start, stop, step))
            if by == 0:
                raise InvalidError("a loop's step is 0")
            if first is not None and last is not None and by is not None:
                if range(first, last, by)[_MAX_ITEMS:]:
                    raise LimitError(f"this range has more than {_MAX_ITEMS:,} items")
                return tuple(map(Integer.of, range(first, last, by)))
    return None


def _items(r: Reading, value: Value) -> tuple[Value, ...]:
    if (items := items_in(r, value)) is None:
        raise Unexpected
    return items


def _extreme(op: str, r: Reading, *operands: Value) -> Value:
    """Unlike `tl.minimum`, it keeps constexprs."""
    values = _items(r, operands[0]) if len(operands) == 1 else operands
    if not values:
        raise Unexpected
    if len(values) > 2 and not is_static(*(values := tuple(resolved(r, v) for v in values))):
        return reduce(partial(arithmetic.on_tensors, r, op), values)
    return reduce(partial(binary, r, op), values)


row("min", on_unknown="own")(partial(_extreme, "min"))
row("max", on_unknown="own")(partial(_extreme, "max"))


@row("abs", on_unknown="own")
def absolute(r: Reading, x: Value, /) -> Value:
    return unary(r, "abs", x)


@row("isinstance", "hasattr", on_unknown="own")
def test_of_a_class(r: Reading, x: Value, kind: Value, /) -> Value:
    return Integer(r.flag(r.cause("a test of a value's class")))


@row("len", on_unknown="total")
def length(r: Reading, x: Value, /) -> Value:
    match x:
        case Items(content) | Table(content) | Text(content):
            return Integer.of(len(content))
    raise Unexpected


@row("list", "tuple", on_unknown="total")
def sequence(r: Reading, x: Value, /) -> Value:
    return Items(_items(r, x))


@row("dict", on_unknown="own")
def table(r: Reading, /, **entries: Value) -> Value:
    return Table(entries)


@row("bool", on_unknown="total")
def boolean(r: Reading, x: Value, /) -> Value:
    if not is_static(x := resolved(r, x)):
        raise Unexpected
    return Integer(truth_of(r, x))


@row("all", on_unknown="total")
def every(r: Reading, x: Value, /) -> Value:
    return Integer(all_of(truth_of(r, boolean(r, item)) for item in _items(r, x)))


@row("any", on_unknown="total")
def some(r: Reading, x: Value, /) -> Value:
    return Integer(any_of(truth_of(r, boolean(r, item)) for item in _items(r, x)))


def _on_literal(function: Callable[..., float], r: Reading, x: Value, /) -> Value:
    match resolved(r, x):
        case Integer(literal=int() as literal) | Real(float() as literal) | Text(literal):
            try:
                result = function(literal)
            except (TypeError, ValueError, OverflowError) as error:
                raise InvalidError(str(error)) from None
            return Real(result) if isinstance(result, float) else Integer.of(result)
        case Integer() as number if function in (int, math.ceil, math.floor):
            return Integer(number.number)
        case Integer() | Real() if function not in (int, math.ceil, math.floor):
            return Real(None)
    raise Unexpected


row("int", on_unknown="total")(partial(_on_literal, int))
row("float", on_unknown="total")(partial(_on_literal, float))
for _name in ("ceil", "exp", "floor", "log", "log2", "sqrt"):
    row(f"math.{_name}", on_unknown="total")(partial(_on_literal, getattr(math, _name)))


@row("triton.cdiv", on_unknown="own")
def cdiv(r: Reading, x: Value, y: Value) -> Value:
    return arithmetic.cdiv(r, x, y)


@row("triton.next_power_of_2", on_unknown="total")
def next_power_of_2(r: Reading, n: Value) -> Value:
    size = constexpr_of(r, n, "what `next_power_of_2` takes").number
    return Integer(solver.next_power_of_2(size))


@row("triton.Config", on_unknown="own")
def config(
    r: Reading,
    kwargs: Value,
    num_warps: Value = NONE,
    num_stages: Value = NONE,
    num_ctas: Value = NONE,
    maxnreg: Value = NONE,
    pre_hook: Value = NONE,
) -> Value:
    if not isinstance(kwargs, Table):
        raise Unexpected
    given = {"num_warps": num_warps, "num_stages": num_stages, "num_ctas": num_ctas}
    options = {
        name: Integer.of(DEFAULT_OPTIONS[name]) if isinstance(value, Nothing) else value
        for name, value in given.items()
    }
    limit = {} if isinstance(maxnreg, Nothing) else {"maxnreg": maxnreg}
    return Config({**kwargs.entries, **options, **limit}, pre_hook)


def _view_of(tensor: Value) -> ArgumentView:
    if not isinstance(tensor, HostTensor):
        raise Unexpected
    return tensor.view


def _one_or_all(r: Reading, numbers: tuple[Poly, ...], dim: Value) -> Value:
    if isinstance(dim, Nothing):
        return Items(tuple(map(Integer, numbers)))
    at = int_of(r, dim, "a dimension")
    if not -len(numbers) <= at < len(numbers):
        raise InvalidError(f"a tensor of rank {len(numbers)} has no dimension {at}")
    return Integer(numbers[at])


@row("tensor.size")
def size(r: Reading, tensor: Value, dim: Value = NONE) -> Value:
    return _one_or_all(r, _view_of(tensor).sizes, dim)


@row("tensor.stride")
def stride(r: Reading, tensor: Value, dim: Value = NONE) -> Value:
    return _one_or_all(r, _view_of(tensor).strides, dim)


@row("tensor.dim")
def rank(r: Reading, tensor: Value) -> Value:
    return Integer.of(len(_view_of(tensor).sizes))


@row("tensor.numel")
def elements(r: Reading, tensor: Value) -> Value:
    return Integer(numel(_view_of(tensor).sizes))
