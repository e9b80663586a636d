"""Triton's rules for integer tensors: promotion, division that truncates, and what may wrap.

An int32 or int64 is followed as a mathematical integer, with a hazard where it may not fit. The
other types are used for their wrapping, so they wrap here too.
"""

from collections.abc import Iterator
from dataclasses import replace

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Interval, Poly, all_of, any_of, compare

from ...analysis.trace.values import exact_result
from ...errors import InvalidError
from ...syntax.tree import COMPARISONS
from .constexprs import on_bools
from .dtypes import BOOL, INT32, INT64, UINT32, UINT64, IntType
from .reading import Reading
from .shapes import broadcast
from .values import Hazard, Hazards, Integer, Ints, Shape, divisors, joined, only_where

Operand = Ints | Integer


def fits(number: Poly, element: IntType) -> Condition:
    return all_of(solver.within(number, element.span))


def span_of(element: IntType) -> Interval:
    return element.span if element.narrow is TRUE else INT64.span


def any_value(
    r: Reading, cause: str, element: IntType, shape: Shape, is_data: bool = False
) -> Ints:
    if element == BOOL:
        return Ints(r.flag(cause, shape, is_data=is_data), BOOL, shape)
    return Ints(r.opaque(cause, shape, span_of(element), is_data=is_data), element, shape)


def tensor_of(r: Reading, value: Operand) -> Ints:
    """A constexpr takes the first of these types that holds it."""
    if isinstance(value, Ints):
        return value
    if value.is_bool:
        return Ints(value.value, BOOL)
    for element in (INT32, UINT32, INT64, UINT64):
        if r.decide(fits(value.number, element)):
            return Ints(value.value, element)
    raise InvalidError("this constexpr is too large for any integer type")


def settled_type(r: Reading, element: IntType) -> IntType:
    """Split into a case for each width that an argument may have."""
    return element if element.narrow is TRUE else INT32 if r.decide(element.narrow) else INT64


def promote(r: Reading, a: IntType, b: IntType) -> IntType:
    """The wider wins, and then the unsigned."""
    if a.is_int32 and b.is_int32:
        return a if a.narrow == b.narrow else IntType(32, narrow=all_of((a.narrow, b.narrow)))
    if UINT32 in (a, b):
        a, b = settled_type(r, a), settled_type(r, b)
    return max(a, b, key=lambda element: (element.bits, not element.signed))


def alike(r: Reading, a: Operand, b: Operand) -> tuple[Ints, Ints]:
    """Convert both to their common type. A constexpr takes the tensor's, unless that is bool."""
    if isinstance(a, Integer) and isinstance(b, Ints) and (a.is_bool or not b.is_bool):
        return _adopting(r, a, b.element), b
    if isinstance(b, Integer) and isinstance(a, Ints) and (b.is_bool or not a.is_bool):
        return a, _adopting(r, b, a.element)
    a, b = tensor_of(r, a), tensor_of(r, b)
    element = promote(r, a.element, b.element)
    return cast(r, a, element), cast(r, b, element)


def _adopting(r: Reading, value: Integer, element: IntType) -> Ints:
    if element == BOOL:
        return Ints(value.value, BOOL)
    r.require(_holds(element, value.number), f"{{}} does not fit in {element.name}", value.number)
    return Ints(value.number, element)


def _holds(element: IntType, number: Poly) -> Condition:
    wide = all_of((~element.narrow, fits(number, INT64)))
    return any_of((fits(number, element), wide))


def _alike_as_tensors_once(r: Reading, op: str, a: Operand, b: Operand) -> tuple[Ints, Ints]:
    """Up to 3.8, comparisons, `minimum` and `maximum` first make a tensor of a constexpr."""
    scalar, tensor = (a, b) if isinstance(a, Integer) else (b, a)
    if isinstance(scalar, Integer) and isinstance(tensor, Ints) and r.case.versions[0] < (3, 9):
        element, number = tensor.element, scalar.number
        is_held = r.variables.evident(fits(number, element)) or r.decide(_holds(element, number))
        keeps_type = op in COMPARISONS or element.bits == 64 or element == UINT32
        if element.is_int32:
            keeps_type = keeps_type or r.decide(fits(number, INT32))
        if not is_held or not (keeps_type or r.case.is_at_least((3, 9))):
            a, b = tensor_of(r, a), tensor_of(r, b)
    return alike(r, a, b)


