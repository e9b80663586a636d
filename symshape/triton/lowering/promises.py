"""States the promises of the elements that a question loads.

A promise is about all elements, so each is stated of those that are loaded, and of those that a
relation ties to them. Each fact has the premise that its elements exist, so it is true wherever a
masked-off lane may point. To leave a fact out loses proofs, and nothing else.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import (
    EVERYTHING,
    FALSE,
    INTERNAL,
    ZERO,
    Budget,
    Condition,
    Effort,
    Facts,
    Poly,
    all_of,
    any_of,
    compare,
    constant,
    implies,
)

from ...layout.predicates import packed_order
from ..semantics.promises import ElementRelation, Placement, Table, related
from ..semantics.views import ArgumentView

_MAX_INSTANCES = 32  # of one relation in one question
_MAX_CELLS = 96  # each pair of them is a fact

Index = tuple[Poly, ...]


class Cell(NamedTuple):
    """Where it `exists`, `value` is `table[indices]`."""

    table: Table
    indices: Index
    exists: Condition
    value: Poly


class Promises:
    """`tables` has those of a launch that need more than the analysis's own facts about loads."""

    def __init__(self, views: Mapping[str, ArgumentView]) -> None:
        self.views = views
        placed = dict.fromkeys((v.storage, v.promised) for v in views.values() if v.promised)
        arguments = Counter(view.storage for view in views.values())
        # The analysis speaks of whole storages, so it is told only of a table that is alone in one.
        self.alone = {
            name: view.promised.table
            for name, view in views.items()
            if view.promised and view.is_whole and arguments[view.storage] == 1
        }
        uses = Counter(placement.table for _, placement in placed)
        simple = {table for table in self.alone.values() if table.is_plain and uses[table] == 1}
        # Only a search for whole tables rules out the strides at which unique elements coincide.
        simple -= {each.table for _, each in placed if each.table.unique and _may_overlap(each)}
        self.tables = related(table for table in uses if table not in simple)
        self.placements = [each for each in placed if each[1].table in self.tables]
        self.relations = [relation for table in self.tables for relation in table.relations]

    def under(self, pointer: str) -> Iterator[Placement]:
        """Yield the placements of the tables that a load through this argument may read."""
        view = self.views[pointer]
        for storage, placement in self.placements:
            sharers = (other for other in self.views.values() if other.storage is storage)
            if storage is view.storage and all(other.dtype == view.dtype for other in sharers):
                yield placement

    def ascending(self, facts: Facts, budget: Budget) -> set[Table]:
        """Find those whose rows never fall, which a relation between neighbours may imply."""
        found = {table for table in self.tables if table.sorted}
        named = (element.table for relation in self.relations for element in relation.elements)
        for table in dict.fromkeys(named):
            if table in found or not table.sizes or budget.spent:
                continue
            cells = Cells(found)
            *row, at = (cells.new_symbol() for _ in table.sizes)
            a, b = cells.at(table, (*row, at)), cells.at(table, (*row, at + 1))
            falls = a.exists, b.exists, compare(a.value, ">", b.value)
            question = all_of((*falls, *cells.facts(self.relations)))
            effort, share = Effort.SEARCH | Effort.Z3, budget.part(1 / 10)
            outcome = solver.satisfy(cells.declared(facts), question, share, effort, small=False)
            if outcome.status == "unsat":
                found.add(table)
        return found


def _may_overlap(placement: Placement) -> bool:
    sizes, strides = placement.table.sizes, placement.strides
    if len(sizes) == 1 and not strides[0].terms:
        return strides[0] == ZERO
    return packed_order(sizes, strides) is None


