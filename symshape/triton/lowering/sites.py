"""Gives each event a nest of loops, and writes its values in their counters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from symshape_solver import (
    EVERYTHING,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Budget,
    Condition,
    Facts,
    Interval,
    Poly,
    all_of,
    compare,
    conjuncts,
    floor_divide,
    maximum,
    substitute,
    substitute_in,
    symbol,
)

from ...analysis.questions.oracle import Oracle
from ...analysis.trace.sites import (
    LOCAL_PREFIX,
    AccessType,
    Loaded,
    Loop,
    Program,
    Site,
    Unknown,
    counter_name,
)
from ...ir import dtypes
from ...ir.buffer import Buf
from ...ir.expr import Var
from ...ir.stmt import Block, For
from ...layout.overlap import last_address
from ...symbolic.env import ShapeEnv
from ...symbolic.values import as_sym_int, sym_int
from ..semantics.records import KernelEvent, PointerAccess, Use, Violation
from ..semantics.variables import Opaque, Range, Read, Variables
from ..semantics.views import ArgumentView
from .paths import resolved

INT32_ORIGIN = 2**31

_TYPES = {"load": AccessType.LOAD, "store": AccessType.STORE, "atomic": AccessType.ATOMIC_ADD}
_INT32_RANGE = Buf("int32_range", [as_sym_int(2 * INT32_ORIGIN)], dtypes.BOOL)
_NO_MEMORY = Var("value")
_NO_STATEMENT = For(Var("index"), 0, 0, Block(()))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Placed:
    """An event with its site. `values` has each of the reading's variables in the site's terms."""

    event: KernelEvent
    site: Site
    values: Mapping[str, Poly]
    loops: tuple[Range, ...]

    def __getitem__(self, value: Poly) -> Poly:
        return substitute(value, self.values)

    @property
    def index(self) -> Poly:
        """An access's address in its storage, or the value that a hazard is about."""
        assert self.site.indices is not None
        is_shifted = self.site.target is _INT32_RANGE
        return self.site.indices[0] - INT32_ORIGIN if is_shifted else self.site.indices[0]


class LaunchOracle(Oracle):
    """The events of one reading, ready for questions.

    What a store writes is in reach of its site only `with_stored_values`, since that may need
    further loops.
    """

    def __init__(
        self,
        events: Iterable[KernelEvent],
        variables: Variables,
        views: Mapping[str, ArgumentView],
        facts: Facts,
        budget: Budget,
        *,
        with_stored_values: bool = False,
    ) -> None:
        lowering = _Lowering(variables, views, ShapeEnv._for_query(facts, budget))
        placed = (lowering.placed(event, with_stored_values) for event in events)
        self.placed = {each.event: each for each in placed if each is not None}
        self.meanings, self.buffers = lowering.meanings, lowering.buffers
        self.distinct = {self.buffers[name] for name, view in views.items() if view.unique}
        self.ascending = {self.buffers[name] for name, view in views.items() if view.sorted}
        self._prepare(lowering.program, facts, budget)

    def causes(self, part: Condition | Poly, shared: int) -> list[str]:
        """What it depends on that is not modelled."""
        meanings = (self.meaning(name) for name in self.unknowns_in(part, shared))
        return [meaning.cause for meaning in meanings if isinstance(meaning, Opaque)]

    def meaning(self, unknown: str) -> Read | Opaque:
        return self.meanings[unknown.removesuffix("'")]

    def agree_on(
        self, first: Site, second: Site, shared: int, counter: str, *, cheaply: bool
    ) -> bool:
        """True proves that two instances which touch one element have this counter in common."""
        digits = self.digits if cheaply else self._sure_digits
        paths = self.path(first), self.path(second)
        pairs = zip(first.element or (), second.element or (), strict=True)
        split = (d for a, b in pairs for d in digits.equal_digits(a, paths[0], b, paths[1]))
        equal = (mine for mine, theirs in split if mine == theirs)
        common = {name for name in self.facts.ranges if self.depths.get(name, 0) <= shared}
        return digits.determines(equal, paths, common, counter)