def result(r: Reading, value: Poly, element: IntType, shape: Shape, hazards: Hazards) -> Ints:
    """Return what an operation in this type gives, if `value` is its mathematical result."""
    variables, may_wrap = r.variables, False
    if not variables.evident(inside := fits(value, element)):
        if element.is_int32:
            hazards = (*hazards, Hazard("int32", element.narrow, value, r.position))
            may_wrap = element.narrow is not TRUE and not variables.evident(fits(value, INT64))
        elif element == INT64:
            may_wrap = True
        elif variables.settled(inside) is not TRUE:
            value = _wrapped(value, element)
    held = compare(value, "!=", 0) if element == BOOL else value
    return Ints(held, element, shape, hazards, may_wrap)


def _wrapped(value: Poly, element: IntType) -> Poly:
    low = element.span[0]
    return solver.remainder(value - low, solver.constant(2**element.bits)) + low


def exact(r: Reading, value: Ints) -> Ints:
    """Add the hazard for an operation that, unlike `+` and `*`, needs more than the low 64 bits."""
    if not value.may_wrap:
        return value
    wide = ~value.element.narrow if value.element.is_int32 else TRUE
    hazard = Hazard("int64", wide, value.number, r.position)
    return replace(value, hazards=(*value.hazards, hazard), may_wrap=False)


def cast(r: Reading, value: Ints, element: IntType) -> Ints:
    if element == value.element:
        return value
    if element == BOOL:
        return Ints(value.truth, BOOL, value.shape, exact(r, value).hazards)
    (low, high), (least, most) = span_of(value.element), element.span
    widens = value.element.is_int32 and element.is_int32
    if (least <= low and high <= most) or (widens and _narrows_less(value.element, element)):
        return Ints(value.number, element, value.shape, value.hazards, value.may_wrap)
    if value.element == UINT64 and element == INT64:
        return reinterpreted(r, value, element)
    return result(r, value.number, element, value.shape, value.hazards)


def reinterpreted(r: Reading, value: Ints, element: IntType) -> Ints:
    """Read its low bits in another type. That is meant to wrap."""
    number = value.number
    if r.variables.settled(fits(number, element)) is not TRUE:
        number = _wrapped(number, element)
    return Ints(number, element, value.shape, value.hazards)


def _narrows_less(source: IntType, target: IntType) -> bool:
    """Return whether the target is evidently an int32 only where the source is one."""
    return set(solver.conjuncts(source.narrow)) <= set(solver.conjuncts(target.narrow))


def binary(r: Reading, op: str, left: Operand, right: Operand) -> Ints:
    if op in COMPARISONS or op in ("min", "max"):
        a, b = _alike_as_tensors_once(r, op, left, right)
    else:
        a, b = alike(r, left, right)
    if op not in ("+", "-", "*", "&", "|", "^"):
        a, b = a if op == "<<" else exact(r, a), exact(r, b)
    element, shape = a.element, broadcast(r, a.shape, b.shape)
    hazards = joined(a.hazards, b.hazards)
    if element == BOOL and op in ("&", "|", "^", "min", "max"):
        hazards = hazards if op == "^" else _hazards_of_connective(op in ("&", "min"), a, b)
        return Ints(on_bools(op, a.truth, b.truth), BOOL, shape, hazards)
    x, y = a.number, b.number
    if op in COMPARISONS:
        return Ints(compare(x, op, y), BOOL, shape, hazards)
    if op in ("//", "%"):
        signs = {side.element.signed for side in (left, right) if isinstance(side, Ints)}
        if len(signs) > 1:
            raise InvalidError(f"`{op}` cannot take a signed and an unsigned integer")
        return _divided(r, op, replace(a, shape=shape, hazards=hazards), b)
    if op in ("<<", ">>"):
        is_signed = left.element.signed if isinstance(left, Ints) else element.signed
        return _shifted(r, op, replace(a, shape=shape, hazards=hazards), y, is_signed)
    if op in ("&", "|", "^") and x.terms and y.terms:
        hazards = joined(exact(r, a).hazards, exact(r, b).hazards)
        return Ints(_bitwise(r, op, a, b, shape), element, shape, hazards)
    value = exact_result(op, x, y)
    assert value is not None
    if op in ("+", "-", "*"):
        return result(r, value, element, shape, hazards)
    may_wrap = (a.may_wrap or b.may_wrap) and not r.variables.evident(fits(value, INT64))
    return Ints(value, element, shape, hazards, may_wrap)


