"""Values that are not followed: floating-point data, and whatever is not modelled at all."""

from dataclasses import replace

from symshape_solver import ZERO, Poly, constant, substitute, substitute_in

from .dtypes import SOME_FLOAT, FloatType, Unstated
from .reading import Reading
from .shapes import broadcast
from .values import (
    Data,
    Hazard,
    Hazards,
    Integer,
    Ints,
    Real,
    Shape,
    Specialisable,
    Tensor,
    Term,
    Unknown,
    Value,
    divisors,
    hazards_of,
    is_static,
    leaves,
    may_be_address,
    only_where,
)
from .variables import Range

Numeric = Integer | Real | Ints | Data | Specialisable

_EXACT_IN_EVERY_FLOAT = 8
_KEEP_THEIR_TYPE = ("+", "-", "*", "where", "abs")


def lost(r: Reading, cause: str, *operands: Value) -> Unknown:
    """Return the result of something that is not modelled, but that touches no memory."""
    inner = (leaf.cause for leaf in leaves(*operands) if isinstance(leaf, Unknown))
    cause = next(inner, cause)
    r.use_as_data(maybe_behind(r, cause, divisors(hazards_of(*operands))))
    r.losses += 1
    return Unknown(cause, is_static(*operands), may_be_address=may_be_address(*operands))


def lost_at_run_time(r: Reading, cause: str, *operands: Value) -> Unknown:
    """Do as `lost` does, where the result may be a tensor even if the operands are constexprs."""
    return replace(lost(r, cause, *operands), is_static=False)


def maybe_behind(r: Reading, cause: str, hazards: Hazards) -> Hazards:
    """Weaken hazards that may or may not lie behind a value, in any of its lanes."""
    if not hazards:
        return ()
    variables, parts = r.variables, [part for h in hazards for part in (h.when, h.value)]
    meanings = ((name, variables.meanings[name]) for name in variables.behind(parts))
    each = {
        name: variables.new(Range("each", ZERO, lane.stop))
        for name, lane in meanings
        if isinstance(lane, Range) and lane.axis is not None
    }
    return only_where(r.flag(cause), renamed(hazards, variables.renaming(each, parts)))


def renamed(hazards: Hazards, values: dict[str, Poly]) -> Hazards:
    if not values:
        return hazards
    return tuple(
        Hazard(kind, substitute_in(when, values), substitute(value, values), position)
        for kind, when, value, position in hazards
    )


def term_of(r: Reading, value: Numeric) -> Term:
    match value:
        case Data():
            return value.term
        case Specialisable():
            return term_of(r, value.tensor)
        case Real(None):
            return r.fresh_term()
        case Real(float(real)) if real.is_integer() and abs(real) <= _EXACT_IN_EVERY_FLOAT:
            return r.term("integer", constant(int(real)))
        case Real(real):
            return r.term(repr(real))
    assert isinstance(value, Integer | Ints)
    return r.term("integer", value.number)


def converted_term(r: Reading, value: Numeric, element: FloatType | Unstated) -> Term:
    term = term_of(r, value)
    if term.function == r.term("integer", ZERO).function:
        (number,) = term.arguments
        if not number.terms and 0 <= number.constant <= 1:
            return term
    return r.term(element, term) if element != SOME_FLOAT else r.term(object(), term)


def shape_of(r: Reading, *values: Value) -> Shape:
    return broadcast(r, *(leaf.shape for leaf in leaves(*values) if isinstance(leaf, Tensor)))


def cause_of(r: Reading, *operands: Value) -> str:
    causes = (operand.cause for operand in operands if isinstance(operand, Data))
    return next(causes, None) or r.cause("floating-point data")


def common_element(name: str, *operands: Value, is_float: bool = False) -> FloatType | Unstated:
    elements = {operand.element for operand in operands if isinstance(operand, Data)}
    floats = [element for element in elements if isinstance(element, FloatType)]
    if not (is_float or floats or any(isinstance(operand, Real) for operand in operands)):
        unstated = (element.pointers for element in elements if isinstance(element, Unstated))
        return Unstated(frozenset().union(*unstated))
    is_alone = len(elements) == len(floats) == 1
    if not (is_alone and all(isinstance(operand, Data | Real | Integer) for operand in operands)):
        return SOME_FLOAT
    return floats[0] if name in _KEEP_THEIR_TYPE or (floats[0].bits or 0) >= 32 else SOME_FLOAT


def elementwise(r: Reading, name: str, *operands: Value, is_float: bool = False) -> Data | Unknown:
    """Apply a function to each lane's operands. The result `is_float`, or else has their type."""
    numbers = [operand for operand in operands if isinstance(operand, Numeric)]
    constants = [o for o in operands if isinstance(o, Unknown) and o.is_static]
    has_floats = any(isinstance(o, Data) and isinstance(o.element, FloatType) for o in operands)
    may_be_integer = constants and not (is_float or has_floats)
    if may_be_integer or len(numbers) + len(constants) < len(operands):
        return lost_at_run_time(r, r.cause(f"this `{name}`"), *operands)
    terms = (term_of(r, number) for number in numbers)
    term = r.term(name, *terms, *(r.fresh_term() for _ in constants))
    element = common_element(name, *operands, is_float=is_float)
    return Data(element, shape_of(r, *numbers), hazards_of(*numbers), term, cause_of(r, *numbers))


def any_data(
    r: Reading, cause: str, element: FloatType | Unstated, shape: Shape, hazards: Hazards = ()
) -> Data:
    return Data(element, shape, hazards, r.fresh_term(*r.variables.lanes(shape)), cause)


def take_as(r: Reading, what: str, *operands: Value) -> None:
    """List what the reading assumes of the arguments that have no dtype."""
    for operand in operands:
        if isinstance(operand, Data) and isinstance(operand.element, Unstated):
            for pointer in sorted(operand.element.pointers):
                r.take_as_given(f"`{pointer}` holds {what}")
