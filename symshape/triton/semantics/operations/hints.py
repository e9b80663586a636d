"""What a kernel tells the compiler. It is checked, unless it speaks of data that was loaded."""

from collections.abc import Callable
from math import gcd

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare

from ....errors import InvalidError
from ..blocks import moved
from ..dtypes import bytes_in
from ..integers import exact
from ..operators import held, test
from ..reading import Reading, Refused
from ..values import NONE, Ints, Pointers, Text, Unknown, Value, is_static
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
    fails = all_of((r.compiled, ~holds))
    if not r.can_decide(fails):
        if r.static_loops:
            raise r.unmodelled("a `static_assert` in a loop")
        r.take_as_given(r.cause("the `static_assert`") + " holds")
        return NONE
    if not r.decide(fails):
        return NONE
    detail = f": {msg.value[:200]}" if isinstance(msg, Text) and msg.value else ""
    raise Refused(f"this assertion fails for the launch{detail}")


@row("tl.assume")
def assume(r: Reading, cond: Value) -> Value:
    """Only a promise is then taken as a fact. What is checked must not prove itself."""
    claim = test(r, cond)
    r.rest_on(claim.hazards, TRUE)
    for part in solver.conjuncts(claim.truth) if claim.truth is not FALSE else (FALSE,):
        if r.variables.speaks_of_data(part) and r.settled(~part) is not TRUE:
            r.take_as_given(r.cause("the `tl.assume`") + " holds")
            r.assume(TRUE if claim.shape else part)
        else:
            r.violate(~part, "finds that `tl.assume` is false")
    return NONE


# This says where a hint is false, given a lane, its value, the value before, and the hint's number.
_Refutation = Callable[[Poly, Poly, Poly, Poly], Condition]


def _hint(name: str, fault: _Refutation) -> None:
    @row(f"tl.{name}")
    def hint(r: Reading, input: Value, values: Value) -> Value:
        block = input if is_static(input) else held(r, input)
        if not isinstance(block, Ints | Pointers):
            return input
        numbers = [constexpr_of(r, value, "a hint").number for value in listed(values)]
        if len(numbers) != max(1, len(block.shape)):
            raise InvalidError(f"`tl.{name}` needs one value for each axis of the block")
        if r.variables.speaks_of_data(_number(block)):
            r.take_as_given(r.cause(f"the `tl.{name}`") + " holds")
        else:
            # Triton marks the operation that made the value, so a branch does not limit the hint.
            with r.at_definition(block):
                checked = exact(r, block) if isinstance(block, Ints) else block
                _check(r, name, fault, checked, numbers)
        return input


def _number(block: Ints | Pointers) -> Poly:
    return block.number if isinstance(block, Ints) else block.offset


def _check(
    r: Reading, name: str, fault: _Refutation, block: Ints | Pointers, numbers: list[Poly]
) -> None:
    lanes, base = r.variables.lanes(block.shape), ZERO
    applies: Condition = TRUE
    if isinstance(block, Pointers):
        if len(block.targets) > 1:
            raise Unexpected
        if name == "multiple_of":
            base, numbers, applies = _alignment(r, block, numbers)
    for axis, number in enumerate(numbers):
        lane = lanes[axis] if lanes else ZERO
        before = moved(r, block, block.shape, [at - (n == axis) for n, at in enumerate(lanes)])
        wrong = fault(lane, base + _number(block), base + _number(before), number)
        r.violate(all_of((wrong, applies)), f"finds that `tl.{name}` is false")
    r.rest_on(block.hazards, TRUE)


def _alignment(
    r: Reading, pointer: Pointers, numbers: list[Poly]
) -> tuple[Poly, list[Poly], Condition]:
    """A pointer's `multiple_of` counts bytes.

    This gives its start, the hint in elements, and where those are as narrow as we take them to be.
    """
    (name,) = (r.memory.pointers[target] for target in pointer.targets)
    view = r.memory.views[name]
    width = bytes_in(view.dtype)
    if any(number.terms or number.constant < 1 for number in numbers):
        raise Unexpected
    applies = TRUE if width else r.variables.uniform_flag(f"the width of `{name}`; give its dtype")
    alignment = max(n.constant for n in numbers)
    r.take_as_given(f"the storage of `{name}` is aligned to {alignment} bytes")
    return (
        view.offset,
        [solver.constant(n.constant // gcd(n.constant, width or 1)) for n in numbers],
        applies,
    )


def _starts_unaligned(lane: Poly, value: Poly, before: Poly, factor: Poly) -> Condition:
    """`multiple_of` speaks of the first of each run of consecutive values."""
    starts = any_of((compare(lane, "==", 0), compare(value, "!=", before + 1)))
    return all_of((starts, compare(solver.remainder(value, factor), "!=", 0)))


def _breaks_group(step: int) -> _Refutation:
    def fault(lane: Poly, value: Poly, before: Poly, length: Poly) -> Condition:
        inside = compare(lane, ">", 0), compare(solver.remainder(lane, length), "!=", 0)
        return all_of((*inside, compare(value, "!=", before + step)))

    return fault


_hint("multiple_of", _starts_unaligned)
_hint("max_contiguous", _breaks_group(1))
_hint("max_constancy", _breaks_group(0))