class _Lowering:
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
        storages: dict[object, Buf] = {}
        for name, view in views.items():
            if view.storage not in storages:
                sharing = (v for v in views.values() if v.storage is view.storage)
                ends = [v.offset + last_address(v.sizes, v.strides) + 1 for v in sharing]
                size = sym_int(maximum((*ends, ZERO)), env)
                storages[view.storage] = Buf(name, [size], dtypes.INT64)
            self.buffers[name] = storages[view.storage]

    def placed(self, event: KernelEvent, with_stored_values: bool) -> Placed | None:
        """None if it evidently never happens."""
        variables = self.variables
        outer, inner = [*variables.programs, *event.loops], list[Poly]()
        target: Buf | Var = _NO_MEMORY
        kind, index = AccessType.LOAD, ZERO
        match event:
            case PointerAccess(effect=effect, pointer=pointer, stored=stored):
                kind, target = _TYPES[effect], self.buffers[pointer]
                index = self.views[pointer].offset + event.offset
                inner = [event.phase, *variables.lanes(event.shape)]
                inner += stored.arguments if stored and with_stored_values else ()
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
        path = all_of((*(loop.running for loop in loops), substitute_in(when, values)))
        if path is FALSE:
            return None
        indices = (substitute(index, values),)
        order = len(self.program.sites)
        site = Site(
            order, kind, target, None, None, tuple(loops), conjuncts(path), indices, indices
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
            substitute(limit, values) for limit in (span.start, span.stop, span.step)
        )
        key = depth, start, stop, step, span.is_downward
        if key not in self._loops:
            # Where the start is a `max` or the like, the variable itself is the better counter.
            is_awkward = step == ONE and any(atom.depth for atom in start.atoms())
            is_natural = is_awkward and self.variables.evident(compare(span.start, ">=", 0))
            first = start if is_natural else ZERO
            counter = symbol(counter_name(depth))
            value = start + step * (counter - first)
            inside = compare(value, ">" if span.is_downward else "<", stop)
            running = all_of((compare(counter, ">=", first) if is_natural else TRUE, inside))
            trips = -floor_divide(start - stop, step)
            loop = Loop(_NO_STATEMENT, span.name, depth, value, first, trips, running, False)
            self.program.loops.append(self._loops.setdefault(key, loop))
        return self._loops[key]

    def _unknown(self, meaning: Read | Opaque, values: Mapping[str, Poly]) -> Poly:
        """Either is a function of its indices, as an element of a constant buffer is."""
        span: Interval = meaning.span
        if isinstance(meaning, Read):
            pointer = self.pointers[meaning.target]
            buf, view = self.buffers[pointer], self.views[pointer]
            indices: tuple[Poly, ...] = (view.offset + meaning.offset,)
            span = EVERYTHING if view.unique else span  # masked-off lanes may outnumber the values
        else:
            indices = meaning.indices
            if meaning.source not in self._sources:
                self._sources[meaning.source] = Buf("opaque", [], dtypes.INT64)
            buf = self._sources[meaning.source]
        element = tuple(substitute(index, values) for index in indices)
        loaded = Loaded(buf, 0, element, element, 0)
        key = loaded, span
        if key not in self._unknowns:
            name = f"{LOCAL_PREFIX}unknown {len(self._unknowns):06}"
            depth = max(
                (self._depth(inner) for part in element for inner in part.symbols), default=0
            )
            self.program.unknowns[name] = Unknown(depth, span, loaded)
            self.meanings[name], self._unknowns[key] = meaning, symbol(name)
        return self._unknowns[key]

    def _depth(self, name: str) -> int:
        if name in self.program.unknowns:
            return self.program.unknowns[name].depth
        return max(
            (loop.depth for loop in self.program.loops if counter_name(loop.depth) == name),
            default=0,
        )
