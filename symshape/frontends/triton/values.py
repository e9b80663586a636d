"""What a name in a kernel can hold, besides the Python values of constexprs.

A block is described by one lane. `tl.arange(0, 16)[:, None]*ld + tl.arange(0, 32)` is the
polynomial `a*ld + b`, where the symbol `a` stands for any index of an axis of 16, second from the
right, and `b` for any of a last axis of 32. An axis of size 1 has no symbol, so broadcasting costs
nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from symshape_solver.arithmetic import indicator
from symshape_solver.conditions import FALSE, TRUE, Condition, all_of, nonzero
from symshape_solver.poly import ONE, Poly

from ...errors import InvalidError
from ...ir.expr import Position
from ...syntax.printer import show

Shape = tuple[Poly, ...] | None  # None if it is not known


class Kind(NamedTuple):
    """An integer type. An int32 is one only where `narrow` holds, and an int64 elsewhere."""

    bits: int
    signed: bool = True
    narrow: Condition = TRUE

    @property
    def span(self) -> tuple[int, int]:
        low = -(2 ** (self.bits - 1)) if self.signed else 0
        return low, low + 2**self.bits - 1


CONSTEXPR = Kind(0)  # a Python int that depends on the sizes
BOOL, INT32, INT64 = Kind(1, signed=False), Kind(32), Kind(64)


class Wrap(NamedTuple):
    """An int32 result that a value was computed from, wherever `when` holds. It must fit."""

    when: Condition
    value: Poly
    position: Position


Wraps = tuple[Wrap, ...]


@dataclass(frozen=True, eq=False)
class Ints:
    """A scalar or a block of integers, as mathematical ones. A bool's value is a condition."""

    value: Poly | Condition
    kind: Kind
    shape: Shape = ()
    wraps: Wraps = ()

    @property
    def number(self) -> Poly:
        return self.value if isinstance(self.value, Poly) else indicator(self.value)

    @property
    def truth(self) -> Condition:
        return nonzero(self.value) if isinstance(self.value, Poly) else self.value


@dataclass(frozen=True, eq=False)
class Pointer:
    """`which` is the number of the argument that it points into, one of `targets`."""

    targets: frozenset[int]
    which: Ints
    offset: Ints

    @property
    def shape(self) -> Shape:
        return broadcast(self.which.shape, self.offset.shape)

    @property
    def wraps(self) -> Wraps:
        return joined(self.which.wraps, self.offset.wraps)


@dataclass(frozen=True, eq=False)
class Opaque:
    """Floating-point data, or the result of something that is not modelled, which `cause` names.

    `targets` are the arguments that it may point into. `untyped` are those without a dtype that it
    was loaded from, and `content` is what it is if it comes straight from one that holds integers.
    """

    cause: str
    shape: Shape = None
    wraps: Wraps = ()
    targets: frozenset[int] = frozenset()
    untyped: frozenset[int] = frozenset()
    content: Ints | None = None
    dtype: str | None = None


Tensor = Ints | Pointer | Opaque


@dataclass(frozen=True)
class Dtype:
    """`name` is None if it is not known. An integer type has a `kind`."""

    name: str | None
    kind: Kind | None = None

    @property
    def width(self) -> int | None:
        """The bits that one takes in memory."""
        digits = re.search(r"\d+", self.name or "")
        return max(8, int(digits[0])) if digits else None


@dataclass(frozen=True)
class PointerType:
    element: Dtype


@dataclass(frozen=True)
class Imported:
    """A module or something in one, by its dotted name."""

    path: str


@dataclass(frozen=True)
class Method:
    name: str
    receiver: Any


_INTEGERS = {
    "int1": BOOL,
    **{f"int{bits}": Kind(bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": Kind(bits, signed=False) for bits in (8, 16, 32, 64)},
}


def dtype_named(name: str) -> Dtype | None:
    """By Triton's name or by PyTorch's."""
    name = "int1" if name == "bool" else name
    if name in _INTEGERS:
        return Dtype(name, _INTEGERS[name])
    floats = ("float16", "bfloat16", "float32", "float64")
    return Dtype(name) if name in floats or name.startswith("float8") else None


def dtype_of(kind: Kind) -> Dtype:
    return Dtype(next((name for name, known in _INTEGERS.items() if known == kind), None), kind)


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Ints | Pointer | Opaque):
        yield value
    elif isinstance(value, Method):
        yield from tensors_in(value.receiver)
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def derived(cause: str, operands: object, shape: Shape = None, *, typed: bool = False) -> Opaque:
    """Something computed from the operands. Its type is theirs, unless it is `typed`."""
    tensors = list(tensors_in(operands))
    opaque = [tensor for tensor in tensors if isinstance(tensor, Opaque)]
    return Opaque(
        cause,
        shape,
        wraps_of(tensors),
        frozenset().union(*(t.targets for t in tensors if not isinstance(t, Ints))),
        frozenset().union(*(t.untyped for t in opaque if not typed)),
    )


def joined(*groups: Wraps) -> Wraps:
    full = [group for group in groups if group]
    if len(full) < 2:
        return full[0] if full else ()
    return tuple({wrap: None for group in full for wrap in group})


def wraps_of(value: object) -> Wraps:
    return joined(*(tensor.wraps for tensor in tensors_in(value)))


def only_where(condition: Condition, wraps: Iterable[Wrap]) -> Wraps:
    guarded = (wrap._replace(when=all_of((condition, wrap.when))) for wrap in wraps)
    return tuple([wrap for wrap in guarded if wrap.when is not FALSE])


def shape_of(*values: object) -> Shape:
    return broadcast(*(tensor.shape for tensor in tensors_in(values)))


def broadcast(*shapes: Shape) -> Shape:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    sizes = []
    for column in zip_longest(*map(reversed, known), fillvalue=ONE):
        longer = set(column) - {ONE}
        if len(longer) > 1:
            listed = (f"[{', '.join(map(show, shape))}]" for shape in known if shape)
            raise InvalidError(f"blocks of shapes {' and '.join(listed)} do not broadcast")
        sizes.append(longer.pop() if longer else ONE)
    return tuple(reversed(sizes))
