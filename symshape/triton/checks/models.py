"""A model is one compiled kernel: one configuration, in one case. Each is made on first use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import symshape_solver as solver
from symshape_solver import Budget, Condition, Facts, Point, Poly, all_of, any_of, compare

from ...errors import SymshapeError
from ..launch.binding import read, views_of
from ..launch.launches import JitKernel, Launch
from ..launch.powers import each_value, generalised, value_at
from ..lowering.promises import Promises
from ..lowering.sites import LaunchAnalyser, Placed
from ..semantics.cases import Case, SplitCase, in_each_case
from ..semantics.promises import related
from ..semantics.records import PointerAccess, Record, Violation
from ..semantics.variables import Variables
from .remembered import Remembered
from .whole_tables import WholeTables

GRID_LIMITS = (2**31 - 1, 65_535, 65_535)


class Model:
    def __init__(
        self, kernel: JitKernel, launch: Launch, case: Case, record: Record, variables: Variables
    ) -> None:
        self.kernel, self.launch, self.case = kernel, launch, case
        self.record, self.variables, self.views = record, variables, views_of(kernel, launch)
        self._whole_tables: dict[LaunchAnalyser, WholeTables] = {}

    @cached_property
    def analyser(self) -> LaunchAnalyser:
        events = (*self.record.accesses, *self.record.uses, *self.record.violations)
        return LaunchAnalyser(events, self.variables, self.views, self.case.facts)

    @cached_property
    def analyser_of_stores(self) -> LaunchAnalyser:
        """This one can also answer questions about the values that are stored."""
        stores = (access for access in self.record.accesses if access.effect == "store")
        return LaunchAnalyser(stores, self.variables, self.views, self.case.facts, with_values=True)

    @cached_property
    def undisturbed(self) -> Model | None:
        """Here, each load before the program's own writes finds what the launch began with."""
        if self.record.early_loads:
            with suppress(SplitCase):
                parts = self.kernel, self.launch, self.case
                return Model(*parts, *read(*parts, self.variables.budget, undisturbed=True))
        return None

    def whole_tables(self, analyser: LaunchAnalyser) -> WholeTables:
        if analyser not in self._whole_tables:
            self._whole_tables[analyser] = WholeTables(analyser)
        return self._whole_tables[analyser]

    @cached_property
    def accesses(self) -> list[tuple[PointerAccess, Placed]]:
        placed = self.analyser.placed
        return [(access, placed[access]) for access in self.record.accesses if access in placed]

    def offset(self, placed: Placed) -> Poly:
        """Return the access's offset from its pointer argument."""
        assert isinstance(placed.event, PointerAccess)
        return placed.index - self.views[placed.event.pointer].offset


class Models:
    """It has one launch's models. Proofs of the `general` ones, if any, cover the `cases`."""

    def __init__(self, kernel: JitKernel, launch: Launch, facts: Facts, budget: Budget) -> None:
        self.kernel, self.launch, self.budget = kernel, launch, budget
        self.facts = facts.assuming(tensors_exist(launch))
        self.cases = Remembered(self._each_case())

    @cached_property
    def is_possible(self) -> bool:
        return self._admits(self.facts.assuming((self.launch.case,)))

    @cached_property
    def tables_exist(self) -> bool:
        """True shows that some tensors keep the promises, so that a proof is not vacuous."""
        views, facts = self.launch.views, self.facts.assuming((self.launch.case,))
        if not Promises(views).tables:  # then `tensors_exist` says it all
            return True
        analyser = LaunchAnalyser((), Variables(facts, (), self.budget), views, facts)
        return WholeTables(analyser).exist()

    def _admits(self, facts: Facts) -> bool:
        self.budget.step("launching")
        return solver.admissible_point(facts, self.budget).status != "unsat"

    @cached_property
    def general(self) -> list[Model]:
        if wider := generalised(self.kernel, self.launch, self.facts):
            with suppress(SymshapeError):  # if it is the kernel's fault, a case will say so
                return list(self._read(*wider))
        return []

    def around(self, sizes: Point) -> Iterator[Model]:
        """Yield the models with the block sizes that these sizes choose."""
        return self._read(value_at(self.kernel, self.launch, self.facts, sizes), self.facts)

    def _each_case(self) -> Iterator[Model]:
        for launch in each_value(self.kernel, self.launch, self.facts, self.budget):
            yield from self._read(launch, self.facts)

    def _read(
        self, launch: Launch, facts: Facts, powers: frozenset[str] = frozenset()
    ) -> Iterator[Model]:
        """A program id is an int32, so a larger grid runs nothing. `grid` is the model for that."""
        runs = (compare(size, "<=", GRID_LIMITS[0]) for size in launch.grid)
        whole = Case(facts.assuming((launch.case, *runs)), self.kernel.versions, powers=powers)

        def model(case: Case) -> Model | None:
            if not self._admits(case.facts):
                return None
            return Model(self.kernel, launch, case, *read(self.kernel, launch, case, self.budget))

        return filter(None, in_each_case(whole, model))

    @cached_property
    def grid(self) -> Model:
        """This model has only the claims about the grid's sizes."""
        launch, function = self.launch, self.kernel.function
        position = function.module.source.position(function.node)
        case = Case(self.facts.assuming((launch.case,)), self.kernel.versions)
        variables, record = Variables(case.facts, (), self.budget), Record()
        for axis, (size, limit) in enumerate(zip(launch.grid, GRID_LIMITS, strict=False)):
            others = [compare(other, "!=", 0) for at, other in enumerate(launch.grid) if at != axis]
            negatives = [compare(o, "<", 0) for at, o in enumerate(launch.grid) if at != axis]
            # An empty grid launches nothing, and one with a single negative size counts as empty.
            for fault, needs in (
                (compare(size, ">", limit), all_of(others)),
                (compare(size, "<", 0), all_of((*others, any_of(negatives)))),
            ):
                if not variables.evident(~fault):
                    complaint = f"axis {axis} of the grid is {{}}, but CUDA takes 0 to {limit}"
                    when = all_of((fault, needs))
                    record.violations.append(
                        Violation(position, (), when, complaint, (size,), False)
                    )
        return Model(self.kernel, launch, case, record, variables)


def tensors_exist(launch: Launch) -> Iterator[Condition]:
    """Where these fail, there are no such tensors."""
    for view in launch.views.values():
        yield from dict.fromkeys(compare(p, ">=", 0) for p in (*view.sizes, *view.strides))
    promised = (view.promised.table for view in launch.views.values() if view.promised)
    for table in related(promised):
        yield from (compare(size, ">=", 0) for size in table.sizes)
        yield table.has_room()
