"""Casts, and what a kernel can ask of a type."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from symshape_solver import FALSE, Condition, any_of, truth

from .. import integers
from ..constexprs import same_element
from ..data import lost
from ..dtypes import BOOL, IN_TRITON, Element, FloatType, IntType, Unstated
from ..operators import convert, held, resolved
from ..reading import Reading
from ..values import NO, NONE, Data, Integer, Ints, Type, Unknown, Value, is_static
from .memory import any_tensor, from_memory
from .table import Unexpected, block_of, bool_of, row, type_of


@row("tl.cast", on_unknown="total", is_method=True)
def cast(
    r: Reading,
    input: Value,
    dtype: Value,
    fp_downcast_rounding: Value = NONE,
    bitcast: Value = NO,
) -> Value:
    target = type_of(dtype)
    if not bool_of(r, bitcast):
        return convert(r, input, target)
    block, element, cause = block_of(r, input), target.element, r.cause("a bit cast")
    if target.is_pointer or not isinstance(block, Ints | Data):
        return lost(r, cause, block)
    if isinstance(block, Ints) and isinstance(element, IntType) and element.bits > 1:
        return integers.reinterpreted(r, block, integers.settled_type(r, element))
    bits = any_tensor(r, cause, element, block.shape, is_data=from_memory(r, block))
    return replace(bits, hazards=block.hazards)


@row("tl.to_tensor", on_unknown="total")
def to_tensor(r: Reading, x: Value) -> Value:
    return held(r, x)


@row("tl.constexpr", on_unknown="own")
def constexpr(r: Reading, value: Value) -> Value:
    value = resolved(r, value)
    return value if is_static(value) else lost(r, r.cause("a constexpr of a tensor"), value)


@row("tl.pointer_type", on_unknown="total")
def pointer_type(r: Reading, element_ty: Value) -> Value:
    pointee = type_of(element_ty)
    if pointee.is_pointer or pointee.shape:
        raise Unexpected
    return Type(pointee.element, is_pointer=True)


def _predicate(name: str, holds: Callable[[Reading, Element], Condition]) -> None:
    @row(f"dtype.{name}")
    def predicate(r: Reading, of: Value) -> Value:
        dtype = type_of(of)
        if dtype.is_pointer or dtype.shape:
            return Unknown(r.cause(f"`{name}` of this type"), is_static=True)
        if isinstance(dtype.element, Unstated):
            return Integer(r.flag(r.cause("a test of a dtype that is not given")))
        return Integer(holds(r, dtype.element))


def _is_one_of(r: Reading, of: Element, has_width: Callable[[int], bool]) -> Condition:
    floats = (kind for kind in IN_TRITON.values() if isinstance(kind, FloatType))
    return any_of(same_element(r, of, kind) for kind in floats if has_width(kind.bits or 0))


_predicate("is_floating", lambda _, of: truth(isinstance(of, FloatType)))
_predicate("is_int", lambda _, of: truth(isinstance(of, IntType)))
_predicate("is_int_signed", lambda _, of: truth(isinstance(of, IntType) and of.signed))
_predicate("is_int_unsigned", lambda _, of: truth(isinstance(of, IntType) and not of.signed))
_predicate("is_block", lambda _, of: FALSE)
_predicate("is_fp8", lambda r, of: _is_one_of(r, of, lambda bits: bits == 8))
_predicate("is_standard_floating", lambda r, of: _is_one_of(r, of, lambda bits: bits > 8))
for _name, _element in {**IN_TRITON, "bool": BOOL}.items():
    _short = _name.replace("bfloat", "bf").replace("float", "fp")
    _predicate(f"is_{_short}", partial(same_element, b=_element))


@row("dtype.is_ptr")
def is_ptr(r: Reading, of: Value) -> Value:
    dtype = type_of(of)
    if dtype.is_of_tile:
        raise Unexpected
    return Integer.of(dtype.is_pointer and not dtype.shape)
