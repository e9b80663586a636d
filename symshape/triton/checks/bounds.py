"""`in_bounds`: each live lane addresses an element of its tensor."""

from collections.abc import Iterator
from functools import partial

from symshape_solver import ONE, Condition, Point, Poly, all_of, compare

from ...analysis.safety.views import Addresses, is_outside
from ..lowering.sites import Placed
from ..semantics.views import ArgumentView
from .claims import Claim
from .models import Model

_ADDRESS_SPACE = 2**61  # in elements of 8 bytes. An offset that wraps may land on the tensor again.


def in_bounds(model: Model) -> Iterator[Claim]:
    analyser, seen = model.analyser, set[object]()
    layouts: dict[object, Addresses] = {}
    for access, placed in model.accesses:
        analyser.budget.step("stating")
        key = access.pointer, analyser.path(placed.site), placed.index
        if key not in seen:
            seen.add(key)
            view = model.views[access.pointer]
            if (layout := (view.sizes, view.strides)) not in layouts:
                layouts[layout] = Addresses(analyser, *layout)
            yield from _inside(model, placed, view, layouts[layout])


def in_promised_tensors(model: Model) -> Iterator[Claim]:
    """A load through a view has a promised value only if it is in the tensor that was promised."""
    for access, placed in model.accesses:
        view = model.views[access.pointer]
        if access.pointer in model.record.trusted and view.promised and not view.is_whole:
            whole = ArgumentView(
                view.promised.table.sizes, view.promised.strides, view.promised.offset
            )
            addresses = Addresses(model.analyser, whole.sizes, whole.strides)
            yield from _inside(model, placed, whole, addresses)


def _inside(
    model: Model, placed: Placed, view: ArgumentView, addresses: Addresses
) -> Iterator[Claim]:
    offset, path = placed.index - view.offset, model.analyser.path(placed.site)

    def asked(*faults: Condition) -> list[Condition]:
        return [all_of((*path, fault)) for fault in faults]

    empty = list(addresses.may_be_empty(path))
    unproved = [~claim for claim in addresses.by_division(offset, path)]
    if not (empty or unproved):
        return
    proofs, leads = [asked(*unproved, *empty)], []
    if unproved and [axis.stride for axis in addresses.axes] != [ONE]:
        # A digit out of range may still land on another element, unless there is padding.
        proofs.append(asked(*(~claim for claim in addresses.by_remainders(offset)), *empty))
        leads = asked(
            *(all_of((fault, addresses.is_nested(slack=1))) for fault in unproved),
            compare(offset, ">", addresses.last),
            compare(offset, "<", 0),
        )
    causes = model.analyser.causes(offset, 0)
    misses = partial(_misses, view, offset, is_opaque=bool(causes))
    yield Claim(model, [placed], proofs, leads=leads, is_fault=misses)


def _misses(view: ArgumentView, offset: Poly, point: Point, *, is_opaque: bool) -> bool:
    sizes, strides = ([p.evaluate(point) for p in polys] for polys in (view.sizes, view.strides))
    if is_opaque:
        return 0 in sizes
    return is_outside(offset.evaluate(point) % _ADDRESS_SPACE, sizes, strides)
