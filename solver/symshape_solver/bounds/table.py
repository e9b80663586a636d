"""The table of what is known of the atoms, and the intervals that follow from it.

For `n >= 8`, `i < n` and `k == 2*n`, it has the span `8..` for n, the inequality `n - i - 1` under
both i and n, and the value `2*n` for k. `learning.py` fills it, and it never changes after that.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf, prod

from ..errors import LimitError
from ..terms.atoms import Choice, Maximum, Quotient
from ..terms.bit_atoms import BitAnd, Exponential, NextPower
from ..terms.conditions import Condition
from ..terms.envelopes import envelope, proportion
from ..terms.poly import MAX_MEMO, Atom, Monomial, Point, Poly, Symbol, Terms
from . import intervals
from .intervals import EVERYTHING, End, Interval

_MAX_SHIFTED_DEGREE = 10  # a monomial of this degree shifts into 2**degree others
_MAX_VARIED = 8
_FAR = 2**10 * 3**2 * 5 * 7  # a step that keeps a size a multiple of most windows and tiles


@dataclass(slots=True, eq=False)
class Bounds:
    ranges: Mapping[str, Interval]
    # Points that satisfy the facts. They prove nothing, but what fails there is not worth trying.
    samples: tuple[Point, ...] = ()
    # The last point that was a sample. New samples are made from it.
    seed: Point | None = None
    # The facts as they were given, the latest first.
    facts: tuple[Condition, ...] = ()
    # The interval of a sum of terms, with gcd 1 and the last one positive.
    spans: dict[Terms, Interval] = field(default_factory=dict)
    # Atoms that equal a polynomial, which has none of these atoms as a factor.
    values: dict[Atom, Poly] = field(default_factory=dict)
    # Polynomials that are at least 0, under each of their atoms.
    inequalities: dict[Atom, tuple[Poly, ...]] = field(default_factory=dict)
    # The facts as rewritten, in order, and under each of their symbols.
    known: dict[Condition, None] = field(default_factory=dict)
    mentions: dict[str, tuple[Condition, ...]] = field(default_factory=dict)
    contradictory: bool = False

    interval_memo: dict[Monomial, Interval] = field(default_factory=dict)
    rewrite_memo: dict[Atom, Poly | None] = field(default_factory=dict)
    sign_memo: dict[tuple[Atom, int], list[tuple[Poly, Poly]]] = field(default_factory=dict)

    def copy(self) -> Bounds:
        """Return a copy, in which more can be learned."""
        return Bounds(
            self.ranges,
            self.samples,
            self.seed,
            self.facts,
            self.spans.copy(),
            self.values.copy(),
            self.inequalities.copy(),
            self.known.copy(),
            self.mentions.copy(),
            self.contradictory,
        )

    def forget(self) -> None:
        self.interval_memo, self.rewrite_memo, self.sign_memo = {}, {}, {}

    def trim(self) -> None:
        """Keep long-lived bounds from growing with every atom that they are asked about."""
        if len(self.interval_memo) > MAX_MEMO:
            self.forget()
            for sample in self.samples:
                sample.trim(len(self.ranges))

    def fails_at_a_sample(self, poly: Poly) -> bool:
        """Tell whether the polynomial is negative at some point that satisfies the facts."""
        for sample in self.samples:
            try:
                if poly.evaluate(sample) < 0:
                    return True
            except LimitError:  # a power of two is too large there
                continue
        return False

    def fails_at_an_extreme(self, poly: Poly) -> bool:
        """Tell whether it is negative once one symbol of a sample is as low or high as it can be.

        This costs about as much as one step of a search for a proof, and it often saves all others.
        """
        names = sorted(poly.symbols)[:_MAX_VARIED]
        for start in [sample.of_symbols() for sample in self.samples[-2:]]:
            for name in names:
                low, high = self.monomial_interval((Symbol(name),))
                for value in (min(high, start[name] + _FAR), max(low, start[name] - _FAR)):
                    point = Point(start)
                    point[name] = int(value)
                    try:
                        if poly.evaluate(point) < 0 and self.admits(point):
                            return True
                    except LimitError:
                        continue
        return False

    def admits(self, point: Point) -> bool:
        """The point must be within the ranges."""
        try:
            return all(fact.evaluate(point) for fact in self.facts)
        except LimitError:
            return False

    def interval(self, poly: Poly) -> Interval:
        """Plain interval arithmetic, narrowed by any fact on the very same terms."""
        memo = self.interval_memo
        low: End = poly.constant
        high: End = poly.constant
        for monomial, c in poly.terms:
            bottom, top = memo.get(monomial) or self.monomial_interval(monomial)
            if c > 0:
                low += c * bottom
                high += c * top
            else:
                low += c * top
                high += c * bottom
        if self.spans and len(poly.terms) > 1:
            terms, factor = span_key(poly)
            if terms in self.spans:
                bottom, top = intervals.scaled(self.spans[terms], factor)
                return max(low, bottom + poly.constant), min(high, top + poly.constant)
        return low, high

    def monomial_interval(self, monomial: Monomial) -> Interval:
        found = self.interval_memo.get(monomial)
        if found is None:
            if len(monomial) == 1:
                found = self._atom_interval(monomial[0])
            else:
                found = self._product_interval(monomial)
            if self.spans and (span := self.spans.get(((monomial, 1),))):
                found = intervals.intersection(found, span)
            self.interval_memo[monomial] = found
        return found

    def _product_interval(self, monomial: Monomial) -> Interval:
        memo = self.interval_memo
        factors = [memo.get((atom,)) or self.monomial_interval((atom,)) for atom in monomial]
        lows, highs = zip(*factors, strict=True)
        if min(lows) > 0:  # as for nearly every product of sizes
            return prod(lows), prod(highs)
        found: Interval = (1, 1)
        for atom, base in dict(zip(monomial, factors, strict=True)).items():
            found = intervals.product(found, intervals.power(base, monomial.count(atom)))
        return found

    def _atom_interval(self, atom: Atom) -> Interval:
        if not atom.depth:
            return self.ranges.get(atom, EVERYTHING)
        match atom:
            case Quotient():
                return self._quotient_interval(atom)
            case Maximum():
                lows, highs = zip(*map(self.interval, atom.operands), strict=True)
                return max(lows), max(highs)
            case Choice():
                return intervals.hull(self.interval(atom.then), self.interval(atom.otherwise))
            case Exponential():
                return intervals.exponential(self.tight_interval(atom.operand))
            case NextPower():
                return intervals.next_power(self.tight_interval(atom.operand))
            case BitAnd():
                return intervals.bit_and([self.tight_interval(x) for x in atom.operands])
        return EVERYTHING

    def tight_interval(self, poly: Poly) -> Interval:
        """Unlike `interval`, this sees that `x - 4*(x//4)` is within 0..3."""
        low, high = self.interval(poly)
        return max(low, self.unrounded_lower(poly)), min(high, -self.unrounded_lower(-poly))

    def _quotient_interval(self, atom: Quotient) -> Interval:
        divisor = self.interval(atom.divisor)
        found = intervals.quotient(self.interval(atom.numerator), divisor)
        if atom.divisor.terms and divisor[0] > 0 and (proportional := proportion(atom)):
            # With q*x == p*y + e, x//y is (p + e//y)//q.
            p, q, low, high = proportional
            least, most = intervals.quotient((low, high), divisor)
            return intervals.intersection(found, ((p + least) // q, (p + most) // q))
        return found

    def lower(self, poly: Poly) -> End:
        """Return the best low end that needs no search, or any that is at least 0."""
        low = self.interval(poly)[0]
        if low >= 0 or len(poly.terms) < 2:
            return low
        return max(low, self.unrounded_lower(poly), self.shifted_lower(poly))

    def unrounded_lower(self, poly: Poly) -> End:
        scale, core, low, _ = envelope(poly.terms)
        if scale == 1 or (least := self.interval(core)[0]) == -inf:
            return -inf
        return poly.constant - (-least - low) // scale

    def shifted_lower(self, poly: Poly) -> End:
        """Measure each atom from an end of its interval, expand, and read off the signs.

        With n >= 2 and k >= 1, `n*k - 2*k` is `(n' + 2)*(k' + 1) - 2*(k' + 1) = n'*k' + n'`, which
        is at least 0 because n' and k' are. Plain intervals see only `inf - inf`.
        """
        if not 1 < max(len(monomial) for monomial, _ in poly.terms) <= _MAX_SHIFTED_DEGREE:
            return -inf
        shifted: dict[Monomial, End] = {(): poly.constant}
        widths: dict[Atom, End] = {}
        for monomial, c in poly.terms:
            expansion: list[tuple[Monomial, End]] = [((), c)]
            for atom in monomial:
                low, high = self.monomial_interval((atom,))
                start, direction = (low, 1) if low > -inf else (high, -1)
                if start == inf:
                    return -inf
                widths[atom] = high - low
                moved = [((*m, atom), k * direction) for m, k in expansion] if high > low else []
                expansion = moved + [(m, k * start) for m, k in expansion] if start else moved
            for m, k in expansion:
                shifted[m] = shifted.get(m, 0) + k
        bound = shifted.pop(())
        for m, k in shifted.items():
            if k < 0:
                for atom in m:
                    k *= widths[atom]
                bound += k
        return bound


def span_key(poly: Poly) -> tuple[Terms, int]:
    """(terms, factor) with `poly == factor*terms + poly.constant`, as `spans` is keyed."""
    factor = poly.step if poly.terms[-1][1] > 0 else -poly.step
    return poly.shrunk(factor).terms, factor
