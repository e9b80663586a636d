"""Finds whole tensors that keep the promises.

A question states the promises of a few elements only. So its answer is a fault only if those are
part of whole tables, and a proof means something only if there are such tables at all.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise, product
from math import prod

import symshape_solver as solver
from symshape_solver import (
    TRUE,
    Condition,
    Effort,
    Facts,
    Point,
    Poly,
    all_of,
    any_of,
    compare,
    constant,
    implies,
)

from ..lowering.promises import Cell, Cells, between, equal, in_range, positions
from ..lowering.sites import LaunchAnalyser
from ..semantics.promises import Placement, Table

_MAX_ELEMENTS = 1100
_MAX_FACTS = 5000
_MAX_SHAPES = 5
_EFFORT = Effort.SEARCH | Effort.Z3

Load = tuple[Placement, Poly, Poly]  # with an address and a value


class WholeTables:
    def __init__(self, analyser: LaunchAnalyser) -> None:
        self.analyser, self.promises = analyser, analyser.promises
        tables, placements = self.promises.tables, self.promises.placements
        self._size = solver.total(size for table in tables for size in table.sizes)
        layouts = (part for _, each in placements for part in (*each.strides, each.offset))
        parts = (*(size for table in tables for size in table.sizes), *layouts)
        self._geometry = [part for part in dict.fromkeys(parts) if part.terms]
        self._solved: dict[Condition, bool] = {}

    def exist(self) -> bool:
        """True shows tables that keep the promises, with two elements a side if they can have."""
        wanted: Condition = TRUE
        for size in dict.fromkeys(s for table in self.promises.tables for s in table.sizes):
            for least in (2, 1):
                longer = all_of((wanted, compare(size, ">=", least)))
                if self.analyser.ask(longer).status != "unsat":
                    wanted = longer
                    break
        return self.answer(wanted, 0) is not None

    def answer(self, question: Condition, shared: int) -> Point | None:
        """Answer it with values from whole tables, trying the least of their shapes."""
        untried, loads = question, self._loads(question, shared)
        for _ in range(_MAX_SHAPES):
            if (point := self._with_least_tables(untried, shared)) is None:
                return None
            if self.extend(question, shared, point):
                return point
            shaped = all_of(compare(part, "==", part.evaluate(point)) for part in self._geometry)
            cells = Cells(stem="whole")
            if (whole := self._whole(cells, self.promises.tables, point, loads)) is None:
                return None
            facts, posed = self.analyser.posed(question, shared)
            found = self._solution(cells.declared(facts), all_of((shaped, posed, whole)))
            if found is not None and self.extend(question, shared, found := self._filled(found)):
                return found
            untried = all_of((untried, ~shaped))
        return None

    def extend(self, question: Condition, shared: int, point: Point) -> bool:
        """True shows that what the question loads at this point is part of whole tables."""
        if not self.promises.tables:
            return True
        loads = [
            (placement, constant(address.evaluate(point)), constant(value.evaluate(point)))
            for placement, address, value in self._loads(question, shared)
        ]
        hard = [table for table in self.promises.tables if not self._is_easy(table, point)]
        easy = (table for table in self.promises.tables if table not in hard)
        if not all(_extends_easily(table, loads, point) for table in easy):
            return False
        cells = Cells(stem="whole")
        if (whole := self._whole(cells, hard, point, loads)) is None:
            return False
        whole = solver.substitute_in(whole, self._sizes(point))
        if whole not in self._solved:
            self._solved[whole] = self._solution(cells.declared(Facts({})), whole) is not None
        return self._solved[whole]

    def _sizes(self, point: Point) -> dict[str, Poly]:
        return {name: constant(point[name]) for name in self.analyser.symbols}

    def _filled(self, point: Point) -> Point:
        return Point(dict.fromkeys(self.analyser.facts.ranges, 0) | point)

    def _solution(self, facts: Facts, goal: Condition) -> Point | None:
        budget = self.analyser.budget.part(1 / 3)
        return solver.satisfy(facts, goal, budget, _EFFORT, small=False).point

    def _loads(self, question: Condition, shared: int) -> list[Load]:
        return list(
            self.analyser.promised_loads(self.analyser.unknowns_in(shared, question), shared)
        )

    def _with_least_tables(self, question: Condition, shared: int) -> Point | None:
        def at_most(limit: int) -> Point | None:
            small = all_of((question, compare(self._size, "<=", limit)))
            return self.analyser.ask(small, shared).point

        first = self.analyser.ask(question, shared).point
        return None if first is None else solver.minimise(first, self._size.evaluate, at_most)

    def _is_easy(self, table: Table, point: Point) -> bool:
        """Its promises are of one kind, and none of its elements is tied to any other."""
        placements = self.promises.placements
        sharing = Counter(storage for storage, _ in placements)
        own = [(storage, each) for storage, each in placements if each.table is table]
        if any(sharing[storage] > 1 or not _is_nested(each, point) for storage, each in own):
            return False
        if any(e.table is table for relation in self.promises.relations for e in relation.elements):
            return False
        if table.unique or table.sorted:
            is_both = table.unique and table.sorted and len(table.sizes) > 1
            return not (is_both or table.has_column_ranges or table.unique_rows)
        return True

    def _whole(
        self, cells: Cells, tables: Sequence[Table], point: Point, loads: Sequence[Load]
    ) -> Condition | None:
        """State all of the promises, at the shapes of this point. None if they are too many."""
        shapes = {table: [size.evaluate(point) for size in table.sizes] for table in tables}
        if sum(map(prod, shapes.values())) > _MAX_ELEMENTS:
            return None
        facts = []
        for fact in islice(self._each_fact(cells, shapes, point, loads), _MAX_FACTS + 1):
            if self.analyser.budget.spent:
                return None
            facts.append(fact)
        return None if len(facts) > _MAX_FACTS else all_of(facts)

    def _each_fact(
        self, cells: Cells, shapes: dict[Table, list[int]], point: Point, loads: Sequence[Load]
    ) -> Iterator[Condition]:
        grids: dict[Table, list[Cell]] = {}
        for table, shape in shapes.items():
            places = product(*(map(constant, range(size)) for size in shape))
            own = grids[table] = [cells.at(table, indices) for indices in places]
            yield from map(in_range, own)
            is_chain = len(shape) == 1 and table.sorted
            if table.unique or table.sorted:
                pairs = combinations(own, 2) if table.unique and not is_chain else pairwise(own)
                yield from (between(a, b, table.sorted) for a, b in pairs)
            if table.unique_rows:
                rows = dict.fromkeys(cell.indices[:-1] for cell in own)
                yield from (cells.rows_differ(table, a, b) for a, b in combinations(rows, 2))
                yield TRUE if shape[-1] or prod(shape[:-1]) < 2 else solver.FALSE
        listed = len(cells.cells)
        for relation in (relation for table in shapes for relation in table.relations):
            places_of = (next(positions(relation, name)) for name in relation.variables)
            spans = [range(-gap, shapes[table][axis] - gap) for table, axis, gap in places_of]
            for chosen in product(*spans):
                yield cells.instance(relation, [constant(value) for value in chosen])
        for cell in cells.cells[listed:]:  # their indices are not constants
            yield implies(
                cell.exists,
                any_of(
                    all_of(
                        (equal(cell.indices, each.indices), compare(cell.value, "==", each.value))
                    )
                    for each in grids[cell.table]
                ),
            )
        memory: dict[tuple[object, int], Poly] = {}
        for storage, placement in self.promises.placements:
            for cell in grids.get(placement.table, ()):
                steps = (i * s for i, s in zip(cell.indices, placement.strides, strict=True))
                address = (placement.offset + solver.total(steps)).evaluate(point)
                yield compare(cell.value, "==", memory.setdefault((storage, address), cell.value))
                yield all_of(
                    implies(compare(at, "==", address), compare(value, "==", cell.value))
                    for source, at, value in loads
                    if source == placement
                )


def _fixed(placement: Placement, point: Point) -> list[tuple[int, int, int]]:
    """List the stride, size and number of each axis that has a choice, the innermost first."""
    axes = enumerate(zip(placement.strides, placement.table.sizes, strict=True))
    numbers = ((stride.evaluate(point), size.evaluate(point), at) for at, (stride, size) in axes)
    return sorted(axis for axis in numbers if axis[1] > 1)


def _is_nested(placement: Placement, point: Point) -> bool:
    reach = 0
    for stride, size, _ in _fixed(placement, point):
        if stride <= reach:
            return False
        reach += stride * (size - 1)
    return True


def _extends_easily(table: Table, loads: Sequence[Load], point: Point) -> bool:
    """Such a table can be filled in if there is room, and the loads keep its promises."""
    shape = [size.evaluate(point) for size in table.sizes]
    if 0 in shape:
        return True
    cells = []
    for placement, address, value in (load for load in loads if load[0].table is table):
        rest, indices = (address - placement.offset).evaluate(point), [0] * len(shape)
        for stride, _, axis in reversed(_fixed(placement, point)):
            indices[axis], rest = divmod(rest, stride)
        if rest == 0 and all(0 <= i < size for i, size in zip(indices, shape, strict=True)):
            cells.append(Cell(table, tuple(map(constant, indices)), TRUE, value))
    pairs = (between(a, b, table.sorted) for a, b in combinations(cells, 2))
    if not all(fact.evaluate(point) for fact in (*map(in_range, cells), *pairs)):
        return False
    columns = range(shape[-1]) if table.has_column_ranges or table.unique_rows else (None,)
    ends = [[end.evaluate(point) for end in table.ends(column)] for column in columns]
    if any(high - low + 1 < (prod(shape) if table.unique else 1) for low, high in ends):
        return False
    if table.unique and table.sorted:
        ((low, high),) = ends
        starts = (cell.value.constant - cell.indices[0].constant for cell in cells)
        return all(low <= start <= high - shape[0] + 1 for start in starts)
    return not table.unique_rows or _rows_can_differ(cells, ends, prod(shape[:-1]))


def _rows_can_differ(cells: Sequence[Cell], ends: Sequence[Sequence[int]], count: int) -> bool:
    rows: dict[tuple[Poly, ...], dict[int, int]] = {}
    for cell in cells:
        rows.setdefault(cell.indices[:-1], {})[cell.indices[-1].constant] = cell.value.constant
    taken: set[tuple[int, ...]] = set()
    for row in sorted(rows.values(), key=len, reverse=True):
        choices = (
            [row[at]] if at in row else range(low, min(high, low + len(rows)) + 1)
            for at, (low, high) in enumerate(ends)
        )
        if (free := next((r for r in product(*choices) if r not in taken), None)) is None:
            return False
        taken.add(free)
    return prod(high - low + 1 for low, high in ends) >= count
