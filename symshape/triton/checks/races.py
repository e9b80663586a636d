"""`race_free` and `lane_race_free`: no two programs collide, and no two lanes of one program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, product, zip_longest

from symshape_solver import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Condition,
    Poly,
    all_of,
    any_of,
    compare,
    is_linear,
)

from ..lowering.sites import LaunchOracle, Placed
from ..semantics.records import PointerAccess
from .claims import Claim, not_modelled
from .models import Model

Entry = tuple[PointerAccess, Placed]


def _by_storage(model: Model) -> Iterator[list[Entry]]:
    """Those of each storage that is written."""
    groups: dict[object, list[Entry]] = defaultdict(list)
    for entry in model.accesses:
        groups[entry[1].site.target].append(entry)
    return (group for group in groups.values() if any(a.effect != "load" for a, _ in group))


def _can_race(a: PointerAccess, b: PointerAccess) -> bool:
    return {a.effect, b.effect} not in ({"load"}, {"atomic"})


def race_free(model: Model) -> Iterator[Claim]:
    oracle, seen = model.oracle, set[Condition]()
    for group in _by_storage(model):
        for (a, first), (b, second) in product(group, repeat=2):
            for shared in range(len(model.launch.grid)) if _can_race(a, b) else ():
                conflict = oracle.conflict(first.site, second.site, shared, ">")
                if conflict and conflict.question not in seen:
                    seen.add(conflict.question)
                    # z3 is far better at one program's digits than at two programs.
                    apart = partial(oracle.apart, first.site, second.site, shared)
                    proofs = [[conflict.question]]
                    yield Claim(model, [first, second], proofs, shared=shared, other_proof=apart)


def lane_race_free(model: Model) -> Iterator[Claim]:
    # A call that is not modelled may hold a barrier.
    uncertainty = next(map(not_modelled, model.record.unknown_calls), None)
    seen: set[object] = set()
    for group in _by_storage(model):
        for (a, _), (b, _) in combinations_with_replacement(group, 2):
            if _can_race(a, b) and (a.shape or b.shape):
                yield from _LanePair(model, model.oracle, a, b, uncertainty).claims(seen)


class _LanePair:
    """Two accesses of one program. A lane is a place in the blocks of one shape."""

    def __init__(
        self,
        model: Model,
        oracle: LaunchOracle,
        a: PointerAccess,
        b: PointerAccess,
        uncertainty: str | None,
    ) -> None:
        self.model, self.oracle, self.a, self.b, self.uncertainty = model, oracle, a, b, uncertainty
        self.first, self.second = oracle.placed[a], oracle.placed[b]
        self.shared = len(model.launch.grid)

    def _pair(self, mine: Poly, theirs: Poly) -> tuple[Poly, Poly]:
        return self.first[mine], self.oracle.second(self.second[theirs], self.shared)

    def _differ(self, mine: Poly, theirs: Poly, op: str = "!=") -> Condition:
        first, second = self._pair(mine, theirs)
        return compare(first, op, second)

    def _axes(self, access: PointerAccess) -> list[tuple[Poly, Poly]]:
        axes = zip(access.shape, self.model.variables.lanes(access.shape), strict=True)
        return [(size, lane) for size, lane in axes if size != ONE][::-1]

    def claims(self, seen: set[object], more: Condition = TRUE) -> Iterator[Claim]:
        oracle, a, b = self.oracle, self.a, self.b
        unfenced = ~self._differ(a.phase, b.phase)
        if unfenced is FALSE or more is FALSE:
            return
        conflict = oracle.conflict(self.first.site, self.second.site, self.shared, None)
        if conflict is None:
            return
        axes = list(zip_longest(self._axes(a), self._axes(b), fillvalue=(ONE, ZERO)))
        reshaped = any_of(compare(mine[0], "!=", theirs[0]) for mine, theirs in axes)
        ways: list[tuple[Condition, str | None]] = [(reshaped, None)]
        for (_, mine), (_, theirs) in axes if reshaped is not TRUE else ():
            counter: str | None = (
                self.first[mine].lone_atom if self.first[mine] == self.second[theirs] else None
            )
            ways.append((self._differ(mine, theirs, "<" if a is b else "!="), counter))
        for differ, counter in ways:
            question = all_of((conflict.question, differ, unfenced, more))
            key = oracle, question, a.stored, b.stored
            if question is not FALSE and key not in seen:
                seen.add(key)
                yield from self._claim(question, counter, seen)

    def _claim(
        self, question: Condition, counter: str | None, seen: set[object]
    ) -> Iterator[Claim]:
        oracle, a, b, uncertainty = self.oracle, self.a, self.b, self.uncertainty

        def same_lane(*, cheaply: bool = False) -> bool:
            sites = self.first.site, self.second.site
            return counter is not None and oracle.agree_on(
                *sites, self.shared, counter, cheaply=cheaply
            )

        if not oracle.budget.spent and not is_linear((question,)) and same_lane(cheaply=True):
            return
        if a.effect == b.effect == "store":
            if a.stored is None or b.stored is None:
                uncertainty = uncertainty or not_modelled(f"the value at line {b.position.line}")
            elif a.stored.function == b.stored.function and oracle is self.model.oracle:
                if oracle.ask(question, self.shared, cheaply=True).status != "unsat":
                    yield from self._with_values(seen)
                if not (a.may_wrap or b.may_wrap):
                    return
                uncertainty = f"the value that is stored at line {b.position.line} may have wrapped"
        events = self.first, self.second
        yield Claim(
            self.model,
            events,
            [[question]],
            oracle=oracle,
            shared=self.shared,
            other_proof=same_lane,
            uncertainty=uncertainty,
        )

    def _with_values(self, seen: set[object]) -> Iterator[Claim]:
        """Two stores of one function store one value, unless its arguments differ."""
        a, b, oracle = self.a, self.b, self.model.oracle_of_stores
        assert a.stored and b.stored
        if a in oracle.placed and b in oracle.placed:
            pair = _LanePair(self.model, oracle, a, b, self.uncertainty)
            arguments = zip(a.stored.arguments, b.stored.arguments, strict=True)
            yield from pair.claims(seen, any_of(pair._differ(*both) for both in arguments))
