"""`race_free` and `lane_race_free`: no two programs collide, and no two lanes of one program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, product, zip_longest

import symshape_solver as solver
from symshape_solver import FALSE, ONE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare

from ...analysis.trace.sites import counter_name
from ..lowering.sites import LaunchAnalyser, Placed
from ..semantics.records import PointerAccess
from .claims import Claim, not_modelled
from .families import Entry, Family, families, pairs
from .models import Model


def _by_storage(model: Model) -> Iterator[list[Family]]:
    """Group the accesses of each storage that is written."""
    groups: dict[object, list[Entry]] = defaultdict(list)
    for entry in model.accesses:
        groups[entry[1].site.target].append(entry)
    written = (group for group in groups.values() if any(a.effect != "load" for a, _ in group))
    return (families(model.analyser, group) for group in written)


def _can_race(a: Family, b: Family) -> bool:
    return {a.access.effect, b.access.effect} not in ({"load"}, {"atomic"})


def race_free(model: Model) -> Iterator[Claim]:
    analyser, seen = model.analyser, set[object]()
    for first, second, shared in _across_programs(model):
        analyser.budget.step("pairing")
        conflict = analyser.conflict(first.site, second.site, shared, ">")
        if conflict and (key := (first.site.target, conflict.question)) not in seen:
            seen.add(key)
            # z3 is far better at one program's digits than at two programs.
            counter = counter_name(shared + 1)
            apart = partial(analyser.agree_on, counter, first.site, second.site, shared)
            proofs = [[conflict.question]]
            yield Claim(model, [first, second], proofs, shared=shared, other_proof=apart)


def _across_programs(model: Model) -> Iterator[tuple[Placed, Placed, int]]:
    """Yield the pairs that may race, with each grid axis on which their programs may differ."""
    analyser = model.analyser
    for group in _by_storage(model):
        for a, b in product(group, repeat=2):
            analyser.budget.step("pairing")
            for shared in range(len(model.launch.grid)) if _can_race(a, b) else ():
                for (_, first), (_, second) in pairs(analyser, a, b, shared, ">"):
                    yield first, second, shared


def lane_race_free(model: Model) -> Iterator[Claim]:
    seen: set[object] = set()
    for a, b in _within_a_program(model):
        yield from _LanePair(model, model.analyser, a, b).claims(seen)


def _within_a_program(model: Model) -> Iterator[tuple[PointerAccess, PointerAccess]]:
    """Yield once each pair whose lanes may race, with the earlier access first."""
    analyser, shared = model.analyser, len(model.launch.grid)
    for group in _by_storage(model):
        for a, b in combinations_with_replacement(group, 2):
            analyser.budget.step("pairing")
            if not (_can_race(a, b) and (a.access.shape or b.access.shape)):
                continue
            for (mine, first), (theirs, second) in pairs(analyser, a, b, shared, None):
                analyser.budget.step("pairing")
                if first.site.order <= second.site.order:
                    yield mine, theirs
                elif a is not b:  # within one family, the pair also comes the other way round
                    yield theirs, mine


class _LanePair:
    """It states the claims about two accesses of one program. A lane is a place in a block."""

    def __init__(
        self, model: Model, analyser: LaunchAnalyser, a: PointerAccess, b: PointerAccess
    ) -> None:
        self.model, self.analyser, self.a, self.b = model, analyser, a, b
        self.first, self.second = analyser.placed[a], analyser.placed[b]
        self.shared = len(model.launch.grid)

    def _differ(self, mine: Poly, theirs: Poly, op: str = "!=") -> Condition:
        return compare(self.first[mine], op, self.analyser.second(self.second[theirs], self.shared))

    def _axes(self, access: PointerAccess) -> list[tuple[Poly, Poly]]:
        axes = zip(access.shape, self.model.variables.lanes(access.shape), strict=True)
        return [(size, lane) for size, lane in axes if size != ONE][::-1]

    def claims(self, seen: set[object], more: Condition = TRUE) -> Iterator[Claim]:
        analyser, a, b = self.analyser, self.a, self.b
        unfenced = ~self._differ(a.phase, b.phase)
        if unfenced is FALSE or more is FALSE:
            return
        conflict = analyser.conflict(self.first.site, self.second.site, self.shared, None)
        if conflict is None:
            return
        axes = list(zip_longest(self._axes(a), self._axes(b), fillvalue=(ONE, ZERO)))
        reshaped = any_of(compare(mine[0], "!=", theirs[0]) for mine, theirs in axes)
        ways: list[tuple[Condition, str | None]] = [(reshaped, None)]
        for (_, mine), (_, theirs) in axes if reshaped is not TRUE else ():
            lane = self.first[mine]
            counter: str | None = lane.lone_atom if lane == self.second[theirs] else None
            ways.append((self._differ(mine, theirs, "<" if a is b else "!="), counter))
        for differ, counter in ways:
            question = all_of((conflict.question, differ, unfenced, more))
            key = analyser, self.first.site.target, question, a.stored, b.stored
            if question is not FALSE and key not in seen:
                seen.add(key)
                yield from self._claim(question, counter, seen)

    def _claim(
        self, question: Condition, counter: str | None, seen: set[object]
    ) -> Iterator[Claim]:
        analyser, a, b = self.analyser, self.a, self.b
        # A call that is not modelled may hold a barrier.
        uncertainty = next(map(not_modelled, self.model.record.unknown_calls), None)
        sites = self.first.site, self.second.site
        same_lane = partial(analyser.agree_on, counter, *sites, self.shared) if counter else None
        is_hard = not analyser.budget.spent and not solver.is_linear((question,))
        if is_hard and same_lane and same_lane(cheaply=True):
            return
        if a.effect == b.effect == "store":
            if a.stored is None or b.stored is None:
                uncertainty = uncertainty or not_modelled(f"the value at line {b.position.line}")
            elif a.stored.function == b.stored.function and analyser is self.model.analyser:
                if analyser.ask(question, self.shared, cheaply=True).status != "unsat":
                    yield from self._with_values(seen)
                if not (a.may_wrap or b.may_wrap):
                    return
                uncertainty = f"the value that is stored at line {b.position.line} may have wrapped"
        events = self.first, self.second
        yield Claim(
            self.model,
            events,
            [[question]],
            analyser=analyser,
            shared=self.shared,
            other_proof=same_lane,
            uncertainty=uncertainty,
        )

    def _with_values(self, seen: set[object]) -> Iterator[Claim]:
        """Two stores of one function store one value, unless its arguments differ."""
        a, b, analyser = self.a, self.b, self.model.analyser_of_stores
        assert a.stored and b.stored
        if a in analyser.placed and b in analyser.placed:
            pair = _LanePair(self.model, analyser, a, b)
            arguments = zip(a.stored.arguments, b.stored.arguments, strict=True)
            yield from pair.claims(seen, any_of(pair._differ(*both) for both in arguments))
