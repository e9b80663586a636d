"""The three checks of one launch, as questions whose answers would be faults."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, reduce
from itertools import product as pairs

from symshape_solver.budget import Budget
from symshape_solver.conditions import FALSE, Condition, all_of, any_of, compare, map_relations
from symshape_solver.facts import Facts
from symshape_solver.poly import ONE, Point, Poly, product, symbol

from ..analysis.conflicts import Oracle
from ..analysis.dependences import by_target
from ..analysis.sites import Site
from ..analysis.views import Addresses, is_outside
from ..frontends.triton.arguments import Launch, View
from ..frontends.triton.emission import INT32_ORIGIN, Access
from ..frontends.triton.launches import translate
from ..frontends.triton.modules import Function
from ..ir.expr import Position
from .findings import Property
from .large_sizes import LargeSizes


@dataclass(eq=False)
class Claim:
    """That one site, or two that share the first `shared` program ids, have no fault.

    It holds if, in any one of the `proofs`, no question has an answer. An answer to one of those,
    or to one of the `leads`, is a fault if `is_fault` says so.
    """

    sites: tuple[Site, ...]
    shared: int
    proofs: list[list[Condition]]
    leads: list[Condition] = field(default_factory=list)
    is_fault: Callable[[Point], bool] = lambda _: True
    guess: Callable[[Condition], Point | None] = lambda _: None  # at an answer, before any search

    @property
    def positions(self) -> tuple[Position, ...]:
        nodes = (site.node for site in self.sites if site.node is not None)
        return tuple(node.position for node in nodes if node.position)

    @property
    def questions(self) -> list[Condition]:
        """The likeliest to be settled first."""
        first, *others = self.proofs
        return [*first, *self.leads, *(question for proof in others for question in proof)]


class LaunchModel:
    """Raises `ContradictionError` if no sizes allow the launch."""

    def __init__(self, kernel: Function, launch: Launch, facts: Facts, budget: Budget) -> None:
        self.launch = launch
        facts = facts.assuming(_preconditions(launch))
        self.translation = made = translate(kernel, launch, facts, budget)
        self.oracle = Oracle(
            made.kernel,
            budget,
            distinct=[made.buffers[name] for name, view in made.views.items() if view.unique],
            ascending=[made.buffers[name] for name, view in made.views.items() if view.sorted],
        )
        sites = self.oracle.program.sites
        self.accesses: dict[Site, Access] = {
            site: made.accesses[site.node] for site in sites if site.node in made.accesses
        }
        self._addresses: dict[object, Addresses] = {}

    def claims(self, name: Property) -> list[Claim]:
        """Those that are not evident."""
        found: list[Claim] = getattr(self, name)
        return found

    def offset(self, site: Site) -> Poly:
        """From the pointer argument."""
        assert site.indices
        return site.indices[0] - self.translation.views[self.accesses[site].pointer].offset

    @cached_property
    def in_bounds(self) -> list[Claim]:
        alike: dict[object, Site] = {}
        for site, access in self.accesses.items():
            alike.setdefault((access.pointer, self.oracle.path(site), site.indices), site)
        return [claim for site in alike.values() if (claim := self._inside_view(site))]

    def _inside_view(self, site: Site) -> Claim | None:
        view = self.translation.views[self.accesses[site].pointer]
        if (view.sizes, view.strides) not in self._addresses:
            self._addresses[view.sizes, view.strides] = Addresses(
                self.oracle, view.sizes, view.strides
            )
        addresses = self._addresses[view.sizes, view.strides]
        offset, path = self.offset(site), self.oracle.path(site)

        def asked(*faults: Condition) -> list[Condition]:
            return [all_of((*path, fault)) for fault in faults]

        empty = list(addresses.may_be_empty(path))
        unproved = [~claim for claim in addresses.by_division(offset, path)]
        if not (empty or unproved):
            return None
        claim = Claim((site,), 0, [asked(*unproved, *empty)], [], partial(_misses, view, offset))
        if unproved and [axis.stride for axis in addresses.axes] != [ONE]:
            # A digit out of range may still land on another element, unless there is padding.
            left = [~claim for claim in addresses.by_remainders(offset)]
            claim.proofs.append(asked(*left, *empty))
            claim.leads = asked(
                *(all_of((fault, addresses.is_nested(slack=1))) for fault in unproved),
                compare(offset, ">", addresses.last),
                compare(offset, "<", 0),
            )
        return claim

    @cached_property
    def race_free(self) -> list[Claim]:
        found: dict[Condition, Claim] = {}
        for sites in by_target(self.accesses).values():
            for first, second in pairs(sites, sites):
                effects = {self.accesses[first].effect, self.accesses[second].effect}
                if effects in ({"load"}, {"atomic"}):
                    continue
                for shared in range(len(self.launch.grid)):
                    if conflict := self.oracle.conflict(first, second, shared, ">"):
                        claim = Claim((first, second), shared, [[conflict.question]])
                        found.setdefault(conflict.question, claim)
        return list(found.values())

    @cached_property
    def no_overflow(self) -> list[Claim]:
        claims, guess = [], cache(LargeSizes(self.oracle).answer)
        for site in self.oracle.program.sites:
            if site.node in self.translation.fits and site.indices:
                (value,), path = site.indices, self.oracle.path(site)
                ends = compare(value, "<", 2 * INT32_ORIGIN), compare(value, ">=", 0)
                open_ends = [end for end in ends if not self.oracle.evidently(path, end)]
                if questions := [all_of((*path, ~end)) for end in open_ends]:
                    claims.append(Claim((site,), 0, [questions], guess=guess))
        return claims

    def causes(self, part: Condition | Poly, shared: int) -> Iterator[str]:
        """What it depends on that is not modelled."""
        for name in self.oracle.unknowns_in(part, shared):
            loaded = self.oracle.loaded(name, shared)
            if loaded is None or loaded.buf in self.translation.causes:
                yield self.translation.causes[loaded.buf] if loaded else "a value"

    def surely(self, question: Condition, shared: int) -> Condition:
        """Where it holds whatever the unmodelled values are."""
        names = self.oracle.unknowns_in(question, shared)
        opaque = {name for name in names if any(True for _ in self.causes(symbol(name), shared))}
        if not opaque:
            return question
        return map_relations(question, lambda part: FALSE if part.symbols & opaque else part)


def _misses(view: View, offset: Poly, point: Point) -> bool:
    sizes, strides = ([p.evaluate(point) for p in polys] for polys in (view.sizes, view.strides))
    return is_outside(offset.evaluate(point), sizes, strides)


def _preconditions(launch: Launch) -> Iterator[Condition]:
    """Where these fail, there are no such tensors, or Triton refuses the grid."""
    yield launch.case
    yield from (compare(size, "<", INT32_ORIGIN) for size in launch.grid)
    for view in launch.arguments.values():
        if isinstance(view, View):
            yield from dict.fromkeys(compare(p, ">=", 0) for p in (*view.sizes, *view.strides))
            if view.low and view.high:
                needed = reduce(product, view.sizes, ONE) if view.unique else ONE
                roomy = compare(view.high - view.low + 1, ">=", needed)
                yield any_of((roomy, *(compare(size, "==", 0) for size in view.sizes)))
