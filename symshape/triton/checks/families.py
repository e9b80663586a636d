"""Pairs a kernel's accesses, with one question for all the pairs of unrolled code where it can.

The stores at `p + 0*s`, `p + 1*s` and so on up to `p + 999*s` are a *family*. Each of them is an
instance of one store at `p + k*s`, for an unknown k from 0 to 999, under the conditions that they
all have. If two such stores never meet, none of the million pairs does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import gcd
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import ONE, ZERO, Condition, Poly, all_of, compare

from ...analysis.questions.analyser import Analyser
from ...analysis.trace.sites import Site, on_sizes_alone
from ..lowering.sites import Placed
from ..semantics.records import PointerAccess

Entry = tuple[PointerAccess, Placed]

_LEAST_MEMBERS = 5  # fewer are paired one by one about as quickly


class Family(NamedTuple):
    """Its `site` stands for all members, each at its own `number`. One access alone has none."""

    members: list[Entry]
    site: Site
    number: Poly | None = None

    @property
    def access(self) -> PointerAccess:
        """The others have the same effect, and are blocks if this is."""
        return self.members[0][0]


def families(analyser: Analyser, accesses: Sequence[Entry]) -> list[Family]:
    """The accesses are of one storage. A family stands in the place of its first member."""
    alike: dict[object, list[Entry]] = defaultdict(list)
    for access, placed in accesses:
        analyser.budget.step("pairing")
        varying = tuple(t for t in placed.index.terms if not on_sizes_alone(Poly((t,), 0)))
        key = access.effect, bool(access.shape), placed.site.loops, varying
        alike[key].append((access, placed))
    found = [family for members in alike.values() for family in _rolled_up(analyser, members)]
    return sorted(found, key=lambda family: family.members[0][1].site.order)


def may_meet(analyser: Analyser, a: Family, b: Family, shared: int, order: str | None) -> bool:
    """False proves that no member of one is in that conflict with any member of the other."""
    if a.number is None and b.number is None:
        return True
    return _is_possible(analyser, a, b, shared, order, solver.TRUE)


def members_may_meet(analyser: Analyser, family: Family, shared: int) -> bool:
    """False proves that no two different members touch one element within `shared` loops."""
    if family.number is None:
        return False
    in_order = compare(family.number, "<", analyser.second(family.number, shared))
    return _is_possible(analyser, family, family, shared, None, in_order)


def _is_possible(
    analyser: Analyser, a: Family, b: Family, shared: int, order: str | None, more: Condition
) -> bool:
    conflict = analyser.conflict(a.site, b.site, shared, order)
    if conflict is None:
        return False
    return analyser.ask(all_of((conflict.question, more)), shared, cheaply=True).status != "unsat"


def _rolled_up(analyser: Analyser, members: list[Entry]) -> Iterator[Family]:
    sites = [placed.site for _, placed in members]
    indices = [placed.index for _, placed in members]
    if len(members) < _LEAST_MEMBERS or (progression := _progression(indices)) is None:
        yield from (Family([member], site) for member, site in zip(members, sites, strict=True))
        return
    start, step, last = progression
    number = analyser.new_unknown((0, last), depth=len(sites[0].loops) + 1)
    common = set(sites[0].path).intersection(*(site.path for site in sites))
    path, element = tuple(filter(common.__contains__, sites[0].path)), (start + step * number,)
    yield Family(members, replace(sites[0], path=path, indices=element, element=element), number)


def _progression(indices: Sequence[Poly]) -> tuple[Poly, Poly, int] | None:
    """Find `start`, `step` and `last`, so that each index is `start + k*step` for its own k."""
    gaps = [index - indices[0] for index in indices]
    if len(set(gaps)) < len(gaps):
        return None
    unit = solver.primitive(gaps[1]) if gaps[1].terms else ONE
    multiples = [ZERO, *(solver.exact_quotient(gap, unit) for gap in gaps[1:])]
    numbers = [each.constant for each in multiples if each is not None and not each.terms]
    if len(numbers) < len(indices):
        return None
    least, pitch = min(numbers), gcd(*numbers)
    return indices[0] + unit * least, unit * pitch, (max(numbers) - least) // pitch
