"""`MemDependencyChecker`: the graph of data flow between a kernel's accesses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from math import inf

from symshape_solver import (
    DEFAULT_TIMEOUT_MS,
    Budget,
    Poly,
    all_of,
    compare,
    conjuncts,
    constant,
    simplify,
    symbol,
    value_range,
)

from ...errors import InvalidError
from ...ir.buffer import Buf
from ...ir.expr import Expr, Load, Node
from ...ir.kernel import Kernel
from ...ir.stmt import Reduce, Stmt, Write
from ...ir.traversal import walk
from ...symbolic.values import sym_int
from ..questions.extents import extreme
from ..questions.oracle import Oracle
from ..questions.premises import Premises
from ..trace.sites import LOCAL_PREFIX, AccessType, Site, Unknown, element_of, on_sizes_alone
from .bounds import Bound
from .dependences import Dependence, by_target, conflicts, dependences
from .flow import suppliers


class Access:
    """One access in the text, or an input or output. Its `id` is its place in program order."""

    def __init__(self, id: int, site: Site, oracle: Oracle) -> None:
        assert isinstance(site.target, Buf)
        self.id, self.type, self.buf = id, site.type, site.target
        self.stmt: Stmt | None = site.stmt
        self.expr: Load | None = site.node if isinstance(site.node, Load) else None
        self.indices: tuple[Expr, ...] = (
            site.node.indices if isinstance(site.node, Load | Write) else ()
        )
        self.dependencies: list[Access] = []
        self.dependents: list[Access] = []
        self._site, self._oracle = site, oracle

    @property
    def is_read(self) -> bool:
        return self.type.is_read

    @property
    def is_write(self) -> bool:
        return self.type.is_write

    @property
    def indirect_dependencies(self) -> list[Access]:
        return _reachable([self], lambda access: access.dependencies)

    @property
    def indirect_dependents(self) -> list[Access]:
        return _reachable([self], lambda access: access.dependents)

    @cached_property
    def bounds(self) -> tuple[Bound, ...]:
        """For each dimension, a range that holds every index; failing that, the dimension's own."""
        oracle, site = self._oracle, self._site
        oracle.budget = Budget(oracle.budget.timeout_ms)

        def end(index: Poly | None, way: int, whole: Poly) -> Poly:
            if index is None:
                return whole
            found = extreme(oracle, index, site.loops, way)
            if found is not None and on_sizes_alone(found):
                return simplify(oracle.given, found, oracle.budget, cheaply=True)
            facts, path = oracle.posed(all_of(oracle.path(site)), 0, about=index)
            number = value_range(facts.assuming(conjuncts(path)), index, oracle.budget)[way > 0]
            return whole if number is None else constant(number)

        indices = site.indices if self.indices else [None] * self.buf.ndim
        return tuple(
            Bound(
                *(
                    sym_int(p, oracle.kernel.env)
                    for p in (end(i, -1, constant(0)), end(i, 1, dim._poly - 1))
                )
            )
            for i, dim in zip(indices or (), self.buf.dims, strict=True)
        )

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
        oracle = self._oracle = Oracle(kernel, Budget(timeout_ms))
        sites = [
            *(Site(-1, AccessType.INPUT, buf, None, None) for buf in inputs),
            *oracle.program.sites,
            *(_output(oracle, buf) for buf in outputs),
        ]
        accesses = {site: Access(at, site, oracle) for at, site in enumerate(sites)}
        self.history: list[Access] = list(accesses.values())
        self._by_node: dict[Node | None, list[Access]] = defaultdict(list)
        self._inputs = {buf: self.history[at] for at, buf in enumerate(inputs)}
        self._outputs = {buf: self.history[at] for at, buf in enumerate(outputs, -len(outputs))}

        writes = by_target(site for site in sites if site.type.is_write)
        for site, access in accesses.items():
            self._by_node[site.node].append(access)
            needed = _feeding_loads(site)
            if site.type.is_read:
                oracle.budget = Budget(timeout_ms)
                needed += suppliers(oracle, site, writes[site.target], in_order=execution_order)
            access.dependencies = sorted({accesses[other] for other in needed}, key=_id)
            for other in access.dependencies:
                other.dependents.append(access)

    def input(self, buf: Buf) -> Access | None:
        return self._inputs.get(buf)

    def output(self, buf: Buf) -> Access | None:
        return self._outputs.get(buf)

    def access_for(self, node: Node) -> Access | None:
        """A load's own access, or the write of a statement."""
        return next(iter(self._by_node.get(node, ())), None)

    def accesses_within(self, node: Node) -> list[Access]:
        nodes = list(walk(node))
        nodes += [inner.expanded.left for inner in nodes if isinstance(inner, Reduce)]
        return sorted({a for inner in nodes for a in self._by_node.get(inner, ())}, key=_id)

    def depends_directly(self, a: Node | Buf | Access, b: Stmt | Buf | Access) -> bool:
        """Whether a read of `a` has an edge to a write in `b`.

        A buffer is an output as `a` and an input as `b`. A statement's reads include those that
        reach it through scalars and conditions.
        """
        targets = self._writes(b)
        return any(not targets.isdisjoint(read.dependencies) for read in self._reads(a))

    def depends_indirectly(self, a: Node | Buf | Access, b: Stmt | Buf | Access) -> bool:
        """The same for a path of any length."""
        reached = _reachable(self._reads(a), lambda access: access.dependencies)
        return not self._writes(b).isdisjoint(reached)

    @cached_property
    def dependences(self) -> list[Dependence]:
        """Flow, anti and output, in order of execution, whether or not a write comes between."""
        self._oracle.budget = Budget(self._oracle.budget.timeout_ms)
        return dependences(self._oracle, conflicts(self._oracle))

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The facts under which no edge is missing. This class checks none of them."""
        program, premises = self._oracle.program, Premises(self._oracle)
        premises.unmet = program.requirements
        return (*premises.of_pairs(program.sites), "every access is in bounds")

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


def _id(access: Access) -> int:
    return access.id


def _declared(accesses: dict[Buf, Access], buf: Buf, role: str) -> Access:
    if buf not in accesses:
        raise InvalidError(f"`{buf.name}` was not given as {role}")
    return accesses[buf]


def _output(oracle: Oracle, buf: Buf) -> Site:
    """A read of any one element."""
    names = [f"{LOCAL_PREFIX}index {dim}" for dim in range(buf.ndim)]
    oracle.program.unknowns.update(dict.fromkeys(names, Unknown(0, (0, inf))))
    oracle.depths.update(dict.fromkeys(names, 0))
    indices = tuple(map(symbol, names))
    path = tuple(compare(i, "<", dim._poly) for i, dim in zip(indices, buf.dims, strict=True))
    return Site(
        2**62, AccessType.OUTPUT, buf, None, None, (), path, indices, element_of(buf, indices)
    )


def _feeding_loads(site: Site) -> list[Site]:
    """Scalars are looked through."""
    seen = dict.fromkeys(site.feeds)
    pending = list(seen)
    while pending:
        if not isinstance((feed := pending.pop()).target, Buf):
            new = [other for other in feed.feeds if other not in seen]
            seen.update(dict.fromkeys(new))
            pending += new
    return [feed for feed in seen if isinstance(feed.target, Buf)]


def _reachable(starts: list[Access], edges: Callable[[Access], list[Access]]) -> list[Access]:
    seen: set[Access] = set()
    pending = list(starts)
    while pending:
        new = set(edges(pending.pop())) - seen
        seen |= new
        pending += new
    return sorted(seen, key=_id)
