"""Operators and conversions on any values. Each pair of kinds has its rule, or is unknown."""

from dataclasses import replace

from symshape_solver import TRUE, all_of, choose, compare

from ...errors import InvalidError
from ...syntax.tree import COMPARISONS
from . import constexprs, integers
from .data import (
    Numeric,
    cause_of,
    converted_term,
    elementwise,
    lost,
    lost_at_run_time,
    shape_of,
    take_as,
    term_of,
)
from .dtypes import BOOL, FLOAT32, INT32, INT64, SOME_FLOAT, Element, FloatType, IntType, Unstated
from .integers import any_value, fits, tensor_of
from .reading import Reading
from .values import (
    Data,
    Integer,
    Ints,
    Items,
    Pointers,
    Real,
    Specialisable,
    Tensor,
    Tiled,
    Type,
    Unknown,
    Value,
    described,
    hazards_of,
    joined,
    may_be_address,
)

_ON_INTEGERS_ONLY = ("//", "&", "|", "^", "<<", ">>")
_FLOAT32_RANGE = 2.0**-126, 3.4e38


def resolved(r: Reading, value: Value) -> Value:
    """Split into a case where an argument is 1, and one where it is not."""
    if isinstance(value, Specialisable):
        return value.constexpr if r.decide(value.when) else value.tensor
    return value


def held(r: Reading, value: Value) -> Value:
    """Return it as a variable holds it: Triton makes a tensor of a number that is assigned."""
    match value:
        case Integer():
            return tensor_of(r, value)
        case Specialisable():
            return value.tensor
        case Real(real):
            low, high = _FLOAT32_RANGE
            is_single = real is not None and (real == 0 or low <= abs(real) <= high)
            element = FLOAT32 if is_single else SOME_FLOAT
            return Data(element, (), (), term_of(r, value), cause_of(r))
        case Items(items, fields):
            return Items(tuple(held(r, item) for item in items), fields)
        case Unknown():
            return replace(
                value, is_static=False, has_expired=False, may_be_address=may_be_address(value)
            )
    return value


def binary(r: Reading, op: str, a: Value, b: Value) -> Value:
    match a, b:
        case Integer() | Ints(), Ints() if op not in ("/", "**"):
            return integers.binary(r, op, a, b)
        case Ints(), Integer() if op not in ("/", "**"):
            return integers.binary(r, op, a, b)
        case (Tiled(), _) | (_, Tiled()):
            raise r.unmodelled(f"`{op}` on a block pointer or a descriptor")
        case (Specialisable(), _) | (_, Specialisable()):
            return _with_specialisable(r, op, a, b)
        case (Pointers(), _) | (_, Pointers()):
            return _with_pointer(r, op, a, b)
        case (Ints() | Data() | Unknown(), _) | (_, Ints() | Data() | Unknown()):
            return _on_data(r, op, a, b)
    return constexprs.binary(r, op, a, b)


def _with_specialisable(r: Reading, op: str, a: Value, b: Value) -> Value:
    """Where the constexpr and the tensor give the same, one reading serves both."""
    x, y = (side.tensor if isinstance(side, Specialisable) else side for side in (a, b))
    other = b if isinstance(a, Specialisable) else a
    if isinstance(other, Data | Pointers | Real | Unknown) or op == "/":
        result = binary(r, op, x, y)
        if isinstance(result, Data) and not isinstance(other, Data | Ints):
            return replace(result, element=SOME_FLOAT)  # it may be Python's, which has no type yet
        return result
    if isinstance(other, Ints) and other.element.signed and other.element.bits >= 32:
        return binary(r, op, x, y)
    p, q = (side.constexpr if isinstance(side, Specialisable) else side for side in (a, b))
    if isinstance(p, Integer) and isinstance(q, Integer) and _agree(r, op, p, q):
        constexpr = constexprs.binary(r, op, p, q)
        if isinstance(constexpr, Integer) and r.variables.evident(fits(constexpr.number, INT32)):
            when = all_of(side.when for side in (a, b) if isinstance(side, Specialisable))
            tensor = binary(r, op, x, y)
            assert isinstance(tensor, Ints)
            return Specialisable(when, constexpr, tensor)
    return binary(r, op, resolved(r, a), resolved(r, b))


