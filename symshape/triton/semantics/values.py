"""Everything that a name in a kernel can hold. The union is closed, and `Unknown` is the rest.

No value has a truth or an equality in the host's Python. Each is asked for by name, and whoever
answers must say what Triton does with that kind of value.

A block is described by one lane. `tl.arange(0, 16)[:, None]*ld + tl.arange(0, 32)` is the
polynomial `a*ld + b`, where the symbol `a` stands for any index of an axis of 16, second from the
right, and `b` for any of a last axis of 32. An axis of size 1 has no symbol, so broadcasting costs
nothing.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Literal, NamedTuple, NoReturn, Protocol, dataclass_transform

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Condition, Poly, all_of

from ...ir.expr import Position
from ...ir.source import Source
from .dtypes import Element, FloatType, IntType, Unstated
from .views import ArgumentView

Shape = tuple[Poly, ...]


class Hazard(NamedTuple):
    """A hazard is a result that must fit, or a divisor, on the way to a value where `when` holds.

    It does harm only in the lanes whose value is used, so it travels with the value.
    """

    kind: Literal["int32", "int64", "divisor"]
    when: Condition
    value: Poly
    position: Position


Hazards = tuple[Hazard, ...]


class Term(NamedTuple):
    """A term is data that we do not compute, as a function of integers. Equal terms are equal."""

    function: int
    arguments: tuple[Poly, ...]


@dataclass_transform(eq_default=False, frozen_default=True)
class _Closed:
    """Each kind of value is a frozen dataclass that keeps these two refusals."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def __bool__(self) -> NoReturn:
        raise TypeError("a kernel's value has no truth in the host")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a kernel's value has no equality in the host")


class _Integral(_Closed):
    """A bool's value is a condition."""

    value: Poly | Condition

    @property
    def is_bool(self) -> bool:
        return not isinstance(self.value, Poly)

    @property
    def number(self) -> Poly:
        return self.value if isinstance(self.value, Poly) else solver.indicator(self.value)

    @property
    def truth(self) -> Condition:
        return solver.nonzero(self.value) if isinstance(self.value, Poly) else self.value


# Known when Triton compiles the kernel


class Static(_Closed):
    """A value of this kind is always a constexpr. One that only holds others may not be."""


class Integer(_Integral, Static):
    """This is a Python int or bool, which may depend on the sizes."""

    @classmethod
    def of(cls, value: int) -> Integer:
        return cls(solver.truth(value) if isinstance(value, bool) else solver.constant(value))

    @property
    def literal(self) -> int | None:
        """Return its value, if that is the same at every size."""
        number = self.number
        return None if number.terms else bool(number.constant) if self.is_bool else number.constant


class Real(Static):
    """This is a Python float. `value` is None if it depends on the sizes."""

    value: float | None


class Text(Static):
    value: str


class Nothing(Static):
    """This is Python's None."""


class Items(_Closed):
    """This is a tuple or a list. Its length is known while compiling, whatever its items are."""

    items: tuple[Value, ...]
    fields: tuple[str, ...] = ()
    is_tuple: bool = False  # If this is False, it may be either.


class Table(Static):
    entries: Mapping[str, Value]


class Slice(Static):
    value: slice


class Type(Static):
    element: Element
    is_pointer: bool = False
    shape: Shape = ()
    is_of_tile: bool = False  # It comes from a block pointer, and has the `shape` in 3.7 only.


class Named(Static):
    """This is a module or a function of Triton's or of Python's, by its dotted name."""

    path: str


class Namespace(Static):
    module: ModuleType


class Method(_Closed):
    """This is the row of the table that has this name, with its first argument."""

    name: str
    receiver: Value


class Module(Protocol):
    source: Source

    def lookup(self, name: str) -> Value | ast.expr | None:
        """Return its value, or the expression that gives it, or None if there is no such name."""

    def may_change(self, name: str, *, is_nested: bool) -> bool:
        """Return whether a list or the like under this name may be changed after it is made.

        One that `is_nested` has items that can be changed too.
        """


class Function(Static):
    """A user's function follows Triton's rules if it is jitted, and otherwise Python's."""

    node: ast.FunctionDef | ast.Lambda
    module: Module
    is_jitted: bool
    defaults: Mapping[str, Value | ast.expr]
    closure: Mapping[str, Value] | None = None
    origin: tuple[str, object] | None = None  # a live one's full name, and the function itself
    is_bare: bool = False  # it is in `tl.constexpr(...)`, so Triton does not unwrap its arguments

    @property
    def name(self) -> str:
        return self.node.name if isinstance(self.node, ast.FunctionDef) else "lambda"

    @property
    def parameters(self) -> list[ast.arg]:
        arguments = self.node.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @property
    def names(self) -> list[str]:
        return [parameter.arg for parameter in self.parameters]


class Iterations(_Closed):
    """This is a `range`. The limits of one that is not static may be tensors."""

    start: Value
    stop: Value
    step: Value
    is_static: bool


class Config(Static):
    """This is a `triton.Config`, with all the arguments that it adds to a launch."""

    arguments: Mapping[str, Value]
    hook: Value = field(default_factory=Nothing)


class HostTensor(Static):
    """This is a tensor as the launcher sees it. In the kernel it is a pointer."""

    view: ArgumentView


class HostDescriptor(Static):
    """This is a `TensorDescriptor` that the launcher has made of a tensor."""

    view: ArgumentView
    extents: Shape
    strides: Shape
    block: Shape
    padding: str


# Known when the kernel runs


