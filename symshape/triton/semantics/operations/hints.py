"""What a kernel tells the compiler. It is checked, unless it speaks of data that was loaded."""

from __future__ import annotations

from collections.abc import Callable
from math import gcd

from symshape_solver import (
    FALSE,
    TRUE,
    ZERO,
    Condition,
    Poly,
    all_of,
    any_of,
    compare,
    conjuncts,
    constant,
    remainder,
)

from ....errors import InvalidError
from ..blocks import moved
from ..dtypes import bytes_in
from ..integers import exact
from ..operators import held, test
from ..reading import Reading, Refused
from ..values import NONE, Ints, Pointer, Text, Unknown, Value, is_static
from .table import Unexpected, constexpr_of, listed, row

_EMPTY = Text("")


@row(
    "print",
    "tl.device_assert",
    "tl.device_print",
    "tl.static_print",
    "triton.language.extra.cuda.gdc_launch_dependents",
    "triton.language.extra.cuda.gdc_wait",
    on_unknown="own",
)
def no_effect(r: Reading, *arguments: Value, **options: Value) -> Value:
    """A `device_assert` runs only in a debug build, so it promises nothing."""
    return NONE


@row("tl.static_assert", on_unknown="own")
def static_assert(r: Reading, cond: Value, msg: Value = _EMPTY) -> Value:
    if isinstance(cond, Unknown):
        r.take_as_given(r.cause("the `static_assert`") + " holds")
        return NONE
    holds = constexpr_of(r, cond, "what `static_assert` tests").truth
    if r.variables.settled(holds) is TRUE:
        return NONE
    if not r.can_decide(all_of((r.compiled, ~holds))):
        if r.static_loops:
            raise r.unmodelled("a `static_assert` in a loop")
        r.take_as_given(r.cause("the `static_assert`") + " holds")
        return NONE
    if not r.decide(all_of((r.compiled, ~holds))):
        return NONE
    detail = f": {msg.value[:200]}" if isinstance(msg, Text) and msg.value else ""
    raise Refused(f"this assertion fails for the launch{detail}")


@row("tl.assume")
def assume(r: Reading, cond: Value) -> Value:
    """Only a promise is then taken as a fact. What is checked must not prove itself."""
    claim = test(r, cond)
    r.rest_on(claim.hazards, TRUE)
    for part in conjuncts(claim.truth) if claim.truth is not FALSE else (FALSE,):
        if r.variables.speaks_of_data(part) and r.settled(~part) is not TRUE:
            r.take_as_given(r.cause("the `tl.assume`") + " holds")
            r.assume(TRUE if claim.shape else part)
        else:
            r.violate(~part, "finds that `tl.assume` is false")
    return NONE


# From a lane's index, its value, the value before it, and the hint's number, to where it is false.
Fault = Callable[[Poly, Poly, Poly, Poly], Condition]


def _hint(name: str, fault: Fault) -> None:
    @row(f"tl.{name}")
    def hint(r: Reading, input: Value, values: Value) -> Value:
        block = input if is_static(input) else held(r, input)
        if not isinstance(block, Ints | Pointer):
            return input
        numbers = [constexpr_of(r, value, "a hint").number for value in listed(values)]
        if len(numbers) != max(1, len(block.shape)):
            raise InvalidError(f"`tl.{name}` needs one value for each axis of the block")
        if r.variables.speaks_of_data(_number(block)):
            r.take_as_given(r.cause(f"the `tl.{name}`") + " holds")
        else:
            # Triton marks the operation that made the value, so a branch does not limit the hint.
            with r.where_made(block):
                _check(
                    r, name, fault, exact(r, block) if isinstance(block, Ints) else block, numbers
                )
        return input


def _number(block: Ints | Pointer) -> Poly:
    return block.number if isinstance(block, Ints) else block.offset


def _check(r: Reading, name: str, fault: Fault, block: Ints | Pointer, numbers: list[Poly]) -> None:
    lanes, base = r.variables.lanes(block.shape), ZERO
    sure: Condition = TRUE
    if isinstance(block, Pointer):
        if len(block.targets) > 1:
            raise Unexpected
        if name == "multiple_of":
            base, numbers, sure = _alignment(r, block, numbers)
    for axis, number in enumerate(numbers):
        lane = lanes[axis] if lanes else ZERO
        before = moved(r, block, block.shape, [at - (n == axis) for n, at in enumerate(lanes)])
        wrong = fault(lane, base + _number(block), base + _number(before), number)
        r.violate(all_of((wrong, sure)), f"finds that `tl.{name}` is false")
    r.rest_on(block.hazards, TRUE)


def _alignment(
    r: Reading, pointer: Pointer, numbers: list[Poly]
) -> tuple[Poly, list[Poly], Condition]:
    """A pointer's `multiple_of` counts bytes.

    This gives its start, the hint in elements, and where those are as narrow as we take them to be.
    """
    (name,) = (r.memory.pointers[target] for target in pointer.targets)
    view = r.memory.views[name]
    width = bytes_in(view.dtype)
    if any(number.terms or number.constant < 1 for number in numbers):
        raise Unexpected
    sure = TRUE if width else r.variables.uniform_flag(f"the width of `{name}`; give its dtype")
    r.take_as_given(
        f"the storage of `{name}` is aligned to {max(n.constant for n in numbers)} bytes"
    )
    return view.offset, [constant(n.constant // gcd(n.constant, width or 1)) for n in numbers], sure


def _starts_unaligned(lane: Poly, value: Poly, before: Poly, factor: Poly) -> Condition:
    """`multiple_of` speaks of the first of each run of consecutive values."""
    starts = any_of((compare(lane, "==", 0), compare(value, "!=", before + 1)))
    return all_of((starts, compare(remainder(value, factor), "!=", 0)))


def _breaks_group(step: int) -> Fault:
    def fault(lane: Poly, value: Poly, before: Poly, length: Poly) -> Condition:
        inside = compare(lane, ">", 0), compare(remainder(lane, length), "!=", 0)
        return all_of((*inside, compare(value, "!=", before + step)))

    return fault


_hint("multiple_of", _starts_unaligned)
_hint("max_contiguous", _breaks_group(1))
_hint("max_constancy", _breaks_group(0))