def _agree(r: Reading, op: str, a: Integer, b: Integer) -> bool:
    """Return whether Python and int32 tensors evidently agree on a result that fits."""
    if a.is_bool or b.is_bool:
        return a.is_bool and b.is_bool and op in ("&", "|", "^")
    needs = [fits(a.number, INT32), fits(b.number, INT32)]
    if op in ("//", "%"):
        needs += compare(a.number, ">=", 0), compare(b.number, ">=", 1)
    return op not in ("<<", ">>", "**") and r.variables.evident(all_of(needs))


def _with_pointer(r: Reading, op: str, a: Value, b: Value) -> Value:
    """Each addition to a pointer is a step of its own, in 64 bits."""
    if op == "+" and isinstance(b, Pointers):
        a, b = b, a
    if op in ("+", "-") and isinstance(a, Pointers):
        expect_integers(r, b)
        if isinstance(b, Integer | Ints):
            step = tensor_of(r, b)
            step = integers.unary(r, "-", step) if op == "-" else step
            offset = a.offset + integers.cast(r, step, INT64).number
            hazards = joined(a.hazards, step.hazards)
            return Pointers(a.targets, a.which, offset, shape_of(r, a, step), hazards)
        if isinstance(b, Data | Real):
            raise InvalidError(f"what is added to a pointer must be an integer, not {described(b)}")
    return lost(r, r.cause(f"this `{op}` of a pointer"), a, b)


def expect_integers(r: Reading, *values: Value) -> None:
    """Note that Triton takes only integers here. This may start the reading again."""
    for value in values:
        if isinstance(value, Data) and isinstance(value.element, Unstated):
            r.memory.use_as_integers(value.element.pointers)


def _on_data(r: Reading, op: str, a: Value, b: Value) -> Value:
    are_masks = _may_be_mask(a) and _may_be_mask(b)
    if op in ("&", "|", "^") and are_masks and (isinstance(a, Ints) or isinstance(b, Ints)):
        take_as(r, "bools", a, b)
        return integers.binary(r, op, test(r, a), test(r, b))
    if op in _ON_INTEGERS_ONLY:
        expect_integers(r, a, b)
    if op in ("//", "%") and not (isinstance(b, Integer) and b.literal):
        take_as(r, "floats", a, b)
        if isinstance(a, Unknown) or isinstance(b, Unknown):
            r.omit(lost(r, "", a, b).cause, "well_formed")
    if op in _ON_INTEGERS_ONLY or not any(isinstance(side, Tensor) for side in (a, b)):
        return lost(r, r.cause(f"this `{op}`"), a, b)
    result = elementwise(r, op, a, b, is_float=op == "/")
    if op in COMPARISONS and isinstance(result, Data):
        take_as(r, "floats", a, b)
        return test(r, result)
    return result


def _may_be_mask(value: Value) -> bool:
    if isinstance(value, Data):
        return isinstance(value.element, Unstated)
    return isinstance(value, Ints) and value.element == BOOL


def unary(r: Reading, op: str, value: Value) -> Value:
    match value:
        case Ints():
            return integers.unary(r, op, value)
        case Specialisable(when, constexpr, tensor):
            if op == "not" or (not constexpr.is_bool and op != "abs"):
                negated = constexprs.unary(r, op, constexpr)
                assert isinstance(negated, Integer)
                if r.variables.evident(fits(negated.number, INT32)):
                    return Specialisable(when, negated, integers.unary(r, op, tensor))
            return unary(r, op, resolved(r, value))
        case Data() if op in ("not", "~"):
            take_as(r, "bools", value)
            return integers.unary(r, "not", test(r, value))
        case Data():
            return elementwise(r, op, value)
        case Pointers() | Unknown():
            return lost(r, r.cause(f"this `{op}`"), value)
    return constexprs.unary(r, op, value)


