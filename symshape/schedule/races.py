"""The checker's analyser, narrowed to blocks and threads, with a short cut for merged loops.

If two instances agree on `v//m` and on `v - m*(v//m)`, they agree on any weighted sum of those, and
so on `v`. A question without its quotients is weaker, so only its impossibility counts.
"""

from dataclasses import replace

from symshape_solver import ONE, Condition, Poly, relations

from ..analysis.dependence.flow import quotients_in, unnested
from ..analysis.questions.analyser import Conflict, KernelAnalyser
from ..analysis.trace.sites import Site, on_sizes_alone

_Pair = tuple[Poly, Poly]


class RaceAnalyser(KernelAnalyser):
    def conflict(
        self, first: Site, second: Site, shared: int, order: str | None
    ) -> Conflict | None:
        """Find only what a loop over blocks or threads carries, with no barrier between the two."""
        if order != ">" or not first.loops[shared].axis:
            return None
        apart = first.phase - self.second(second.phase, shared)
        if first.loops[shared].in_step and apart.constant and not apart.terms:
            return None
        mine, theirs = (unnested(self, site.element or ()) for site in (first, second))
        indices = list(zip(mine, theirs, strict=True))
        if (pairs := _without_quotients(indices)) != indices:
            a, b = (
                self._weakened(site, tuple([pair[side] for pair in pairs]))
                for side, site in enumerate((first, second))
            )
            weaker = super().conflict(a, b, shared, order)
            if not weaker or self.ask(weaker.question, shared, cheaply=True).status == "unsat":
                return None
        return super().conflict(first, second, shared, order)

    def _weakened(self, site: Site, element: tuple[Poly, ...]) -> Site:
        return replace(site, element=element, path=tuple(filter(_is_undivided, self.path(site))))


def _without_quotients(pairs: list[_Pair]) -> list[_Pair]:
    """Use Gaussian elimination. Each pair that it gives is equal wherever all of these are."""
    for at, (mine, theirs) in enumerate(pairs):
        others = pairs[:at] + pairs[at + 1 :]
        for quotient in quotients_in(mine):
            weights = [index.split(quotient)[0] for index, _ in others]
            if mine.split(quotient)[0] == ONE and all(map(on_sizes_alone, weights)):
                steps = zip(others, weights, strict=True)
                return _without_quotients([(a - mine * w, b - theirs * w) for (a, b), w in steps])
    return pairs


def _is_undivided(condition: Condition) -> bool:
    return not any(quotients_in(relation.poly) for relation in relations(condition))
