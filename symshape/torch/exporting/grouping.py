"""Sorts the traced cases into the fewest groups that it can, each served by one of its programs."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from symshape_solver import Budget, Condition, Facts, all_of, any_of, compare, entails

from ...errors import SymshapeError
from ...syntax import normalise
from .graphs import same_computation
from .nodes import expression
from .obligations import Obligations


class Group(NamedTuple):
    """The leader's program is proved right in the region of each case."""

    leader: Obligations
    cases: list[Obligations]

    @property
    def region(self) -> Condition:
        return any_of(case.region for case in self.cases)


class Grouping:
    def __init__(self, first: Obligations) -> None:
        self._first, self._groups = first, [Group(first, [first])]
        self._known: dict[tuple[int, int], bool] = {}
        self._cases = [first]  # so that no `id` above is used again

    def __len__(self) -> int:
        return len(self._groups)

    def add(self, case: Obligations, domain: Facts, *, must_join: bool) -> bool:
        """If it `must_join`, a case that would need one more program is turned down."""
        self._cases.append(case)
        serves = partial(self._serves, domain)
        for group in self._groups:
            if serves(group.leader, case):
                group.cases.append(case)
                return True
        taken = [group for group in self._groups if all(serves(case, c) for c in group.cases)]
        if must_join and not taken:
            return False
        kept = [group for group in self._groups if not any(group is each for each in taken)]
        self._groups = [*kept, Group(case, [*(c for group in taken for c in group.cases), case])]
        return True

    def fewest(self, domain: Facts) -> list[Group]:
        """Share out each group whose cases the other groups can serve. The example's is first."""
        serves, groups = partial(self._serves, domain), self._groups
        for group in list(groups):
            others = [other for other in groups if other is not group]
            hosts = []
            for case in group.cases:
                hosts.append(next((o for o in others if serves(o.leader, case)), None))
                if hosts[-1] is None:
                    break
            else:
                groups = others
                for host, case in zip(filter(None, hosts), group.cases, strict=True):
                    host.cases.append(case)
        return sorted(groups, key=lambda group: all(c is not self._first for c in group.cases))

    def _serves(self, domain: Facts, candidate: Obligations, reference: Obligations) -> bool:
        key = id(candidate), id(reference)
        if key not in self._known:
            self._known[key] = _is_right_in(domain, candidate, reference)
        return self._known[key]


def _is_right_in(domain: Facts, candidate: Obligations, reference: Obligations) -> bool:
    """The candidate must refuse what the reference does, and no declared size besides."""
    ranges = {**domain.ranges, **candidate.facts.ranges, **reference.facts.ranges}
    region = Facts(ranges, reference.trace.sizes.hints).assuming(
        (*domain.conditions, reference.region)
    )
    declared = reference.trace.sizes.declared
    asked = [c for c in (*candidate.facts.conditions, *candidate.learnt) if c.symbols <= declared]
    if not entails(region.assuming(reference.facts.conditions), all_of(asked), Budget()):
        return False
    facts = region.assuming(candidate.facts.conditions)
    if not entails(facts, all_of(reference.facts.conditions), Budget()):
        return False
    ours, theirs = candidate.trace.program, reference.trace.program
    assert ours is not None and theirs is not None
    note = partial(setattr, candidate, "shapes_vary", True)
    return same_computation(ours, theirs, _equality(facts, reference), note)


def _equality(facts: Facts, reference: Obligations) -> Callable[[Any, Any], bool]:
    tree = reference.trace.sizes.translator.tree

    @cache
    def is_proved(a: Any, b: Any) -> bool:
        try:
            (left, needs), (right, _) = normalise.integer(tree(a)), normalise.integer(tree(b))
        except SymshapeError:
            return False
        claim = all_of((needs, compare(left, "==", right)))
        return claim.symbols <= facts.ranges.keys() and entails(facts, claim, Budget())

    def equal(a: Any, b: Any) -> bool:
        a, b = expression(a), expression(b)
        return bool(a == b) or is_proved(a, b)

    return equal
