"""Execute a kernel symbolically, once, to find its sites."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from itertools import count

import symshape_solver as solver
from symshape_solver import EVERYTHING, FALSE, TRUE, ZERO, Budget, Condition, Poly, any_of, compare

from ...errors import SymshapeError, UnsupportedError, placed
from ...ir.buffer import Buf, Load
from ...ir.dtypes import INT64, Dtype
from ...ir.expr import Node, Var
from ...ir.kernel import Kernel
from ...ir.stmt import (
    THREAD_AXES,
    Allocate,
    AtomicAdd,
    Barrier,
    Block,
    For,
    Free,
    If,
    Let,
    Reduce,
    Stmt,
    Write,
)
from ...ir.storages import SharedStorage
from .closed_forms import Inductions, counted_loop
from .scalars import UNASSIGNED, Binding, followed_scalars, merged, reads_itself
from .sites import (
    IS_NEGATIVE,
    IS_ZERO,
    LOCAL_PREFIX,
    AccessType,
    Loaded,
    Loop,
    LoopKeys,
    Program,
    Requirement,
    Site,
    UnknownInteger,
    counter_name,
    element_of,
)
from .values import Evaluator


def trace(kernel: Kernel, budget: Budget) -> Program:
    tracer = _KernelTracer(kernel, budget)
    for buf in kernel.buffers:
        tracer.initialise(buf)
    tracer.execute(kernel.body)
    tracer.link_assignments()
    return tracer.program


class _KernelTracer(Evaluator):
    def __init__(self, kernel: Kernel, budget: Budget) -> None:
        self.program, self.budget = Program(), budget
        self.is_trial = False  # then only the scalars' values matter
        self.facts = kernel.env._facts
        self.places, self.joins, self.storage = kernel._places, kernel._joins, kernel._storage
        self.followed = followed_scalars(kernel._nodes)
        self.writes: dict[Stmt, list[Write | Allocate | Let]] = defaultdict(list)  # in each loop
        for node in kernel._nodes:
            if isinstance(node, Write | Allocate | Let):
                for loop in node.enclosing_loops:
                    self.writes[loop].append(node)
        self.loops_with_barrier = kernel._loops_with_barrier
        # Another thread may have changed any of these at a barrier.
        self.ever_written = dict.fromkeys(n.buf for n in kernel._nodes if isinstance(n, Write))

        self.phase = ZERO
        self.loops: tuple[Loop, ...] = ()
        self.stmt: Stmt | None = None
        self.scalars: dict[Var, Binding] = {}
        self.counters: dict[Var, Poly] = {}
        # Each storage's version, with the depth at which it is stable.
        self.versions: dict[Buf | SharedStorage, tuple[int, int]] = {}
        # The depth and the number of each storage's latest allocation.
        self.allocations: dict[Buf | SharedStorage, tuple[int, int]] = {}
        self.loaded: dict[Loaded, Poly] = {}
        self.read: list[Site] = []  # by the statements that enclose this point, and by this one
        self.control = 0  # how many of those are the enclosing statements'
        self.ends: dict[Var, Poly | None] = {}  # the scalars at the end of the last loop's body
        self.uses: list[tuple[Site, tuple[Let, ...]]] = []
        self.keys = LoopKeys()
        self.ticks = count(1)
        for var in kernel.scalars:
            value = self.unknown(var.dtype) if var.dtype.is_index else None
            self.scalars[var] = Binding(value, (), ())
            self.program.free.update({var: str(value.lone_atom)} if value else {})

    # Expressions

    def unknown(self, dtype: Dtype, loaded: Loaded | None = None) -> Poly:
        name = f"{LOCAL_PREFIX}unknown {next(self.ticks):06}"
        span = EVERYTHING if dtype == INT64 else dtype.range
        self.program.unknowns[name] = UnknownInteger(len(self.loops), span, loaded)
        return solver.symbol(name)

    def require(self, node: Node, holds: Condition, role: str, fault: str, operand: object) -> None:
        if holds is TRUE:
            return
        order, target = next(self.ticks), Var(role)
        site = Site(order, AccessType.LOAD, target, node, self.stmt, self.loops, self.path)
        self.program.requirements.append(Requirement(site, holds, fault, operand))
        # Each later question carries the path, so it takes only what is new.
        if not (holds is FALSE or holds in self.path or self.facts.is_evident(holds)):
            self.path = (*self.path, holds)

    def variable(self, var: Var) -> Poly | None:
        if var in self.counters:
            return self.counters[var]
        scalar = self.scalars.get(var, UNASSIGNED)
        site = self.site(AccessType.LOAD, var, self.stmt)
        site.assigned = scalar.assigned_to(len(self.loops))
        self.uses.append((site, scalar.lets))
        self.read.append(site)
        if scalar.value is None and var in self.followed:  # name it, so that two reads agree
            scalar = self.scalars[var] = scalar._replace(value=self.unknown(var.dtype))
        return scalar.value

    def load(self, load: Load, wanted: bool) -> Poly | None:
        before = len(self.read)
        site = self.access(AccessType.LOAD, load)
        site.feeds = self.read[: self.control] + self.read[before:]
        self.read.append(site)
        if not wanted:
            return None
        assert site.element is not None and site.indices is not None
        version, stable_depth = self.versions.get(self.storage(load.buf), (0, 0))
        shared = site.place.storage if site.place else None
        loaded = Loaded(load.buf, version, site.element, site.indices, stable_depth, shared)
        if loaded not in self.loaded:
            self.loaded[loaded] = self.unknown(load.dtype, loaded)
        return self.loaded[loaded]

    def access(self, kind: AccessType, node: Load | Write) -> Site:
        indices = tuple([self.integer(index) for index in node.indices])
        site = self.site(kind, node.buf, node)
        site.indices, site.element = indices, element_of(node.buf, indices, site.place)
        return site

    def site(self, kind: AccessType, target: Buf | Var, node: Node | None) -> Site:
        site = Site(next(self.ticks), kind, target, node, self.stmt, self.loops, self.path)
        if isinstance(target, Buf):
            site.phase, site.place = self.phase, self.places.get(target)
            site.private_depth, site.allocation = self.allocations.get(self.storage(target), (0, 0))
            self.program.sites.append(site)
        else:
            site.element = ()
            self.program.scalar_sites.append(site)
        return site

    # Statements

    def execute(self, stmt: Stmt) -> None:
        if isinstance(stmt, Block):
            for inner in stmt.stmts:
                self.execute(inner)
            return
        self.budget.step("tracing")
        self.stmt = stmt
        self.control = outside = len(self.read)
        try:
            self.statement(stmt)
        except SymshapeError as error:
            innermost = stmt.position and not isinstance(stmt, For | If)
            raise placed(error, str(stmt.position)) if innermost else error from None
        del self.read[outside:]

    def statement(self, stmt: Stmt) -> None:
        match stmt:
            case Write():
                self.scan(stmt.expanded if isinstance(stmt, Reduce) else stmt.value)
                kind = AccessType.ATOMIC_ADD if isinstance(stmt, AtomicAdd) else AccessType.STORE
                self.written(self.access(kind, stmt), stmt.buf)
            case Let():
                self.assign(stmt)
            case For():
                self.loop(stmt)
            case If():
                self.branch(stmt)
            case Allocate():
                self.allocate(stmt)
            case Free():
                self.bracket(AccessType.FREE, stmt, of_storage=stmt.buf not in self.places)
            case Barrier() if self.among_threads:
                self.phase += 1
                self.forget(self.ever_written, len(self.loops))

    def allocate(self, stmt: Allocate) -> None:
        """The sizes must exist where it runs. That says nothing of the sizes on other paths."""
        buf = stmt.buf
        self.initialise(buf)
        for size in buf._geometry:
            self.require(
                stmt, solver.defined(size._poly), "a divisor", IS_ZERO, f"each divisor in {size}"
            )
        for size in buf.dims:
            role = f"a size of {buf.name}"
            self.require(stmt, compare(size._poly, ">=", 0), role, IS_NEGATIVE, size)
        if stmt not in self.joins:
            self.allocations[self.storage(buf)] = len(self.loops), next(self.ticks)
        self.bracket(AccessType.ALLOC, stmt, of_storage=stmt not in self.joins)

    def bracket(self, kind: AccessType, stmt: Allocate | Free, *, of_storage: bool) -> None:
        """The start or the end of a storage writes it whole. That of a mere view writes nothing."""
        site = self.site(kind, stmt.buf, stmt)
        if of_storage:
            self.written(site, stmt.buf)
        else:
            site.place, site.feeds = None, self.read[:]

    def initialise(self, buf: Buf) -> None:
        if buf.initializer is not None:
            self.scan(buf.initializer)

    def written(self, site: Site, buf: Buf) -> None:
        site.feeds = self.read[:]
        self.forget((buf,), len(self.loops))

    def forget(self, buffers: Iterable[Buf], stable_depth: int) -> None:
        self.versions.update({self.storage(b): (next(self.ticks), stable_depth) for b in buffers})

    def assign(self, stmt: Let) -> None:
        var, value = stmt.var, None
        if var in self.followed and stmt.value.dtype.is_index:
            value = self.converted(self.integer(stmt.value), stmt.value.dtype, var.dtype)
        else:
            self.scan(stmt.value)
        self.site(AccessType.STORE, var, stmt).feeds = self.read[:]
        self.scalars[var] = Binding(value, (stmt,), (TRUE,) * len(self.loops))

    def branch(self, stmt: If) -> None:
        test = self.truth(stmt.condition)
        before, phase, outcomes, phases = self.scalars, self.phase, [], []
        for holds, block in ((test, stmt.then), (~test, stmt.otherwise)):
            self.scalars, self.phase = dict(before), phase
            with self.only_if(holds):
                self.execute(block)
            outcomes.append(self.scalars)
            phases.append(self.phase)
        if phases != [phase, phase]:
            self.require_uniform(stmt, test)
            self.phase = solver.choose(test, *phases)
        then, otherwise = outcomes
        for var in then | otherwise:
            a, b = then.get(var, UNASSIGNED), otherwise.get(var, UNASSIGNED)
            self.scalars[var] = a if a is b else merged(test, a, b, len(self.loops))

    def loop(self, stmt: For) -> None:
        loop = self.header(stmt)
        lets: dict[Var, list[Let]] = defaultdict(list)
        for write in self.writes[stmt]:
            if isinstance(write, Let):
                lets[write.var].append(write)
        buffers = dict.fromkeys(w.buf for w in self.writes[stmt] if not isinstance(w, Let))
        if stmt in self.loops_with_barrier:
            buffers |= self.ever_written
        before = {var: self.scalars.get(var, UNASSIGNED) for var in lets}
        inductions = self.inductions(stmt, loop, before, buffers)

        def reached(var: Var, iterations: Poly) -> Poly | None:
            first = before[var].value
            return inductions.after(var, first, iterations) if first and var in inductions else None

        self.program.loops.append(loop)
        self.program.statements[loop] = stmt
        for var, scalar in before.items():
            sources = tuple(dict.fromkeys((*scalar.lets, *lets[var])))
            assigned = scalar.assigned_to(len(self.loops))
            self.scalars[var] = Binding(reached(var, loop.counter - loop.first), sources, assigned)
        entered = {var: self.scalars[var] for var in lets}
        phase, earlier = self.phase, len(self.program.sites)
        if self.is_trial:  # a second visit adds no value, and would double the work at each depth
            self.forget(buffers, len(self.loops))
        else:
            self.iterate(stmt, loop, buffers)
        if self.phase != phase:
            self.count_barriers(stmt, loop, phase, self.program.sites[earlier:])

        runs = compare(loop.trips, ">", 0)
        for var, scalar in entered.items():
            each_time = self.scalars[var].assigned_to(loop.depth)[-1] is TRUE
            assigned = tuple(any_of((a, runs)) if each_time else a for a in scalar.assigned)
            value = reached(var, solver.maximum((loop.trips, ZERO)))
            self.scalars[var] = Binding(value, scalar.lets, assigned)

    @property
    def among_threads(self) -> bool:
        """Elsewhere a barrier does nothing, and the phase is 0."""
        return any(loop.in_step for loop in self.loops)

    def count_barriers(self, stmt: For, loop: Loop, before: Poly, inside: list[Site]) -> None:
        """The phases so far are those of the first iteration. Add the earlier iterations' share."""
        self.require_uniform(stmt, loop.running)
        each = self.phase - before
        if loop.in_step:
            runs = compare(loop.trips, ">", 0) if self.among_threads else FALSE
            self.phase = solver.choose(runs, self.phase, before)
            return
        if loop.axis or counter_name(loop.depth) in each.symbols:
            what = "a parallel loop" if loop.axis else "a loop whose iterations differ in them"
            raise _at(stmt, f"barriers in {what} are not supported")
        for site in inside:
            site.phase += each * (loop.counter - loop.first)
        self.phase = before + each * solver.maximum((loop.trips, ZERO))

    def require_uniform(self, stmt: Stmt, condition: Condition) -> None:
        threads = [loop.depth for loop in self.loops if loop.in_step]
        unknowns = self.program.unknowns
        for name in condition.symbols if threads else ():
            private = name in unknowns and unknowns[name].depth >= threads[0]
            if private or name in map(counter_name, threads):
                raise _at(stmt, "this holds a barrier, but may differ from thread to thread")

    def header(self, stmt: For) -> Loop:
        start, stop, step = (self.integer(limit) for limit in (stmt.start, stmt.stop, stmt.step))
        self.require(stmt, solver.nonzero(step), "a loop's step", IS_ZERO, stmt.step)
        key = self.keys.next(stmt.var.name)
        limits, depth, dtype = (start, stop, step), len(self.loops) + 1, stmt.var.dtype
        loop = counted_loop(key, depth, limits, lambda: self.facts.interval(start)[0] >= 0)
        loop.axis = stmt.axis
        loop.in_step = stmt.axis in THREAD_AXES and stmt in self.loops_with_barrier
        if any(self.wrapped(limit, dtype) != limit for limit in (start, stop)):
            loop.value = self.wrapped(loop.value, dtype)
        return loop

    def iterate(self, stmt: For, loop: Loop, written: dict[Buf, None]) -> None:
        outer, known = self.loops, {var for var, s in self.scalars.items() if s.value is not None}
        self.loops = (*outer, loop)
        self.counters[stmt.var] = loop.value
        self.forget(written, loop.depth)
        with self.only_if(loop.running):
            self.execute(stmt.body)
        self.forget(written, len(outer))
        self.loops = outer
        self.ends = {var: scalar.value for var, scalar in self.scalars.items()}
        for var in self.scalars.keys() - known:  # an unknown named inside belongs to that iteration
            self.scalars[var] = self.scalars[var]._replace(value=None)

    def inductions(
        self, stmt: For, loop: Loop, before: dict[Var, Binding], written: dict[Buf, None]
    ) -> Inductions[Var]:
        """Try the body on a copy of the tracer, to find what each iteration adds to the scalars."""
        found = Inductions[Var]()
        candidates = [var for var, scalar in before.items() if scalar.value is not None]
        if loop.in_step or not any(reads_itself(w, candidates) for w in self.writes[stmt]):
            return found
        probe = copy(self)
        probe.program, probe.is_trial = Program(unknowns=dict(self.program.unknowns)), True
        probe.scalars, probe.versions = dict(self.scalars), dict(self.versions)
        probe.loaded, probe.read, probe.uses, probe.keys = dict(self.loaded), [], [], LoopKeys()
        starts = {var: probe.unknown(INT64) for var in before}
        for var, start in starts.items():
            probe.scalars[var] = Binding(start if var in self.followed else None, (), ())
        probe.iterate(stmt, loop, written)
        # A load that an earlier loop has named is not new, but still differs between iterations.
        varying = {n for n, u in probe.program.unknowns.items() if u.depth >= loop.depth}
        varying |= probe.program.unknowns.keys() - self.program.unknowns.keys()
        varying.add(counter_name(loop.depth))
        for var in candidates:
            found.learn(var, starts[var], probe.ends[var], lambda p: varying.isdisjoint(p.symbols))
        return found

    def link_assignments(self) -> None:
        """A read may come before an assignment that reaches it, so this waits for the end."""
        sites = {s.node: s for s in self.program.scalar_sites if s.type is AccessType.STORE}
        for use, lets in self.uses:
            use.feeds = [sites[let] for let in lets]


def _at(stmt: Stmt, cause: str) -> SymshapeError:
    return UnsupportedError(f"{stmt.position}: {cause}" if stmt.position else cause)
