"""Look for a fault by running the kernel.

A point from the prover is a real fault if its question has no unknowns. Otherwise it is only a
suggestion of sizes and contents, and the interpreter has the last word.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import product
from math import prod
from random import Random
from typing import Any

from ...errors import SymshapeError
from ...ir.buffer import Buf, Load
from ...ir.expr import Node, Var
from ...ir.kernel import Kernel
from ...ir.log import Event, Iteration
from ...ir.stmt import For, Reduce
from ...ir.traversal import walk
from ..questions.analyser import Conflict
from ..trace.sites import Site
from .findings import Counterexample

MAX_STEPS = 400_000
MAX_CONTENTS = 100_000
_RANDOM_FILLS = 6

Elements = Mapping[tuple[Buf, tuple[int, ...]], int]
# An observer sees each event of one run, and returns those at fault. A watch makes one for each.
Observer = Callable[[Event], tuple[Event, ...] | None]
Watch = Callable[[], Observer]


def races_in(loop: For, *, in_step: bool) -> Watch:
    def watch() -> Observer:
        first: dict[object, dict[str, Event]] = {}
        assigned: dict[Buf | Var, Event] = {}
        private: set[object] = set()

        def see(event: Event) -> tuple[Event, ...] | None:
            rivals = [assigned[event.target]] if event.target in assigned else []
            if event.kind == "assign":
                assigned[event.target] = event
            depth = next((d for d, it in enumerate(event.iterations) if it.loop is loop), None)
            if depth is None:
                return None
            outer, own = event.iterations[:depth], event.iterations[depth]
            if isinstance(event.target, Buf):
                # The first of each kind is enough: any later one is in this iteration or after it.
                phase = event.phase if in_step else 0
                kinds = first.setdefault((outer, phase, event.element), {})
                kinds.setdefault(event.kind, event)
                rivals = [e for kind, e in kinds.items() if kind != event.kind or kind == "store"]
            elif event.kind == "assign" or (outer, own, event.target) in private:
                private.add((outer, own, event.target))
                return None
            for rival in rivals:
                *around, theirs = rival.iterations[: depth + 1] or (own,)
                if tuple(around) == outer and theirs.loop is loop and theirs != own:
                    return rival, event
            return None

        return see

    return watch


def meeting_of(conflict: Conflict) -> Watch:
    """Watch for the two accesses on one element, as many loops apart as the conflict has them."""
    first, second, shared = conflict.first, conflict.second, conflict.shared

    def is_at(site: Site, event: Event) -> bool:
        return event.node is site.node and event.kind == site.type.name.lower()

    def watch() -> Observer:
        earliest: dict[object, Event] = {}

        def see(event: Event) -> tuple[Event, ...] | None:
            key = event.element, event.iterations[:shared]
            rival = earliest.get(key) if is_at(second, event) else None
            if rival and (
                not conflict.order or rival.iterations[shared] != event.iterations[shared]
            ):
                return rival, event
            if is_at(first, event):
                earliest.setdefault(key, event)
            return None

        return see

    return watch


def reads_unwritten(node: Node) -> Watch:
    def watch() -> Observer:
        written: set[tuple[int, ...]] = set()

        def see(event: Event) -> tuple[Event, ...] | None:
            if event.kind == "store":
                written.add(event.element)
            return (event,) if event.node is node and event.element not in written else None

        return see

    return watch


def leaves_buffer(node: Node) -> Watch:
    return lambda: lambda event: (event,) if event.node is node and not event.in_bounds else None


def replay(
    kernel: Kernel, at: dict[str, int], elements: Elements, watch: Watch, *, vary: bool
) -> Counterexample | None:
    """Run with the suggested elements and the others zero; then, if `vary`, with other contents."""
    faults: list[tuple[Event, ...]] = []

    def observe(see: Observer, event: Event) -> None:
        if not faults and (events := see(event)):
            faults.append(events)

    for contents in _fills(kernel, at, elements, vary):
        faults.clear()
        # It runs on after a fault, so that the counterexample is a run that Python can finish.
        if _finishes(kernel, at, contents, partial(observe, watch()), strict=True) and faults:
            (events,) = faults
            iterations = tuple(_values(event.iterations) for event in events)
            nodes, last, named = tuple(e.node for e in events), events[-1], _named(contents)
            shown, alias = last, None
            if events[0].target is not last.target:
                shown, alias = events[0], (last.target.name, last.indices)
            buffer, index = shown.target.name, shown.indices
            return Counterexample(at, iterations, buffer, index, nodes, named, alias=alias)
    return None


def replay_failure(
    kernel: Kernel, at: dict[str, int], elements: Elements, node: Node | None, role: str
) -> Counterexample | None:
    """Find a run that stops at this node, because the value in that role has no meaning there."""
    stops: list[tuple[Node, tuple[Iteration, ...]]] = []
    for contents in _fills(kernel, at, elements, vary=True):
        _finishes(kernel, at, contents, lambda _: None, on_failure=lambda *stop: stops.append(stop))
        for culprit, iterations in stops:
            if culprit is node:
                values = _values(iterations)
                return Counterexample(at, (values,), role, (), (node,), _named(contents))
    return None


def _values(iterations: tuple[Iteration, ...]) -> dict[str, int]:
    return {iteration.loop.var.name: iteration.value for iteration in iterations}


def _named(contents: Mapping[Buf, list[Any]]) -> dict[str, list[Any]]:
    return {buf.name: values for buf, values in contents.items() if any(values)}


def _finishes(
    kernel: Kernel,
    at: dict[str, int],
    contents: Mapping[Buf, list[Any]],
    observe: Callable[[Event], None],
    **options: Any,
) -> bool:
    from ...ir.interpreter import Machine

    with suppress(ZeroDivisionError, SymshapeError):
        machine = Machine(at, observe, steps=MAX_STEPS, **options)
        machine.bind(kernel, {var: at.get(var.name, 1) for var in kernel.scalars}, contents)
        machine.run(kernel.body)
        return True
    return False


def _fills(
    kernel: Kernel, at: dict[str, int], elements: Elements, vary: bool
) -> Iterator[dict[Buf, list[Any]]]:
    element_in = cache(lambda buf: kernel._places[buf].at(at) if buf in kernel._places else tuple)

    def address(buf: Buf, index: tuple[int, ...]) -> object:
        """The views of a storage must agree on what an element holds."""
        return kernel._storage(buf), element_in(buf)(index)

    suggested = {}
    for (buf, index), value in elements.items():
        with suppress(ZeroDivisionError, SymshapeError):  # an allocated view may not exist
            suggested[address(buf, index)] = value

    def filled(buffers: Iterable[Buf], other: Callable[[Buf], Any]) -> dict[Buf, list[Any]]:
        storages, contents, values = set(map(kernel._storage, buffers)), {}, dict(suggested)
        for buf in (buf for buf in kernel.buffers if kernel._storage(buf) in storages):
            dims = [dim.evaluate(at) for dim in buf.dims]
            if prod(dims) <= MAX_CONTENTS and buf.dtype.lanes == 1:
                every = product(*map(range, dims))
                contents[buf] = [values.setdefault(address(buf, i), other(buf)) for i in every]
        return contents

    yield filled((buf for buf, _ in elements), lambda _: 0)
    if not vary:
        return
    read = {node.buf for node in walk(kernel.body) if isinstance(node, Load | Reduce)}
    yield filled(read, lambda _: 1)
    rng = Random(0)
    for _ in range(_RANDOM_FILLS):
        yield filled(read, lambda buf: rng.choice(_small_values(buf)))


def _small_values(buf: Buf) -> list[int]:
    low, high = (-2, 3) if buf.dtype.is_float else buf.dtype.range
    return [value for value in range(-2, 4) if low <= value <= high]
