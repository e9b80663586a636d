"""Gives each event a nest of loops, and writes its values in their counters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from math import gcd

import symshape_solver as solver
from symshape_solver import (
    EVERYTHING,
    FALSE,
    ZERO,
    Condition,
    Effort,
    Facts,
    Interval,
    Monomial,
    Outcome,
    Poly,
    all_of,
    compare,
)

from ...analysis.questions.analyser import Analyser
from ...analysis.questions.delinearise import Delineariser
from ...analysis.questions.instances import PRIME
from ...analysis.trace.closed_forms import counted_loop
from ...analysis.trace.sites import (
    LOCAL_PREFIX,
    AccessType,
    Loaded,
    Loop,
    Program,
    Site,
    UnknownInteger,
    counter_name,
    on_sizes_alone,
)
from ...ir import dtypes
from ...ir.buffer import Buf
from ...ir.expr import Var
from ...layout.overlap import last_address
from ...symbolic.env import ShapeEnv
from ...symbolic.values import as_sym_int, sym_int
from ..semantics.promises import Placement, Table
from ..semantics.records import KernelEvent, PointerAccess, Use, Violation
from ..semantics.variables import Opaque, Range, Read, Variables
from ..semantics.views import ArgumentView
from .paths import resolved
from .promises import Cell, Cells, Promises

INT32_ORIGIN = 2**31

_TYPES = {"load": AccessType.LOAD, "store": AccessType.STORE, "atomic": AccessType.ATOMIC_ADD}
_INT32_RANGE = Buf("int32_range", [as_sym_int(2 * INT32_ORIGIN)], dtypes.BOOL)
_NO_MEMORY = Var("value")


@dataclass(frozen=True, eq=False)
class Placed:
    """It pairs an event with its site. `values` has the reading's variables in the site's terms."""

    event: KernelEvent
    site: Site
    values: Mapping[str, Poly]
    loops: tuple[Range, ...]

    def __getitem__(self, value: Poly) -> Poly:
        return solver.substitute(value, self.values)

    @property
    def index(self) -> Poly:
        """This is an access's address in its storage, or the value that a hazard is about."""
        assert self.site.indices is not None
        is_shifted = self.site.target is _INT32_RANGE
        return self.site.indices[0] - INT32_ORIGIN if is_shifted else self.site.indices[0]


