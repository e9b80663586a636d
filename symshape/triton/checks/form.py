"""`no_overflow` and `well_formed`: the hazards behind values that are used, and Triton's rules."""

from collections.abc import Iterator
from functools import cache

from symshape_solver import Condition, all_of, compare, within

from ...layout.overlap import last_address
from ..semantics.dtypes import INT32, INT64
from ..semantics.records import Property
from ..semantics.values import Integer, leaves
from .claims import Claim
from .large_sizes import LargeSizes
from .models import Model

_MAX_EXTENT_BITS = 56
TENSORS_FIT = f"no size, stride or extent of a tensor reaches 2**{_MAX_EXTENT_BITS}"


def no_overflow(model: Model) -> Iterator[Claim]:
    yield from _uses(model, "no_overflow")


def well_formed(model: Model) -> Iterator[Claim]:
    for violation in model.record.violations:
        if placed := model.analyser.placed.get(violation):
            yield Claim(model, [placed], [[all_of(model.analyser.path(placed.site))]])
    yield from _uses(model, "well_formed")


def _uses(model: Model, check: Property) -> Iterator[Claim]:
    uses = [use for use in model.record.uses if use.check == check]
    if not uses:  # then the analyser need not be made
        return
    analyser = model.analyser
    guess = cache(LargeSizes(analyser).answer)
    for use in uses:
        analyser.budget.step("stating")
        if (placed := analyser.placed.get(use)) is None:
            continue
        kind, value, path = use.hazard.kind, placed.index, analyser.path(placed.site)
        if kind == "divisor":
            yield Claim(model, [placed], [[all_of((*path, compare(value, "==", 0)))]])
            continue
        ends = reversed(within(value, (INT32 if kind == "int32" else INT64).span))
        open_ends = [end for end in ends if not analyser.evidently(path, end)]
        if open_ends and kind == "int64":
            model.record.given[TENSORS_FIT] = None
            path = (*path, *_possible_in_memory(model))
        if open_ends:
            uncertainty = None
            if check == "well_formed":
                uncertainty = f"it rests on a value that may wrap at line {use.position.line}"
            questions = [all_of((*path, ~end)) for end in open_ends]
            yield Claim(model, [placed], [questions], guess=guess, uncertainty=uncertainty)


def _possible_in_memory(model: Model) -> Iterator[Condition]:
    """An int64 is judged only at sizes that a machine could hold."""
    limit, facts = 2**_MAX_EXTENT_BITS, model.analyser.facts
    for view in model.views.values():
        extent = view.offset + last_address(view.sizes, view.strides)
        for number in (*view.sizes, *view.strides, extent):
            if facts.interval(number)[1] >= limit:
                yield compare(number, "<", limit)
    names = (each.name for each in model.kernel.parameters if not each.is_constexpr)
    for leaf in leaves(*(model.launch.arguments[name] for name in names)):
        if isinstance(leaf, Integer) and leaf.number.terms:
            yield from within(leaf.number, INT64.span)
