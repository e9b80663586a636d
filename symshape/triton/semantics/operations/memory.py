"""Loads, stores, atomics and barriers. Each yields an access or an omission."""

from dataclasses import replace

from symshape_solver import FALSE, TRUE, all_of, compare, constant, indicator

from ....errors import InvalidError
from .. import integers
from ..constexprs import same_element
from ..data import Numeric, any_data, lost, lost_at_run_time, maybe_behind, shape_of, term_of
from ..dtypes import BOOL, INT64, Element, FloatType, IntType, Unstated
from ..integers import any_value
from ..operators import convert, held, pointee, test
from ..reading import Reading
from ..records import Effect
from ..tiles import lanes_of
from ..values import (
    NO,
    NONE,
    YES,
    Data,
    Integer,
    Ints,
    Items,
    Nothing,
    Pointers,
    Real,
    Shape,
    Specialisable,
    Text,
    Tiled,
    Type,
    Unknown,
    Value,
    described,
    hazards_of,
    only_where,
)
from ..variables import Read
from .table import Unexpected, bool_of, int_of, row

_NO_AXES, _EMPTY = Items(()), Text("")
_PADDINGS: dict[str, Value] = {"": NONE, "zero": Integer.of(0), "nan": Real(float("nan"))}
_ATOMICS = ("add", "and", "max", "min", "or", "xchg", "xor")


def _access(
    r: Reading, effect: Effect, pointer: Value, mask: Value, *data: Value
) -> Ints | Unknown:
    """Record the access, and return its mask in the shape of the whole access."""
    memory = r.memory
    if not isinstance(pointer, Pointers | Unknown):
        raise InvalidError(f"expected a pointer, not {described(pointer)}")
    targets = sorted(pointer.targets) if isinstance(pointer, Pointers) else None
    if effect != "load" and not r.is_dead:
        memory.write(memory.pointers if targets is None else (memory.pointers[t] for t in targets))
    if isinstance(pointer, Unknown) or isinstance(mask, Unknown):
        cause = lost(r, "", pointer, mask).cause
        r.omit(cause, reads=effect == "load")
        return Unknown(cause)
    live = test(r, YES if isinstance(mask, Nothing) else mask)
    shape = shape_of(r, pointer, live, *data)
    if shape and not pointer.shape:
        r.forbid(TRUE, "a scalar pointer cannot have a block for its mask or its value")
    if any(isinstance(value, Tiled) for value in data):
        raise r.unmodelled("a block pointer or a descriptor as a value")
    r.use(live.hazards)
    r.use(pointer.hazards, live.truth)
    r.use_as_data(hazards_of(*data), live.truth)
    stored = term_of(r, data[0]) if effect == "store" and isinstance(data[0], Numeric) else None
    may_wrap = any(hazard.kind != "divisor" for hazard in hazards_of(*data))
    for target in targets or ():
        name, here = memory.pointers[target], compare(pointer.which, "==", target)
        term = r.term(name, stored) if stored and memory.has_two_types(name) else stored
        r.access(effect, name, pointer.offset, shape, all_of((live.truth, here)), term, may_wrap)
    return Ints(live.value, BOOL, shape)


def _expect_plain(boundary_check: Value, padding_option: Value = _EMPTY) -> None:
    """Refuse the options that are for block pointers."""
    no_axes = isinstance(boundary_check, Items) and not boundary_check.items
    if not (no_axes and isinstance(padding_option, Text) and not padding_option.value):
        raise Unexpected


def padding_of(r: Reading, base: Pointers, option: Value) -> Value:
    """Return what the lanes beyond a checked boundary hold."""
    if not isinstance(option, Text):
        raise Unexpected
    if option.value not in _PADDINGS:
        raise InvalidError(f"the padding is 'zero' or 'nan', not {described(option)}")
    element = pointee(r, base)
    if option.value == "nan" and isinstance(element, IntType):
        raise InvalidError("integers cannot be padded with 'nan'")
    if option.value == "zero" and isinstance(element, FloatType):
        return Real(0.0)
    return _PADDINGS[option.value]


def _through_block_pointer(
    r: Reading, pointer: Tiled, boundary_check: Value, *refused: Value
) -> tuple[Pointers, Ints]:
    if pointer.is_descriptor or not isinstance(boundary_check, Items | Nothing):
        raise Unexpected
    if not all(isinstance(option, Nothing) for option in refused):
        raise InvalidError("a block pointer takes no `mask` or `other`; use `boundary_check`")
    named = boundary_check.items if isinstance(boundary_check, Items) else ()
    axes, rank = {int_of(r, axis, "an axis") for axis in named}, len(pointer.block)
    if len(axes) < len(named) or not axes <= set(range(rank)):
        raise InvalidError(f"`boundary_check` takes distinct axes of a block of rank {rank}")
    return lanes_of(r, pointer, pointer.offsets, axes)


