"""A row is a function whose parameters are the options that we understand, by Triton's names.

A call that has no row, that passes another option, or that passes a kind of value which its row
does not expect, is unknown: it may do anything, so no check is proved.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from ....errors import InvalidError
from ..data import lost_at_run_time, take_as
from ..operators import held, resolved
from ..reading import Reading
from ..values import Integer, Items, Shape, Tensor, Type, Unknown, Value, leaves, may_be_address

Operation = TypeVar("Operation", bound=Callable[..., Value])

# With an `Unknown` argument the row is skipped. "partial" then leaves `well_formed` open, so use
# "total" only if Triton accepts any value there. "own" calls the row all the same.
OnUnknown = Literal["total", "partial", "own"]


class Row(NamedTuple):
    operation: Callable[..., Value]
    signature: inspect.Signature
    on_unknown: OnUnknown
    is_method: bool


class Unexpected(Exception):
    """An argument is of a kind that the row does not model."""


ROWS: dict[str, Row] = {}

_PREFIXES = (
    (re.compile(r"triton\.language\.extra\.(?:cuda\.|hip\.)?libdevice(?=\.|$)"), "libdevice"),
    (re.compile(r"triton\.language(?:\.core|\.standard|\.math|\.random)?(?=\.\w+$)"), "tl"),
    (re.compile(r"triton\.runtime(?:\.autotuner|\.jit)?(?=\.\w+$)"), "triton"),
    (re.compile(r"builtins\."), ""),
)


def canonical(path: str) -> str:
    """Return the name of a row, from any of the paths by which it can be imported."""
    for prefix, short in _PREFIXES:
        if found := prefix.match(path):
            return short + path[found.end() :]
    return path


def row(
    *names: str, on_unknown: OnUnknown = "partial", is_method: bool = False
) -> Callable[[Operation], Operation]:
    """Register a function of the `Reading` and the arguments. `is_method` allows `x.name(...)`.

    It raises `Unexpected` for a kind of argument that it does not model.
    """

    def register(operation: Operation) -> Operation:
        signature = inspect.signature(operation)
        ROWS.update(dict.fromkeys(names, Row(operation, signature, on_unknown, is_method)))
        return operation

    return register


def call(r: Reading, name: str, given: Sequence[Value], named: Mapping[str, Value]) -> Value | None:
    """Return the result, or None if the call is not understood."""
    if name.startswith("libdevice.") and name not in ROWS:
        name = "libdevice.*"
    if name not in ROWS:
        return None
    operation, signature, on_unknown, _ = ROWS[name]
    try:
        signature.bind(r, *given, **named)
    except TypeError as error:
        if str(error).startswith("missing") and named.keys() <= signature.parameters.keys():
            raise InvalidError(f"`{name}`: {error}") from None
        return None
    arguments = (*given, *named.values())
    if on_unknown != "own" and any(isinstance(leaf, Unknown) for leaf in leaves(*arguments)):
        unknown = lost_at_run_time(r, "", *arguments)
        if on_unknown == "partial":
            r.omit(unknown.cause, "well_formed")
        return unknown
    try:
        return operation(r, *given, **named)
    except Unexpected:
        return None


def unknown_call(r: Reading, cause: str, arguments: Sequence[Value] | None) -> Unknown:
    """It may touch any memory, unless it is the user's and its `arguments` hold no address."""
    r.record.unknown_calls.append(cause)
    if arguments is not None and not may_be_address(*arguments):
        take_as(r, "floats", *leaves(*arguments))
        r.take_as_given(f"{cause} makes no address of its own")
        r.omit(cause, "well_formed")
        return Unknown(cause, may_be_address=False)
    r.omit(cause)
    if not r.is_dead:
        r.memory.write(r.memory.pointers)
    return Unknown(cause)


# What rows expect of their arguments


def block_of(r: Reading, value: Value) -> Tensor:
    block = held(r, value)
    if not isinstance(block, Tensor):
        raise Unexpected
    return block


def constexpr_of(r: Reading, value: Value, role: str) -> Integer:
    value = resolved(r, value)
    if isinstance(value, Tensor):
        raise InvalidError(f"{role} must be a constexpr")
    if not isinstance(value, Integer):
        raise Unexpected
    return value


def int_of(r: Reading, value: Value, role: str) -> int:
    number = r.concrete(constexpr_of(r, value, role).number)
    if number is None:
        raise Unexpected
    return number


def bool_of(r: Reading, value: Value) -> bool:
    return r.decide(constexpr_of(r, value, "this option").truth)


def type_of(value: Value) -> Type:
    if not isinstance(value, Type):
        raise Unexpected
    return value


def listed(*values: Value) -> tuple[Value, ...]:
    """Triton takes a shape or axes as one sequence, or one by one."""
    return values[0].items if len(values) == 1 and isinstance(values[0], Items) else values


def shape_from(r: Reading, *values: Value) -> Shape:
    sizes = tuple(constexpr_of(r, size, "a block's size").number for size in listed(*values))
    if r.variables.behind(sizes):
        raise r.unmodelled("a block whose size varies")
    return sizes
