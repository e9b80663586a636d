"""`MemDependencyChecker` builds the graph of data flow between a kernel's accesses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf
from operator import attrgetter
from typing import TypeVar

import symshape_solver as solver
from symshape_solver import DEFAULT_TIMEOUT_MS, Budget, Poly, compare

from ...errors import InvalidError
from ...ir.buffer import Buf, Load
from ...ir.expr import Expr, Node, Var
from ...ir.kernel import Kernel
from ...ir.stmt import Reduce, Stmt, Write
from ...ir.traversal import walk
from ..questions.analyser import KernelAnalyser
from ..questions.premises import Premises
from ..safety.evidence import explained_dependences
from ..trace.sites import (
    LOCAL_PREFIX,
    AccessType,
    Site,
    UnknownInteger,
    by_storage,
    element_of,
)
from .bounds import Bound, UncertainScalar
from .dependences import Dependence, conflicts
from .flow import suppliers
from .touched import touched

_T = TypeVar("_T")
_id = attrgetter("id")


class Access:
    """It is an access in the text, an input or an output. Its `id` is its place in the program."""

    def __init__(self, id: int, site: Site, analyser: KernelAnalyser) -> None:
        assert isinstance(site.target, Buf)
        self.id, self.type, self.buf = id, site.type, site.target
        self.is_read, self.is_write = site.type.is_read, site.type.is_write
        self.stmt: Stmt | None = site.stmt
        self.expr: Load | None = site.node if isinstance(site.node, Load) else None
        self.indices: tuple[Expr, ...] = (
            site.node.indices if isinstance(site.node, Load | Write) else ()
        )
        self.dependencies: list[Access] = []
        self.dependents: list[Access] = []
        self._site, self._analyser = site, analyser

    @property
    def indirect_dependencies(self) -> list[Access]:
        return sorted(_reachable([self], lambda access: access.dependencies), key=_id)

    @property
    def indirect_dependents(self) -> list[Access]:
        return sorted(_reachable([self], lambda access: access.dependents), key=_id)

    @cached_property
    def bounds(self) -> tuple[Bound, ...]:
        """Each dimension gets a bound that holds every index, or else its whole extent."""
        self._analyser.renew_budget()
        if self.indices:
            return touched(self._analyser, self._site, self.buf)
        is_certain = not self._site.loops and not (self.stmt and self._site.path)
        if not (is_certain or self.buf.dims):
            return UncertainScalar()
        return tuple(Bound(0, size - 1, exact=is_certain) for size in self.buf.dims)

    def __repr__(self) -> str:
        text = f"{self.id}. {self.type.value}: {self.buf.name}{list(self.bounds)}"
        for word, others in (("depends on", self.dependencies), ("dependents", self.dependents)):
            text += f" - {word}: {' '.join(str(other.id) for other in others)}" if others else ""
        return text


class MemDependencyChecker:
    """A read depends on each write that may supply its value, and any access on the loads that
    decide its value, its indices, or whether it runs. An edge that can't be ruled out is kept.

    Inputs are written whole at the start, and outputs are read whole at the end. Unless
    `execution_order` is set, the iterations of a loop may run in any order; those of a loop that is
    bound to an axis always may. `timeout_ms` is the budget of each read.
    """

    def __init__(
        self,
        program: Kernel | Stmt,
        inputs: Iterable[Buf] = (),
        outputs: Iterable[Buf] = (),
        *,
        execution_order: bool = False,
        timeout_ms: float = DEFAULT_TIMEOUT_MS,
    ) -> None:
        inputs, outputs = list(dict.fromkeys(inputs)), list(dict.fromkeys(outputs))
        body, env = (program.body, program.env) if isinstance(program, Kernel) else (program, None)
        declared = program.buffers if isinstance(program, Kernel) else ()
        kernel = Kernel(body, env=env, buffers=(*declared, *inputs, *outputs))
        analyser = self._analyser = KernelAnalyser(kernel, Budget(timeout_ms, patient=True))
        sites = [
            *(_input(analyser, buf) for buf in inputs),
            *analyser.program.sites,
            *(_output(analyser, buf) for buf in outputs),
        ]
        accesses = {site: Access(at, site, analyser) for at, site in enumerate(sites)}
        self.history: list[Access] = list(accesses.values())
        self._by_node: dict[Node | None, list[Access]] = defaultdict(list)
        self._inputs = {buf: self.history[at] for at, buf in enumerate(inputs)}
        self._outputs = {buf: self.history[at] for at, buf in enumerate(outputs, -len(outputs))}

        writes = by_storage(site for site in sites if site.type.is_write)
        for site, access in accesses.items():
            self._by_node[site.node].append(access)
            needed = _feeding_loads(site)
            if site.type.is_read:
                analyser.renew_budget()
                needed += suppliers(analyser, site, writes[site.storage], in_order=execution_order)
            access.dependencies = sorted({accesses[other] for other in needed}, key=_id)
            for other in access.dependencies:
                other.dependents.append(access)

    def input(self, buf: Buf) -> Access | None:
        return self._inputs.get(buf)

    def output(self, buf: Buf) -> Access | None:
        return self._outputs.get(buf)

    def access_for(self, node: Node) -> Access | None:
        """Return a load's own access, or the write of a statement."""
        return next(iter(self._by_node.get(node, ())), None)

    def accesses_within(self, node: Node) -> list[Access]:
        nodes = list(walk(node))
        nodes += [inner.expanded.left for inner in nodes if isinstance(inner, Reduce)]
        return sorted({a for inner in nodes for a in self._by_node.get(inner, ())}, key=_id)

    def depends_directly(self, a: Node | Buf | Access, b: Stmt | Buf | Access) -> bool:
        """Tell whether a read of `a` has an edge to a write in `b`.

        A buffer is an output as `a` and an input as `b`. A statement's reads include those that
        reach it through scalars and conditions.
        """
        targets = self._writes(b)
        return any(not targets.isdisjoint(read.dependencies) for read in self._reads(a))

    def depends_indirectly(self, a: Node | Buf | Access, b: Stmt | Buf | Access) -> bool:
        """Tell whether there is such a path, of any length."""
        reached = _reachable(self._reads(a), lambda access: access.dependencies)
        return not self._writes(b).isdisjoint(reached)

    @cached_property
    def dependences(self) -> list[Dependence]:
        """These are in order of execution, and listed whether or not a write comes between."""
        self._analyser.renew_budget()
        return explained_dependences(self._analyser, conflicts(self._analyser))

    @cached_property
    def given(self) -> tuple[str, ...]:
        """No edge is missing where these facts hold. This class checks none of them."""
        return Premises(self._analyser).of_unchecked_pairs()

    def _reads(self, a: Node | Buf | Access) -> list[Access]:
        if isinstance(a, Access | Buf):
            return [a if isinstance(a, Access) else _declared(self._outputs, a, "an output")]
        within = self.accesses_within(a)
        feeding = [b for access in within for b in access.dependencies if b.expr is not None]
        return [access for access in within if access.is_read] + feeding

    def _writes(self, b: Stmt | Buf | Access) -> set[Access]:
        if isinstance(b, Access | Buf):
            return {b if isinstance(b, Access) else _declared(self._inputs, b, "an input")}
        return {access for access in self.accesses_within(b) if access.is_write}