def _hazards_of_connective(is_and: bool, a: Ints, b: Ints) -> Hazards:
    """A wrap behind one side is harmless in the lanes that the other side decides.

    That side must be right itself, so it keeps all its hazards.
    """
    deciding, other = (b, a) if a.hazards and not b.hazards else (a, b)
    wraps = [h for h in other.hazards if h.kind != "divisor" and h not in deciding.hazards]
    is_open = deciding.truth if is_and else ~deciding.truth
    return joined(deciding.hazards, divisors(other.hazards), only_where(is_open, wraps))


def _divided(r: Reading, op: str, dividend: Ints, divisor: Ints) -> Ints:
    element, shape, hazards = dividend.element, dividend.shape, dividend.hazards
    x, y = dividend.number, divisor.number
    # A divisor that has wrapped may be zero, whatever it comes to in mathematics.
    for wraps in _wrappings(divisor.hazards):
        held = r.opaque(r.cause("a divisor that has wrapped"), shape)
        hazards = (*hazards, Hazard("divisor", wraps, held, r.position))
    if digits := r.variables.digits(x, y):
        return Ints(digits[op == "%"], element, shape, hazards)
    quotient = _quotient(r, x, y)
    value = quotient if op == "//" else x - y * quotient
    harmless = compare(y, ">=", 0), compare(y, "<", -1), compare(x, ">", element.span[0])
    if element.signed and not any(map(r.variables.evident, harmless)):
        checked = exact(r, result(r, quotient, element, shape, hazards))  # INT_MIN // -1 wraps.
        value, hazards = checked.number if op == "//" else value, checked.hazards
    if (defined := r.settled(compare(y, "!=", 0))) is not TRUE:
        garbage = r.opaque(r.cause("a division by zero"), shape, span_of(element))
        value = solver.choose(defined, value, garbage)
        hazards = (*hazards, Hazard("divisor", TRUE, y, r.position))
    return Ints(compare(value, "!=", 0) if element == BOOL else value, element, shape, hazards)


def _quotient(r: Reading, x: Poly, y: Poly) -> Poly:
    """Divide toward zero. The result means nothing where y is 0."""
    if y == ZERO:
        return ZERO
    down = solver.floor_divide(x, y)
    natural, positive = (r.settled(compare(operand, ">=", 0)) for operand in (x, y))
    agree = ~on_bools("^", natural, positive)
    if agree is TRUE:
        return down
    return solver.choose(agree, down, -solver.floor_divide(-x, y))


def _shifted(r: Reading, op: str, value: Ints, count: Poly, is_signed: bool) -> Ints:
    """A count outside the type's width gives garbage. The left operand says how `>>` fills."""
    element, x = value.element, value.number
    least, most = r.variables.interval(count)
    top_bit_clear = all_of(solver.within(x, (0, 2 ** (element.bits - 1) - 1)))
    fills_alike = op == "<<" or is_signed == element.signed or r.variables.evident(top_bit_clear)
    if least < 0 or most >= element.bits or not fills_alike:
        cause = r.cause(f"this `{op}`")
        if op == "<<":
            return result(r, r.opaque(cause, value.shape), element, value.shape, value.hazards)
        return replace(any_value(r, cause, element, value.shape), hazards=value.hazards)
    shifted = (solver.shift_left if op == "<<" else solver.shift_right)(x, count)
    if op == "<<" or element == BOOL:
        return result(r, shifted, element, value.shape, value.hazards)
    return replace(value, value=shifted)