class Ints(_Integral):
    """This is a scalar or a block of integers, which are followed as mathematical ones.

    An int64 that `may_wrap` is right only modulo 2**64, until a hazard says that it fits.
    """

    element: IntType
    shape: Shape = ()
    hazards: Hazards = ()
    may_wrap: bool = False


class Data(_Closed):
    """These are values that no address follows. `cause` says where they come from.

    `content` is what they are, if they come straight from an argument that holds integers.
    """

    element: FloatType | Unstated
    shape: Shape
    hazards: Hazards
    term: Term
    cause: str
    content: Ints | None = None


class Pointers(_Closed):
    """`which` is the number of the argument that it points into, one of the `targets`."""

    targets: frozenset[int]
    which: Poly
    offset: Poly
    shape: Shape = ()
    hazards: Hazards = ()


class Tiled(_Closed):
    """This is a block pointer, or a tensor descriptor, which has a `padding` and no `offsets`.

    Its integers are int64 scalars.
    """

    base: Pointers
    extents: tuple[Ints, ...]
    strides: tuple[Ints, ...]
    offsets: tuple[Ints, ...]
    block: Shape
    padding: str | None = None

    @property
    def is_descriptor(self) -> bool:
        return self.padding is not None

    @property
    def parts(self) -> tuple[Pointers | Ints, ...]:
        """These are what a branch or a loop can change."""
        return self.base, *self.extents, *self.strides, *self.offsets

    def is_like(self, other: Tiled) -> bool:
        return (self.block, self.padding) == (other.block, other.padding)

    def with_parts(self, parts: Sequence[Value | None]) -> Tiled | None:
        """Return None if one of them is not known."""
        base, rank = parts[0], len(self.block)
        numbers = tuple(part for part in parts if isinstance(part, Ints))
        if not isinstance(base, Pointers) or len(numbers) < len(parts) - 1:
            return None
        groups = numbers[:rank], numbers[rank : 2 * rank], numbers[2 * rank :]
        return Tiled(base, *groups, self.block, self.padding)


# Either, or not known


class Specialisable(_Closed):
    """It is a `constexpr` where the arguments behind it are 1, which is `when`, else a `tensor`.

    The constexpr would become that very tensor, so most uses need no case for each.
    """

    when: Condition
    constexpr: Integer
    tensor: Ints


class Unknown(_Closed):
    """It may be anything, or any constexpr if it `is_static`. `cause` names what is not modelled.

    One that `has_expired` was a local of a branch or a loop, so the name is free again.
    """

    cause: str
    is_static: bool = False
    has_expired: bool = False
    may_be_address: bool = True


Tensor = Ints | Data | Pointers
Value = Static | Tensor | Tiled | Items | Method | Iterations | Specialisable | Unknown

NONE, NO, YES = Nothing(), Integer.of(False), Integer.of(True)


def leaves(*values: Value) -> Iterator[Value]:
    """Yield the values, with each container replaced by what it holds."""
    for value in values:
        match value:
            case Items(items):
                yield from leaves(*items)
            case Table(entries):
                yield from leaves(*entries.values())
            case Method(_, inner) | Specialisable(_, _, inner):
                yield from leaves(inner)
            case Tiled():
                yield from value.parts
            case Iterations(start, stop, step):
                yield from leaves(start, stop, step)
            case _:
                yield value


def is_static(*values: Value) -> bool:
    return all(
        isinstance(leaf, Static) or (isinstance(leaf, Unknown) and leaf.is_static)
        for leaf in leaves(*values)
    )


def may_be_address(*values: Value) -> bool:
    """Only 64 bits can hold one, and nothing that is known while compiling does."""
    for leaf in leaves(*values):
        match leaf:
            case Pointers() | Unknown(is_static=False, may_be_address=True):
                return True
            case Ints(element=element) if element.bits > 32 or element.narrow is not TRUE:
                return True
    return False


def is_bound(names: Mapping[str, Value], name: str) -> bool:
    value = names.get(name)
    return value is not None and not (isinstance(value, Unknown) and value.has_expired)


def hazards_of(*values: Value) -> Hazards:
    return joined(*(leaf.hazards for leaf in leaves(*values) if isinstance(leaf, Tensor)))


def divisors(hazards: Iterable[Hazard]) -> Hazards:
    return tuple([hazard for hazard in hazards if hazard.kind == "divisor"])


def joined(*groups: Hazards) -> Hazards:
    full = [group for group in groups if group]
    if len(full) < 2:
        return full[0] if full else ()
    return tuple({hazard: None for group in full for hazard in group})


def only_where(condition: Condition, hazards: Iterable[Hazard]) -> Hazards:
    guarded = (hazard._replace(when=all_of((condition, hazard.when))) for hazard in hazards)
    return tuple([hazard for hazard in guarded if hazard.when is not FALSE])


def described(value: Value) -> str:
    match value:
        case Integer():
            return "a constexpr"
        case Ints() | Specialisable():
            return "an integer tensor"
        case Data():
            return "floating-point data"
        case Text(text):
            return f"`{text!r:.60}`"
        case Real():
            return "a float"
        case Nothing():
            return "`None`"
        case Items():
            return "a tuple"
        case Named(path):
            return f"`{path}`"
        case Pointers():
            return "a pointer"
        case Tiled():
            return "a descriptor" if value.is_descriptor else "a block pointer"
    return f"a {type(value).__name__.lower()}"


def defaults_of(node: ast.FunctionDef | ast.Lambda) -> dict[str, ast.expr]:
    arguments = node.args
    positional = reversed((*arguments.posonlyargs, *arguments.args))
    pairs = (
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    )
    return {parameter.arg: value for parameter, value in pairs if value is not None}