def _declared(accesses: dict[Buf, Access], buf: Buf, role: str) -> Access:
    if buf not in accesses:
        raise InvalidError(f"`{buf.name}` was not given as {role}")
    return accesses[buf]


def _input(analyser: KernelAnalyser, buf: Buf) -> Site:
    """Make a write of the whole buffer or, for one of several views, of any one of its elements."""
    if buf not in analyser.kernel._places:
        return Site(-1, AccessType.INPUT, buf, None, None)
    indices = tuple([analyser.new_unknown((0, inf), 0) for _ in buf.dims])
    return _any_element(analyser, -1, AccessType.INPUT, buf, indices)


def _output(analyser: KernelAnalyser, buf: Buf) -> Site:
    """Make a read of any one element."""
    names = [f"{LOCAL_PREFIX}index {dim}" for dim in range(buf.ndim)]
    analyser.program.unknowns.update(dict.fromkeys(names, UnknownInteger(0, (0, inf))))
    return _any_element(analyser, 2**62, AccessType.OUTPUT, buf, tuple(map(solver.symbol, names)))


def _any_element(
    analyser: KernelAnalyser, order: int, kind: AccessType, buf: Buf, indices: tuple[Poly, ...]
) -> Site:
    path = tuple(compare(i, "<", dim._poly) for i, dim in zip(indices, buf.dims, strict=True))
    place = analyser.kernel._places.get(buf)
    element = element_of(buf, indices, place)
    return Site(order, kind, buf, None, None, (), path, indices, element, place=place)


def _feeding_loads(site: Site) -> list[Site]:
    """Scalars are looked through."""
    feeds = _reachable([site], lambda s: s.feeds if s is site or isinstance(s.target, Var) else ())
    return [feed for feed in feeds if isinstance(feed.target, Buf)]


def _reachable(starts: list[_T], edges: Callable[[_T], Iterable[_T]]) -> set[_T]:
    seen: set[_T] = set()
    pending = list(starts)
    while pending:
        new = set(edges(pending.pop())) - seen
        seen |= new
        pending += new
    return seen
