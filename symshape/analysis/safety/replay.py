"""Look for a fault by running the kernel.

A point from the prover is a real fault if its question has no unknowns. Otherwise it is only a
suggestion of sizes and contents, and the interpreter has the last word.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from math import prod
from random import Random
from typing import Any

from ...errors import SymshapeError
from ...ir.buffer import Buf
from ...ir.expr import Load, Node, Var
from ...ir.kernel import Kernel
from ...ir.log import Event, Iteration
from ...ir.stmt import For, Reduce
from ...ir.traversal import walk
from .findings import Counterexample

MAX_STEPS = 400_000
MAX_CONTENTS = 100_000
_RANDOM_FILLS = 6

Elements = Mapping[tuple[Buf, tuple[int, ...]], int]
Watch = Callable[[Event], tuple[Event, ...] | None]


def races_in(loop: For, *, in_step: bool) -> Callable[[], Watch]:
    def watch() -> Watch:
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
                kinds = first.setdefault((outer, phase, event.target, event.element), {})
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


def reads_unwritten(node: Node) -> Callable[[], Watch]:
    def watch() -> Watch:
        written: set[tuple[int, ...]] = set()

        def see(event: Event) -> tuple[Event, ...] | None:
            if event.kind == "store":
                written.add(event.element)
            return (event,) if event.node is node and event.element not in written else None

        return see

    return watch


def leaves_buffer(node: Node) -> Callable[[], Watch]:
    return lambda: lambda event: (event,) if event.node is node and not event.in_bounds else None


def replay(
    kernel: Kernel,
    at: dict[str, int],
    elements: Elements,
    watch: Callable[[], Watch],
    *,
    vary: bool,
) -> Counterexample | None:
    """With the suggested elements, and the others zero; then, if `vary`, with other contents."""
    for contents in _fills(kernel, at, elements, vary):
        with suppress(ZeroDivisionError, SymshapeError):
            if events := _run(kernel, at, contents, watch()):
                iterations = tuple({i.loop.var.name: i.value for i in e.iterations} for e in events)
                nodes, last = tuple(event.node for event in events), events[-1]
                named = _named(contents)
                return Counterexample(at, iterations, last.target.name, last.indices, nodes, named)
    return None


def replay_failure(
    kernel: Kernel, at: dict[str, int], elements: Elements, node: Node | None, role: str
) -> Counterexample | None:
    """A run that stops at this node, because the value in that role has no meaning there."""
    from ...ir.interpreter import Machine

    stops: list[tuple[dict[str, int], Node]] = []

    def stopped(culprit: Node, iterations: tuple[Iteration, ...]) -> None:
        if culprit is node:
            stops.append(({i.loop.var.name: i.value for i in iterations}, culprit))

    for contents in _fills(kernel, at, elements, vary=True):
        with suppress(ZeroDivisionError, SymshapeError):
            machine = Machine(at, lambda event: None, steps=MAX_STEPS, on_failure=stopped)
            machine.bind(kernel, {var: at.get(var.name, 1) for var in kernel.scalars}, contents)
            machine.run(kernel.body)
        for values, culprit in stops:
            return Counterexample(at, (values,), role, (), (culprit,), _named(contents))
    return None


def _named(contents: Mapping[Buf, list[Any]]) -> dict[str, list[Any]]:
    return {buf.name: values for buf, values in contents.items() if any(values)}


def _run(
    kernel: Kernel, at: dict[str, int], contents: Mapping[Buf, list[Any]], see: Watch
) -> tuple[Event, ...] | None:
    """It runs to the end even so, so that the counterexample is a run that Python can finish."""
    from ...ir.interpreter import Machine

    faults: list[tuple[Event, ...]] = []

    def observe(event: Event) -> None:
        if not faults and (events := see(event)):
            faults.append(events)

    machine = Machine(at, observe, steps=MAX_STEPS, wary=True)
    machine.bind(kernel, {var: at.get(var.name, 1) for var in kernel.scalars}, contents)
    machine.run(kernel.body)
    return faults[0] if faults else None


def _fills(
    kernel: Kernel, at: dict[str, int], elements: Elements, vary: bool
) -> Iterator[dict[Buf, list[Any]]]:
    def filled(buffers: list[Buf], other: Callable[[Buf], Any]) -> dict[Buf, list[Any]]:
        contents = {}
        for buf in buffers:
            dims = [dim.evaluate(at) for dim in buf.dims]
            if prod(dims) <= MAX_CONTENTS and buf.dtype.lanes == 1:
                every = product(*map(range, dims))
                contents[buf] = [elements.get((buf, index), other(buf)) for index in every]
        return contents

    yield filled([buf for buf in kernel.buffers if any(buf is b for b, _ in elements)], lambda _: 0)
    if not vary:
        return
    loaded = {node.buf for node in walk(kernel.body) if isinstance(node, Load | Reduce)}
    read = [buf for buf in kernel.buffers if buf in loaded]
    yield filled(read, lambda _: 1)
    rng = Random(0)
    for _ in range(_RANDOM_FILLS):
        yield filled(read, lambda buf: rng.choice(_small_values(buf)))


def _small_values(buf: Buf) -> list[int]:
    low, high = (-2, 3) if buf.dtype.is_float else buf.dtype.range
    return [value for value in range(-2, 4) if low <= value <= high]
