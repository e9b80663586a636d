"""Pairs a kernel's accesses, with one question for all the pairs of unrolled code where it can.

The stores at `p + 0*s`, `p + 1*s` and so on up to `p + 999*s` are a *family*. Each of them is an
instance of one store at `p + k*s`, for an unknown k from 0 to 999, under the conditions that they
all have. If two such stores never meet, none of the million pairs does.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import gcd
from typing import NamedTuple

from symshape_solver import ONE, TRUE, ZERO, Condition, Poly, all_of, compare, constant, divide

from ...analysis.questions.analyser import Analyser
from ...analysis.trace.sites import Site, on_sizes_alone
from ..lowering.sites import Placed
from ..semantics.records import PointerAccess

Entry = tuple[PointerAccess, Placed]

_LEAST_MEMBERS = 5  # fewer are paired one by one about as quickly


class Family(NamedTuple):
    """Its `site` stands for all members, each at its own value of `k`. One alone has k == 0."""

    members: dict[int, list[Entry]]  # by their values of k
    site: Site
    k: Poly = ZERO

    @property
    def access(self) -> PointerAccess:
        """The others have the same effect, and are blocks if this is."""
        return self.members[0][0][0]


def families(analyser: Analyser, accesses: Sequence[Entry]) -> list[Family]:
    """The accesses are of one storage. A family stands in the place of its first member."""
    alike: dict[object, list[Entry]] = defaultdict(list)
    for access, placed in accesses:
        analyser.budget.step("pairing")
        varying = tuple(t for t in placed.index.terms if not on_sizes_alone(Poly((t,), 0)))
        key = access.effect, bool(access.shape), placed.site.loops, varying
        alike[key].append((access, placed))
    found = [family for members in alike.values() for family in _rolled_up(analyser, members)]
    return sorted(found, key=lambda family: family.site.order)


def pairs(
    analyser: Analyser, a: Family, b: Family, shared: int, order: str | None
) -> Iterator[tuple[Entry, Entry]]:
    """Pair a member of each, but for those that are proved never to be in such a conflict."""

    def is_possible(where: Condition) -> bool:
        conflict = analyser.conflict(a.site, b.site, shared, order)
        if conflict is None:
            return False
        question = all_of((conflict.question, where))
        return analyser.ask(question, shared, cheaply=True, unlikely=True).status != "unsat"

    is_rolled_up = a.k != ZERO or b.k != ZERO
    if is_rolled_up and not is_possible(TRUE):
        return
    numbers: Iterator[tuple[int, int]] = product(a.members, b.members)
    if is_rolled_up and not is_possible(compare(a.k, "!=", analyser.second(b.k, shared))):
        numbers = ((k, k) for k in a.members if k in b.members)
    for mine, theirs in numbers:
        yield from product(a.members[mine], b.members[theirs])


def _rolled_up(analyser: Analyser, entries: list[Entry]) -> Iterator[Family]:
    indices = [placed.index for _, placed in entries]
    if len(entries) < _LEAST_MEMBERS or (progression := _progression(indices)) is None:
        yield from (Family({0: [entry]}, entry[1].site) for entry in entries)
        return
    (start, step, numbers), first = progression, entries[0][1].site
    members: dict[int, list[Entry]] = {}
    for number, entry in zip(numbers, entries, strict=True):
        members.setdefault(number, []).append(entry)
    k = analyser.new_unknown((0, max(numbers)), depth=len(first.loops) + 1)
    common = set(first.path).intersection(*(placed.site.path for _, placed in entries))
    path, element = tuple(part for part in first.path if part in common), (start + step * k,)
    yield Family(members, replace(first, path=path, indices=element, element=element), k)


def _progression(indices: Sequence[Poly]) -> tuple[Poly, Poly, list[int]] | None:
    """Find `start`, `step`, and for each index the k from 0 up that makes it `start + k*step`."""
    gaps = [index - indices[0] for index in indices]
    unit = next((gap for gap in gaps if gap != ZERO), ONE)
    unit = divide(unit, constant(gcd(*(c for _, c in unit.all_terms()))))[0]
    unit = -unit if unit.all_terms()[-1][1] < 0 else unit
    multiples = [divide(gap, unit)[0].constant for gap in gaps]
    if any(unit * multiple != gap for multiple, gap in zip(multiples, gaps, strict=True)):
        return None
    least, pitch = min(multiples), gcd(*multiples) or 1
    return indices[0] + unit * least, unit * pitch, [(m - least) // pitch for m in multiples]