def _check_stored_block(r: Reading, pointer: Tiled, value: Value) -> None:
    """In 3.7, a store through a block pointer neither casts nor broadcasts a block."""
    stored, element = held(r, value), pointee(r, pointer.base)
    if isinstance(stored, Ints | Data) and element is not None and r.case.versions[0] < (3, 8):
        has_other_shape = bool(stored.shape) and stored.shape != pointer.block
        is_refused = has_other_shape or same_element(r, stored.element, element) is FALSE
        if is_refused and not r.case.is_at_least((3, 8)):
            r.forbid(TRUE, "before 3.8, a block pointer stores only its own shape and dtype")


def _check_cast(r: Reading, pointer: Value, value: Value) -> None:
    """A load casts its `other`, and a store its value, to the type of the elements."""
    if isinstance(pointer, Pointers) and isinstance(value, Integer | Ints | Specialisable):
        element = pointee(r, pointer)
        # Each backend has a cast of its own for float8e4b15.
        if isinstance(element, FloatType) and element.bits == 8 and element.name != "float8e4b15":
            r.forbid(TRUE, "Triton cannot cast an integer to fp8; give a float, such as 0.0")


@row("tl.load", on_unknown="own")
def load(
    r: Reading,
    pointer: Value,
    mask: Value = NONE,
    other: Value = NONE,
    boundary_check: Value = _NO_AXES,
    padding_option: Value = _EMPTY,
    cache_modifier: Value = _EMPTY,
    eviction_policy: Value = _EMPTY,
    volatile: Value = NO,
) -> Value:
    if isinstance(pointer, Tiled):
        padding = padding_of(r, pointer.base, padding_option)
        pointer, mask = _through_block_pointer(r, pointer, boundary_check, mask, other)
        other = padding
        has_axes = isinstance(boundary_check, Items) and boundary_check.items
        if not (has_axes or isinstance(padding, Nothing)) and r.case.is_at_least((3, 8)):
            r.forbid(TRUE, "from 3.8, a `padding_option` needs a `boundary_check`")
    elif not isinstance(pointer, Unknown):
        _expect_plain(boundary_check, padding_option)
        if isinstance(mask, Nothing) and not isinstance(other, Nothing | Unknown):
            r.forbid(TRUE, "a load with `other` needs a `mask`")
        _check_cast(r, pointer, other)
    is_volatile = bool_of(r, volatile)
    earlier = len(r.record.accesses)
    live = _access(r, "load", pointer, mask)
    if isinstance(live, Unknown):
        return live
    assert isinstance(pointer, Pointers)
    element = pointee(r, pointer)
    if element is None or not isinstance(other, Numeric | Nothing):
        return lost_at_run_time(r, r.cause("this load"), other)
    name = r.memory.pointers[min(pointer.targets)]
    why_opaque: str | None
    if len(pointer.targets) > 1:
        why_opaque = r.cause("a load through a pointer that is not one argument")
    elif is_volatile:
        why_opaque = r.cause("a volatile load")
    elif r.memory.has_two_types(name):
        why_opaque = r.cause(f"a load from `{name}`, whose memory also has another type,")
    elif not r.memory.is_constant(name):
        why_opaque = r.cause(f"a load from `{name}`, which the kernel also writes,")
        may_follow_a_write = r.loops or r.in_trial or r.memory.is_written_so_far(name)
        if isinstance(element, IntType) and not may_follow_a_write:
            r.record.early_loads += r.record.accesses[earlier:]
            why_opaque = None if r.memory.undisturbed else why_opaque
    else:
        why_opaque = None
    if isinstance(element, IntType):
        if why_opaque:
            loaded = any_value(r, why_opaque, element, live.shape, is_data=True)
        else:
            loaded = _read(r, pointer, live, element)
        return _masked(r, live, loaded, other)

    term = (
        r.fresh_term(pointer.which, pointer.offset) if why_opaque else r.term(name, pointer.offset)
    )
    if live.truth is not TRUE:
        garbage = r.fresh_term(*r.variables.lanes(live.shape))
        filler = garbage if isinstance(other, Nothing) else term_of(r, other)
        term = r.term("where", live.number, term, filler)
    content = None
    if isinstance(element, Unstated) and not why_opaque:
        content = _masked(r, live, _read(r, pointer, live, INT64), other)
    hazards = only_where(~live.truth, hazards_of(other))
    cause = r.cause(f"the data in `{name}`")
    return Data(element, shape_of(r, live, other), hazards, term, cause, content)