class Cells:
    """It has the elements that one question speaks of. Those that are not loaded get symbols."""

    def __init__(self, ascending: Collection[Table] = (), stem: str = "element") -> None:
        self.cells: list[Cell] = []
        self._ascending, self._stem = ascending, stem
        self._known: dict[tuple[Table, Index], Cell] = {}
        self._names: list[str] = []

    def new_symbol(self) -> Poly:
        self._names.append(f"{INTERNAL}{self._stem} {len(self._names):06}")
        return solver.symbol(self._names[-1])

    def declared(self, facts: Facts) -> Facts:
        return facts.declaring(dict.fromkeys(self._names, EVERYTHING)) if self._names else facts

    def add(self, cell: Cell) -> None:
        if cell.exists is not FALSE:
            self.cells.append(cell)
        if cell.exists == cell.table.has(cell.indices):
            self._known.setdefault((cell.table, cell.indices), cell)

    def at(self, table: Table, indices: Index) -> Cell:
        if (table, indices) not in self._known:
            exists = table.has(indices)
            self.add(Cell(table, indices, exists, ZERO if exists is FALSE else self.new_symbol()))
        return self._known[table, indices]

    def facts(self, relations: Iterable[ElementRelation]) -> list[Condition]:
        loaded, facts = list(self.cells), list[Condition]()
        for relation in relations if loaded else ():
            choices = (_matches(relation, name, loaded) for name in relation.variables)
            for chosen in islice(product(*choices), _MAX_INSTANCES):
                if len(self.cells) < _MAX_CELLS:
                    facts.append(self.instance(relation, chosen))
        rows = dict.fromkeys((c.table, c.indices[:-1]) for c in loaded if c.table.unique_rows)
        for (table, a), (other, b) in combinations(rows, 2):
            if table is other and len(self.cells) < 2 * _MAX_CELLS:
                facts.append(self.rows_differ(table, a, b))
        facts += map(in_range, self.cells)
        for first, second in combinations(self.cells, 2):
            if first.table is second.table:
                facts.append(between(first, second, first.table in self._ascending))
        return facts

    def instance(self, relation: ElementRelation, chosen: Sequence[Poly]) -> Condition:
        values, exist = dict(zip(relation.variables, chosen, strict=True)), []
        for name, table, indices in relation.elements:
            cell = self.at(table, tuple(solver.substitute(index, values) for index in indices))
            values[name] = cell.value
            exist.append(cell.exists)
        return implies(all_of(exist), solver.substitute_in(relation.holds, values))

    def rows_differ(self, table: Table, a: Index, b: Index) -> Condition:
        columns = map(constant, range(table.columns or 0))
        pairs = [(self.at(table, (*a, at)), self.at(table, (*b, at))) for at in columns]
        exist = all_of(cell.exists for pair in pairs[:1] for cell in pair)
        differ = (compare(x.value, "!=", y.value) for x, y in pairs)
        return implies(exist, any_of((equal(a, b), *differ))) if pairs else solver.TRUE


def _matches(relation: ElementRelation, name: str, cells: Sequence[Cell]) -> list[Poly]:
    """List the values of a variable that make one of the relation's elements one of the cells."""
    return list(
        dict.fromkeys(
            cell.indices[axis] - gap
            for table, axis, gap in positions(relation, name)
            for cell in cells
            if cell.table is table
        )
    )


def positions(relation: ElementRelation, name: str) -> Iterator[tuple[Table, int, int]]:
    """Yield each table and axis that is indexed by the variable plus a constant, with that."""
    for _, table, indices in relation.elements:
        for axis, index in enumerate(indices):
            if not (gap := index - solver.symbol(name)).terms:
                yield table, axis, gap.constant


def equal(a: Index, b: Index) -> Condition:
    return all_of(compare(i, "==", j) for i, j in zip(a, b, strict=True))


def in_range(cell: Cell) -> Condition:
    table, indices, exists, value = cell
    facts = []
    for column in range(table.columns or 0) if table.has_column_ranges else (None,):
        low, high = table.stated_ends(column)
        if table.sorted and table.unique and column is None:  # its neighbours need values too
            low = None if low is None else low + indices[-1]
            high = None if high is None else high - (table.sizes[-1] - 1 - indices[-1])
        ends = ((">=", low), ("<=", high))
        inside = all_of(compare(value, op, end) for op, end in ends if end is not None)
        is_here = solver.TRUE if column is None else compare(indices[-1], "==", column)
        facts.append(implies(is_here, inside))
    typed = solver.within(value, table.dtype.span) if table.dtype else ()
    return implies(exists, all_of((*facts, *typed)))


def between(a: Cell, b: Cell, is_ascending: bool) -> Condition:
    """Say what the promises do of two elements of one table."""
    table, same = a.table, equal(a.indices, b.indices)
    agree = compare(a.value, "==", b.value)
    facts = [implies(same, agree)]
    if table.unique:
        facts.append(implies(agree, same))
    if is_ascending:
        in_one_row, steps = equal(a.indices[:-1], b.indices[:-1]), b.indices[-1] - a.indices[-1]
        rise = b.value - a.value - (steps if table.unique else ZERO)
        for op in (">=", "<="):
            facts.append(implies(all_of((in_one_row, compare(steps, op, 0))), compare(rise, op, 0)))
    return implies(all_of((a.exists, b.exists)), all_of(facts))
