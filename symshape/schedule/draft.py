"""One thread's code while it is written, with notes for the passes that complete it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from symshape_solver import Poly, compare

from ..ir import Allocate, Axis, Block, Buf, For, Memory, Stmt, scopes
from ..ir.stmt import Write
from .arithmetic import IndexArithmetic, Predicate, is_first, launch_variable, loop_variable
from .barriers import Traffic, insert_barriers
from .domain import IterDomain
from .nests import open_axis_loop
from .parallel import ParallelType, ParallelTypeBitmap
from .predicates import Predicates, insert_predicates


class Draft:
    def __init__(self, arithmetic: IndexArithmetic, launch: dict[ParallelType, Poly]) -> None:
        self.arithmetic, self.launch = arithmetic, launch
        self.in_launch = tuple([compare(launch_variable(k), "<", n) for k, n in launch.items()])
        self.body = Block()
        self.reused: set[Buf] = set()
        self.predicates: Predicates = {}
        self.traffic: dict[Stmt, Traffic] = {}
        self._never_empty: set[For] = set()
        self._local: dict[scopes.Scope, list[Buf]] = defaultdict(list)
        self._hoisted: dict[Memory, list[Buf]] = {Memory.GLOBAL: [], Memory.SHARED: []}

    def open_loop(self, scope: scopes.Scope | None, axis: IterDomain, position: int) -> For:
        arithmetic = self.arithmetic
        var = arithmetic.var(loop_variable(position))
        extent = arithmetic.simplified(axis.extent._poly)
        loop = open_axis_loop(scope, axis, var, arithmetic.expr(extent))
        if arithmetic.proves(compare(extent, ">", 0)):
            self._never_empty.add(loop)
        return loop

    def allocate(self, buf: Buf, scope: scopes.Scope | None = None) -> Buf:
        """Only local memory is allocated in a thread's code. The rest belongs to its owner."""
        if buf.memory is Memory.LOCAL:
            self._local[scope or self.body].append(buf)
        else:
            self._hoisted[buf.memory].append(buf)
        if buf.memory is Memory.SHARED:
            self.reused.add(buf)
        return buf

    def write(
        self,
        scope: scopes.Scope,
        stmt: Write,
        predicates: tuple[Predicate, ...] = (),
        from_other_threads: Iterable[Buf] = (),
    ) -> None:
        self.predicates[scopes.append(scope, stmt)] = predicates
        seen_by_others = () if stmt.buf.memory is Memory.LOCAL else (stmt.buf,)
        self.traffic[stmt] = Traffic(frozenset(from_other_threads), frozenset(seen_by_others))

    def only_first(self, kinds: ParallelTypeBitmap, *more: Predicate) -> tuple[Predicate, ...]:
        return self.arithmetic.needed([*is_first(kinds), *more], self.in_launch)

    def finished(self, preamble: Sequence[Stmt]) -> Block:
        """Add the loops over blocks and threads, and allocate each memory inside its owner."""
        for scope, buffers in self._local.items():
            first = scopes.statements(scope)[0]
            for buf in buffers:
                scopes.insert_before(scope, first, Allocate(buf))
        insert_barriers(self.body, self.traffic, self.reused, self._never_empty)
        insert_predicates(self.body, self.predicates, self.arithmetic)

        scope = kernel = Block(tuple(preamble))
        for memory, of_blocks in ((Memory.GLOBAL, True), (Memory.SHARED, False)):
            for buf in self._hoisted[memory]:
                scopes.append(scope, Allocate(buf))
            for kind, extent in reversed(self.launch.items()):
                if kind.is_block == of_blocks:
                    var = self.arithmetic.var(launch_variable(kind))
                    stop = self.arithmetic.expr(extent)
                    scope = scopes.open_loop(scope, stop, var, axis=Axis(kind.value))
        for stmt in scopes.statements(self.body):
            scopes.append(scope, scopes.remove(stmt))
        return kernel