def test(r: Reading, value: Value) -> Ints:
    """Return its truth, lane by lane. An `Unknown` is taken for a scalar."""
    match value:
        case Ints():
            return integers.cast(r, value, BOOL)
        case Specialisable():
            return test(r, value.tensor)
        case Data(_, shape, hazards, _, cause):
            return Ints(r.flag(cause, shape, is_data=True), BOOL, shape, hazards)
        case Pointers(_, _, _, shape, hazards):
            return Ints(r.flag(r.cause("a test of a pointer"), shape), BOOL, shape, hazards)
        case Unknown(cause, is_static=False):
            r.omit(cause, "no_overflow")
    return Ints(constexprs.truth_of(r, value), BOOL)


def select(r: Reading, holds: Ints, a: Value, b: Value) -> Value:
    """Follow `tl.where`: take `a` in the lanes where the test holds, and `b` in the others."""
    if isinstance(a, Specialisable) or isinstance(b, Specialisable):
        typed = (side.element for side in (a, b) if isinstance(side, Ints))
        fitting = (fits(side.number, INT32) for side in (a, b) if isinstance(side, Integer))
        are_wide = all(element.signed and element.bits >= 32 for element in typed)
        if are_wide and all(map(r.variables.evident, fitting)):
            a, b = (side.tensor if isinstance(side, Specialisable) else side for side in (a, b))
        a, b = resolved(r, a), resolved(r, b)
    if isinstance(a, Integer | Ints) and isinstance(b, Integer | Ints):
        return integers.where(r, holds, a, b)
    hazards = integers.hazards_of_choice(r, holds, hazards_of(a), hazards_of(b))
    if isinstance(a, Pointers) and isinstance(b, Pointers):
        which = choose(holds.truth, a.which, b.which)
        offset = integers.chosen(holds.truth, a.offset, b.offset)
        return Pointers(a.targets | b.targets, which, offset, shape_of(r, holds, a, b), hazards)
    if isinstance(a, Numeric) and isinstance(b, Numeric):
        both = elementwise(r, "where", a, b)
        assert isinstance(both, Data)
        sides = term_of(r, a), term_of(r, b)
        term = sides[0] if sides[0] == sides[1] else r.term("where", holds.number, *sides)
        return replace(both, shape=shape_of(r, holds, both), hazards=hazards, term=term)
    return lost(r, r.cause("a choice of values"), holds, a, b)


def element_of(r: Reading, pointer: str) -> Element:
    if (dtype := r.memory.views[pointer].dtype) is not None:
        return dtype
    if not r.memory.holds_integers(pointer):
        return Unstated(frozenset((pointer,)))
    r.take_as_given(f"`{pointer}` holds int32 or int64")
    is_int32 = r.variables.uniform_flag(f"whether `{pointer}` holds int32 or int64; give its dtype")
    return IntType(32, narrow=is_int32)


def pointee(r: Reading, pointer: Pointers) -> Element | None:
    """Return its element type, or None if it may point into arguments that differ in that."""
    elements = {element_of(r, r.memory.pointers[target]) for target in pointer.targets}
    if all(isinstance(element, Unstated) for element in elements):
        return Unstated(frozenset(r.memory.pointers[target] for target in pointer.targets))
    return elements.pop() if len(elements) == 1 else None


def convert(r: Reading, value: Value, to: Type) -> Value:
    element, source = to.element, held(r, value)
    old = pointee(r, source) if isinstance(source, Pointers) and to.is_pointer else None
    if old == element != SOME_FLOAT:
        return source
    if to.is_pointer or not isinstance(source, Ints | Data):
        return lost_at_run_time(r, r.cause("this cast"), source)
    if not isinstance(element, IntType):
        if isinstance(source, Ints) and isinstance(element, FloatType) and element.bits == 8:
            r.omit(r.cause("this cast of an integer to fp8"), "well_formed")
        term = converted_term(r, source, element)
        return Data(element, source.shape, source.hazards, term, cause_of(r, source))
    if isinstance(source, Ints):
        return integers.cast(r, source, element)
    if element == BOOL:
        return test(r, source)
    if source.content is not None and element.bits >= 32 and element.narrow is TRUE:
        take_as(r, "floats, int32 or int64", source)
        return integers.reinterpreted(r, source.content, element)
    number = any_value(r, source.cause, element, source.shape, is_data=True)
    return replace(number, hazards=source.hazards)