def _bitwise(r: Reading, op: str, a: Ints, b: Ints, shape: Shape) -> Poly:
    """Combine two variables: exactly, or else, as in a hash, just by a range."""
    if (value := exact_result(op, a.number, b.number)) is not None:
        return value
    spans = [r.variables.interval(operand.number) for operand in (a, b)]
    natural, span = [high for low, high in spans if low >= 0], span_of(a.element)
    if op == "&" and natural:
        span = 0, min(*natural, span[1])
    elif len(natural) == 2 and isinstance(high := max(natural), int):
        span = 0, 2 ** high.bit_length() - 1
    return r.opaque(r.cause(f"`{op}` of two variables"), shape, span)


def unary(r: Reading, op: str, value: Ints) -> Ints:
    if op == "not" or (op == "~" and value.element == BOOL):
        test = cast(r, value, BOOL)
        return replace(test, value=~test.truth)
    if op == "abs":
        value = exact(r, value)
        number = solver.absolute(value.number)
    else:
        number = {"+": value.number, "-": -value.number, "~": -value.number - 1}[op]
    return result(r, number, value.element, value.shape, value.hazards)


def chosen(holds: Condition, a: Poly, b: Poly) -> Poly:
    """What the two share stays outside the choice, where a loop can see it grow."""
    shared = Poly(tuple(term for term in a.terms if term in b.terms), 0)
    return shared + solver.choose(holds, a - shared, b - shared)


def hazards_of_choice(r: Reading, test: Ints, a: Hazards, b: Hazards) -> Hazards:
    both = tuple(hazard for hazard in a if hazard in b) if a and b else ()
    then, otherwise = ([h for h in side if h not in both] for side in (a, b))
    holds = test.truth
    chosen = joined(test.hazards, both, only_where(holds, then), only_where(~holds, otherwise))
    divisions = divisors((*then, *otherwise))
    # Where the test has wrapped, either side may be taken.
    if divisions and (wraps := any_of(_wrappings(test.hazards))) is not FALSE:
        is_taken = all_of((wraps, r.flag(r.cause("a test that has wrapped"), test.shape)))
        return joined(chosen, only_where(is_taken, divisions))
    return chosen


def _wrappings(hazards: Hazards) -> Iterator[Condition]:
    return (
        all_of((when, ~fits(value, INT32 if kind == "int32" else INT64)))
        for kind, when, value, _ in hazards
        if kind != "divisor"
    )


def where(r: Reading, test: Ints, left: Operand, right: Operand) -> Ints:
    a, b = alike(r, left, right)
    holds = test.truth
    value: Poly | Condition
    if a.element == BOOL:
        value = any_of((all_of((holds, a.truth)), all_of((~holds, b.truth))))
    else:
        value = chosen(holds, a.number, b.number)
    shape = broadcast(r, test.shape, a.shape, b.shape)
    hazards = hazards_of_choice(r, test, a.hazards, b.hazards)
    return Ints(value, a.element, shape, hazards, a.may_wrap or b.may_wrap)


def of_argument(r: Reading, number: Poly) -> Ints:
    """An integer argument is an int32 if it fits, and else an int64."""
    if not r.variables.evident(fits(number, INT64)):
        if not number.terms:
            return tensor_of(r, Integer(number))
        r.take_as_given("each integer argument fits in int64")
        r.record.typed.append(fits(number, INT64))
    narrow = all_of(map(r.variables.settled, solver.within(number, INT32.span)))
    return Ints(number, INT64 if narrow is FALSE else IntType(32, narrow=narrow))