class LaunchAnalyser(Analyser):
    """It answers questions about the events of one reading.

    What a store writes is in reach of its site only `with_values`, since that may need
    further loops.
    """

    def __init__(
        self,
        events: Iterable[KernelEvent],
        variables: Variables,
        views: Mapping[str, ArgumentView],
        facts: Facts,
        *,
        with_values: bool = False,
    ) -> None:
        builder = _SiteBuilder(variables, views, ShapeEnv._for_query(facts, variables.budget))
        placed = (builder.placed(event, with_values) for event in events)
        self.placed = {each.event: each for each in placed if each is not None}
        self.meanings = builder.meanings
        self.pointers, self.promises = list(views), Promises(views)
        alone = [(builder.buffers[name], table) for name, table in self.promises.alone.items()]
        # Between the elements of a vector that is both, a masked-off lane may find no value left.
        self.distinct = {buf for buf, table in alone if table.unique and not table.sorted}
        self.ascending = {buf for buf, table in alone if table.sorted and len(table.sizes) == 1}
        self._promised: dict[object, tuple[Cells, Condition]] = {}
        self._without_promises: dict[Condition, Outcome] = {}
        self._fails_in_one_row = cache(self._is_proved_in_one_row)
        super().__init__(builder.program, facts, variables.budget)

    def posed(
        self, question: Condition, shared: int, about: Poly = ZERO
    ) -> tuple[Facts, Condition]:
        """Add what is promised of its loads."""
        facts, posed = super().posed(question, shared, about)
        if not self.promises.tables:
            return facts, posed
        names = self.unknowns_in(shared, question, about)
        if not (loads := tuple(self.promised_loads(names, shared))):
            return facts, posed
        if loads not in self._promised:
            cells = Cells(self._ascending_tables)
            for placement, address, value in loads:
                cells.add(Cell(placement.table, *placement.located(address), value))
            self._promised[loads] = cells, all_of(cells.facts(self.promises.relations))
        cells, promised = self._promised[loads]
        return cells.declared(facts), all_of((posed, promised))

    def ask(
        self, question: Condition, shared: int = 0, *, cheaply: bool = False, unlikely: bool = False
    ) -> Outcome:
        """Most questions need few of the promises, and are far quicker without the others."""
        if self.promises.tables and not self.budget.spent:
            facts, bare = super().posed(question, shared)
            if facts is not self.facts:
                if bare not in self._without_promises:
                    self._without_promises[bare] = self._by_linear_questions(
                        facts, bare, unlikely=True
                    ) or solver.satisfy(facts, bare, self.budget, Effort.SEARCH, small=False)
                if (outcome := self._without_promises[bare]).status == "unsat":
                    return outcome
                if cheaply and unlikely:  # only a quick proof is wanted
                    return Outcome("unknown", outcome.by)
                if not cheaply and self._fails_in_one_row(question, shared):
                    return Outcome("unsat", solver.StageName.Z3_NONLINEAR)
        return super().ask(question, shared, cheaply=cheaply, unlikely=unlikely)

    def _is_proved_in_one_row(self, question: Condition, shared: int) -> bool:
        """Prove it false in two steps, since z3 does badly with promises and products together.

        The promises and the linear parts show that two instances load at one index. Given that, the
        rest needs no promise.
        """
        loads = list(self.promised_loads(self.unknowns_in(shared, question), shared))
        used = {name for _, address, _ in loads for name in address.symbols}
        twins = {n + PRIME: solver.symbol(n) for n in self.counters if {n, n + PRIME} <= used}
        if not twins or solver.is_linear((question,)):
            return False
        facts, posed = self.posed(question, shared)

        def is_impossible(*parts: Condition) -> bool:
            goal, share = all_of(parts), self.budget.part(1 / 4)
            return solver.satisfy(facts, goal, share, Effort.Z3, small=False).status == "unsat"

        # That an index is in range may rest on a product, so it is proved before those are dropped.
        counted = [c for c in solver.conjuncts(question) if not self.unknowns_in(shared, c)]
        exist = all_of(placement.located(address)[1] for placement, address, _ in loads)
        in_range = [end for end in solver.conjuncts(exist) if is_impossible(*counted, ~end)]
        linear = [c for c in (*in_range, *solver.conjuncts(posed)) if solver.is_linear((c,))]
        same = {
            name: twin
            for name, twin in twins.items()
            if is_impossible(*linear, compare(solver.symbol(name), "!=", twin))
        }
        bare = super().posed(question, shared)[1]
        return bool(same) and is_impossible(solver.substitute_in(bare, same))

    def _digit_pairs(
        self, digits: Delineariser, first: Site, second: Site
    ) -> Iterator[tuple[Poly, Poly]]:
        """Split off the number of a row of constant length, if it is loaded or has a product."""
        paths = self.path(first), self.path(second)
        for a, b in super()._digit_pairs(digits, first, second):
            radix = gcd(*(c for index in (a, b) for m, c in index.terms if self._is_hard(m)))
            x = self._row_and_rest(a, first, radix) if radix > 1 else None
            y = x and self._row_and_rest(b, second, radix)
            if x and y:
                yield from digits.equal_digits(x[0], paths[0], y[0], paths[1])
                yield x[1], y[1]
            else:
                yield a, b

    def _is_hard(self, monomial: Monomial) -> bool:
        if len(monomial) > 1:
            return not on_sizes_alone(Poly(((monomial, 1),), 0))
        return bool(self.promises.tables) and monomial[0] in self.meanings

    def _row_and_rest(self, index: Poly, site: Site, radix: int) -> tuple[Poly, Poly] | None:
        """A lone quotient stays in the rest, since the normal form spells a remainder with one."""
        whole = tuple(
            (m, c // radix) for m, c in index.terms if c % radix == 0 and (m[1:] or not m[0].depth)
        )
        row = Poly(whole, index.constant // radix)
        rest = index - row * radix
        ends = solver.within(rest, (0, radix - 1))
        return (row, rest) if all(self.implies(self.path(site), end) for end in ends) else None

    def promised_loads(
        self, names: Iterable[str], shared: int
    ) -> Iterator[tuple[Placement, Poly, Poly]]:
        """Yield the address and the value of each unknown that may be loaded from a table."""
        for name in names:
            meaning, load = self.meanings.get(name.removesuffix(PRIME)), self.loaded(name, shared)
            if isinstance(meaning, Read) and load:
                for placement in self.promises.under(self.pointers[meaning.target]):
                    yield placement, load.indices[0], solver.symbol(name)

    @cached_property
    def _ascending_tables(self) -> set[Table]:
        return self.promises.ascending(self.given, self.budget)

    def causes(self, part: Condition | Poly, shared: int) -> list[str]:
        """List what it depends on that is not modelled."""
        meanings = (self.meaning(name) for name in self.unknowns_in(shared, part))
        opaque = (meaning for meaning in meanings if isinstance(meaning, Opaque))
        return [meaning.cause for meaning in opaque if meaning.undefined_at is None]

    def undefined(self, part: Condition, shared: int) -> dict[int, list[str]]:
        """List the dead lanes that it depends on, by the line of their load."""
        lanes: dict[int, list[str]] = {}
        for name in self.unknowns_in(shared, part):
            meaning = self.meaning(name)
            if isinstance(meaning, Opaque) and meaning.undefined_at is not None:
                lanes.setdefault(meaning.undefined_at, []).append(name)
        return lanes

    def meaning(self, unknown: str) -> Read | Opaque:
        return self.meanings[unknown.removesuffix(PRIME)]


class _SiteBuilder:
    def __init__(
        self, variables: Variables, views: Mapping[str, ArgumentView], env: ShapeEnv
    ) -> None:
        self.variables, self.views, self.pointers = variables, views, list(views)
        self.program = Program()
        self.meanings: dict[str, Read | Opaque] = {}  # of the unknowns
        self.buffers: dict[str, Buf] = {}
        self._sources: dict[int, Buf] = {}
        self._unknowns: dict[tuple[Loaded, Interval], Poly] = {}
        self._loops: dict[object, Loop] = {}
        self._depths: dict[str, int] = {}  # of the counters and the unknowns
        storages: dict[object, Buf] = {}
        for name, view in views.items():
            if view.storage not in storages:
                sharing = (v for v in views.values() if v.storage is view.storage)
                ends = [v.offset + last_address(v.sizes, v.strides) + 1 for v in sharing]
                size = sym_int(solver.maximum((*ends, ZERO)), env)
                storages[view.storage] = Buf(name, [size], dtypes.INT64)
            self.buffers[name] = storages[view.storage]

    def placed(self, event: KernelEvent, with_values: bool) -> Placed | None:
        """Return None if it evidently never happens."""
        variables = self.variables
        variables.budget.step("tracing")
        outer, inner = [*variables.programs, *event.loops], list[Poly]()
        target: Buf | Var = _NO_MEMORY
        kind, index = AccessType.LOAD, ZERO
        match event:
            case PointerAccess(effect=effect, pointer=pointer, stored=stored):
                kind, target = _TYPES[effect], self.buffers[pointer]
                index = self.views[pointer].offset + event.offset
                inner = [event.phase, *variables.lanes(event.shape)]
                inner += stored.arguments if stored and with_values else ()
            case Use(hazard=hazard):
                index = hazard.value
                if hazard.kind == "int32":
                    target, index = _INT32_RANGE, index + INT32_ORIGIN
            case Violation(shown=shown, in_programs=in_programs):
                outer, inner = outer if in_programs else [], list(shown)
        names = self._in_order(outer, event.when, [index, *inner])
        index, when = resolved(variables, index, event.when, names)
        if when is FALSE:
            return None
        values: dict[str, Poly] = {}
        loops: list[Loop] = []
        ranges: list[Range] = []
        for name in names:
            meaning = variables.meanings[name]
            if isinstance(meaning, Range):
                loops.append(self._loop(meaning, len(loops) + 1, values))
                ranges.append(meaning)
                values[name] = loops[-1].value
            else:
                values[name] = self._unknown(meaning, values)
        path = all_of((*(loop.running for loop in loops), solver.substitute_in(when, values)))
        if path is FALSE:
            return None
        indices = (solver.substitute(index, values),)
        order = len(self.program.sites)
        site = Site(
            order, kind, target, None, None, tuple(loops), solver.conjuncts(path), indices, indices
        )
        self.program.sites.append(site)
        return Placed(event, site, values, tuple(ranges))

    def _in_order(self, outer: Sequence[Poly], when: Condition, inner: Sequence[Poly]) -> list[str]:
        """Each variable comes after those that it depends on, and the lanes as late as they can."""
        behind = self.variables.behind
        groups = (*(behind((loop,)) for loop in outer), behind((when, *inner)))
        return list(dict.fromkeys(name for group in groups for name in group))

    def _loop(self, span: Range, depth: int, values: Mapping[str, Poly]) -> Loop:
        start, stop, step = (
            solver.substitute(p, values) for p in (span.start, span.stop, span.step)
        )
        limits = start, stop, step
        key = depth, limits, span.is_downward
        if key not in self._loops:
            nonnegative = partial(self.variables.evident, solver.compare(span.start, ">=", 0))
            loop = counted_loop(span.name, depth, limits, nonnegative, span.is_downward)
            self.program.loops.append(self._loops.setdefault(key, loop))
            self._depths[counter_name(depth)] = depth
        return self._loops[key]

    def _unknown(self, meaning: Read | Opaque, values: Mapping[str, Poly]) -> Poly:
        """Either is a function of its indices, as an element of a constant buffer is."""
        span: Interval = meaning.span
        if isinstance(meaning, Read):
            pointer = self.pointers[meaning.target]
            buf, view = self.buffers[pointer], self.views[pointer]
            indices: tuple[Poly, ...] = (view.offset + meaning.offset,)
            if view.promised and view.promised.table.unique:
                span = EVERYTHING  # masked-off lanes may outnumber the values
        else:
            indices = meaning.indices
            if meaning.source not in self._sources:
                self._sources[meaning.source] = Buf("opaque", [], dtypes.INT64)
            buf = self._sources[meaning.source]
        element = tuple(solver.substitute(index, values) for index in indices)
        loaded = Loaded(buf, 0, element, element, 0)
        key = loaded, span
        if key not in self._unknowns:
            name = f"{LOCAL_PREFIX}unknown {len(self._unknowns):06}"
            depths = (self._depths.get(inner, 0) for part in element for inner in part.symbols)
            depth = self._depths[name] = max(depths, default=0)
            self.program.unknowns[name] = UnknownInteger(depth, span, loaded)
            self.meanings[name], self._unknowns[key] = meaning, solver.symbol(name)
        return self._unknowns[key]