def _read(r: Reading, pointer: Pointers, live: Ints, element: IntType) -> Ints:
    (target,) = pointer.targets
    name = r.memory.pointers[target]
    view = r.memory.views[name]
    if view.has_promises:
        r.record.trusted.add(name)
    when = all_of((*r.path, live.truth)) if view.has_promises else TRUE
    promised, low, high = view.promised, None, None
    if promised:
        low, high = promised.table.stated_ends(promised.column(view.offset + pointer.offset))
    if promised and promised.table.unique and element.narrow is TRUE:
        # Its type's range then holds only where it is loaded.
        least, most = map(constant, element.span)
        low, high = least if low is None else low, most if high is None else high
    meaning = Read(target, pointer.offset, when, low, high, integers.span_of(element))
    number = r.variables.named(meaning)
    return Ints(compare(number, "!=", 0) if element == BOOL else number, element, live.shape)


def _undefined(r: Reading, element: IntType, shape: Shape) -> Ints:
    variables, cause = r.variables, r.cause("a masked-off lane")
    indices = (*variables.programs, *r.loops, *variables.lanes(shape))
    number = variables.undefined(cause, indices, integers.span_of(element), r.position.line)
    return Ints(compare(number, ">", 0) if element == BOOL else number, element, shape)


def _masked(r: Reading, live: Ints, loaded: Ints, other: Value) -> Ints:
    if live.truth is TRUE:
        return loaded
    if isinstance(other, Real) and other.value is not None and other.value in (0, 1):
        other = Integer.of(int(other.value))
    if isinstance(other, Nothing):
        filler: Value = _undefined(r, loaded.element, loaded.shape)
    else:
        if loaded.element == BOOL:  # Triton loads bools as bytes
            other = convert(r, other, Type(IntType(8)))
        filler = convert(r, other, Type(loaded.element))
    assert isinstance(filler, Ints)
    return integers.where(r, live, loaded, filler)


@row("tl.store", on_unknown="own", is_method=True)
def store(
    r: Reading,
    pointer: Value,
    value: Value,
    mask: Value = NONE,
    boundary_check: Value = _NO_AXES,
    cache_modifier: Value = _EMPTY,
    eviction_policy: Value = _EMPTY,
) -> Value:
    if isinstance(pointer, Tiled):
        _check_stored_block(r, pointer, value)
        pointer, mask = _through_block_pointer(r, pointer, boundary_check, mask)
    elif not isinstance(pointer, Unknown):
        _expect_plain(boundary_check)
    _check_cast(r, pointer, value)
    _access(r, "store", pointer, mask, value)
    return NONE


def _atomic(r: Reading, pointer: Value, mask: Value, scope: Value, *data: Value) -> Value:
    if not (isinstance(scope, Nothing) or (isinstance(scope, Text) and scope.value != "cta")):
        r.omit(r.cause("an atomic whose scope may be one program"), "race_free")
    live, cause = _access(r, "atomic", pointer, mask, *data), r.cause("the result of an atomic")
    element = pointee(r, pointer) if isinstance(pointer, Pointers) else None
    if isinstance(live, Unknown) or element is None:
        return Unknown(cause)
    return any_tensor(r, cause, element, live.shape, is_data=True)


def any_tensor(
    r: Reading, cause: str, of: Element, shape: Shape, *, is_data: bool = False
) -> Ints | Data:
    if isinstance(of, IntType):
        return any_value(r, cause, of, shape, is_data)
    return any_data(r, cause, of, shape)


def from_memory(r: Reading, block: Ints | Data) -> bool:
    return isinstance(block, Data) or r.variables.speaks_of_data(block.value)


def any_like(r: Reading, cause: str, block: Ints | Data) -> Value:
    """Make any block of its type, which may have been computed from any of its lanes."""
    result = any_tensor(r, cause, block.element, block.shape, is_data=from_memory(r, block))
    return replace(result, hazards=maybe_behind(r, cause, block.hazards))


@row(*(f"tl.atomic_{name}" for name in _ATOMICS), on_unknown="own", is_method=True)
def atomic(
    r: Reading,
    pointer: Value,
    val: Value,
    mask: Value = NONE,
    sem: Value = NONE,
    scope: Value = NONE,
) -> Value:
    return _atomic(r, pointer, mask, scope, val)


@row("tl.atomic_cas", on_unknown="own", is_method=True)
def atomic_cas(
    r: Reading, pointer: Value, cmp: Value, val: Value, sem: Value = NONE, scope: Value = NONE
) -> Value:
    return _atomic(r, pointer, NONE, scope, cmp, val)


@row("tl.debug_barrier")
def debug_barrier(r: Reading) -> Value:
    r.memory.meet_barrier()
    r.phase += indicator(all_of(r.path[r.loop_entered :]))
    return NONE
