"""Finds the indices that a site touches over all its instances.

An index is read as a sum of *digits*, each with a range and a stride. With `t < T` and `d < D`,
`3*D*t + D + d` has the digit `d`, which makes runs of D, and `t`, which repeats them 3*D apart.
The digits are the loops' counters, and the quotient and remainder of each division. To take them
for independent only adds indices, and the result is exact where they really are.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import (
    ONE,
    ZERO,
    Atom,
    Condition,
    Point,
    Poly,
    Quotient,
    Symbol,
    compare,
    from_atom,
)

from ...ir.buffer import Buf
from ...symbolic.values import sym_int
from ..questions.analyser import KernelAnalyser
from ..questions.extents import common_divisor, extreme
from ..trace.sites import LOCAL_PREFIX, Loop, Site, counter_name, on_sizes_alone
from .bounds import Bound

_MAX_DIVISIONS = 8


class _Steps(NamedTuple):
    """These are the values `0, stride, ...`, of which there are `length`."""

    stride: Poly
    length: Poly


class _Sum(NamedTuple):
    """It is `start` plus one value of each of the steps, which come from these digits."""

    start: Poly
    steps: list[_Steps]
    digits: list[Atom]

    @property
    def end(self) -> Poly:
        return self.start + _reach(self.steps)


class _Division(NamedTuple):
    """The dividend is `divisor*quotient + remainder`, and the divisor is positive."""

    dividend: Poly
    parts: _Sum | None  # of the dividend
    divisor: Poly
    remainder: Atom


def touched(analyser: KernelAnalyser, site: Site, buf: Buf) -> tuple[Bound, ...]:
    """Return a bound for each of the site's indices."""
    reader, indices = _Reader(analyser, site), site.indices or ()
    sums = [reader.sum_of(index) for index in indices]
    uses = Counter(digit for found in sums if found for digit in found.digits)
    is_regular = None not in sums and reader.takes_every_value(set(uses))
    bounds = []
    for index, found, size in zip(indices, sums, buf.dims, strict=True):
        step, width, is_whole = reader.pattern(found.steps) if found else (ONE, ONE, False)
        if found and is_regular and is_whole and all(uses[digit] == 1 for digit in found.digits):
            bounds.append(reader.bound(found.start, found.end, step, width, exact=True))
            continue
        start, end = reader.ends(index, found, size._poly)
        if found and step != ONE:  # the runs are counted from the digits' own start
            start = found.start
        elif (step := solver.constant(_varying_part(index).step or 1)) != ONE:
            start += solver.remainder(index - _varying_part(index) - start, step)
        bounds.append(reader.bound(start, end, step, width, exact=False))

    # Where a loop has no iteration, an exact region must be empty too.
    empty = solver.any_of(bound._is_empty._condition for bound in bounds)
    idle = (compare(loop.trips, "<", 1) for loop in site.loops if _is_rectangular(loop))
    if is_regular and all(analyser.implies((case,), empty) for case in idle):
        return tuple(bounds)
    return tuple([replace(bound, exact=False) for bound in bounds])


class _Reader:
    """It reads the indices of one site. What it proves need hold only where the site runs."""

    def __init__(self, analyser: KernelAnalyser, site: Site) -> None:
        self.analyser, self.site, self.path = analyser, site, analyser.path(site)
        self.counters = {counter_name(loop.depth): loop for loop in site.loops}
        self.quotients = [
            a for a in solver.compounds(site.indices or ()) if isinstance(a, Quotient)
        ]
        self.divisions: dict[Atom, _Division | None] = {}  # by their quotients
        self.remainders: dict[Atom, Poly] = {}  # with their divisors
        # These sizes only order what is tried.
        self.typical = Point({name: 67 + at for at, name in enumerate(analyser.given.ranges)})

    def holds(self, left: Poly, op: str, right: Poly | int) -> bool:
        return self.analyser.implies(self.path, compare(left, op, right))

    def simplified(self, value: Poly) -> Poly:
        """Where the site runs, each divisor that was found positive is so."""
        divisors = (divisor for divisor in self.remainders.values() if divisor.terms)
        facts = self.analyser.given.assuming([compare(divisor, ">=", 1) for divisor in divisors])
        return solver.simplify(facts, value, self.analyser.budget, cheaply=True)

    def extreme(self, value: Poly, way: int) -> Poly | None:
        found = extreme(self.analyser, value, self.site.loops, way)
        return found if found is not None and on_sizes_alone(found) else None

    def bound(self, start: Poly, end: Poly, step: Poly, width: Poly, *, exact: bool) -> Bound:
        values = [self.simplified(value) for value in (start, end, step, width)]
        if any(not value.terms and value.constant < 1 for value in values[2:]):
            values[2:], exact = (ONE, ONE), False
        low, high, hop, run = (sym_int(value, self.analyser.kernel.env) for value in values)
        return Bound(low, high, hop, width=run, exact=exact)

    # Digits

    def sum_of(self, index: Poly) -> _Sum | None:
        """Return None unless it is linear in digits whose ranges and strides are sizes."""
        index = self._with_remainders(index)
        start, steps, digits = index - _varying_part(index), [], _varying_atoms(index)
        for digit in digits:
            stride = index.split(digit)[0]
            if not on_sizes_alone(stride) or (span := self._range(digit)) is None:
                return None
            low, high = span
            if self.holds(stride, ">=", 0):
                start += stride * low
            elif self.holds(stride, "<=", 0):
                start, stride = start + stride * high, -stride
            else:
                return None
            if low != high:
                steps.append(_Steps(stride, high - low + 1))
        return _Sum(start, self._merged(steps), digits)

    def _with_remainders(self, index: Poly) -> Poly:
        """Write each dividend as `d*(x//d) + r`. The normal form has `r` as `x - d*(x//d)`."""
        quotients = [atom for atom in _varying_atoms(index) if isinstance(atom, Quotient)]
        quotients = [quotient for quotient in quotients if on_sizes_alone(quotient.divisor)]
        quotients.sort(key=lambda q: (-q.depth, q.divisor.evaluate(self.typical)))
        for quotient in quotients:
            if (division := self._division(quotient)) is None:
                continue
            span = self._range(quotient)
            if span and self.holds(span[0], "==", span[1]):
                index += index.split(quotient)[0] * (span[0] - from_atom(quotient))
                continue
            lead = _varying_atoms(division.dividend)[0]
            times = solver.exact_quotient(index.split(lead)[0], division.dividend.split(lead)[0])
            if times is not None and on_sizes_alone(times):
                split = division.divisor * from_atom(quotient) + from_atom(division.remainder)
                index += times * (split - division.dividend)
        return index

    def _division(self, quotient: Quotient) -> _Division | None:
        if quotient not in self.divisions:
            self.divisions[quotient] = None
            dividend, divisor = quotient.numerator, quotient.divisor
            if len(self.divisions) <= _MAX_DIVISIONS and self.holds(divisor, ">=", 1):
                dividend, divisor = min(
                    self._ways_to_divide(quotient), key=lambda way: way[1].evaluate(self.typical)
                )
                remainder = Symbol(f"{LOCAL_PREFIX}remainder {len(self.remainders)}")
                self.remainders[remainder] = divisor
                parts = self.sum_of(dividend)
                del self.divisions[quotient]  # it goes after those in its dividend
                self.divisions[quotient] = _Division(dividend, parts, divisor, remainder)
        return self.divisions[quotient]

    def _ways_to_divide(self, quotient: Quotient) -> Iterator[tuple[Poly, Poly]]:
        """`x//(a*b)` is also `(x//a)//b`, for b > 0, which the normal form has merged."""
        yield quotient.numerator, quotient.divisor
        for other in self.quotients:
            if other != quotient and other.numerator == quotient.numerator:
                rest = solver.exact_quotient(quotient.divisor, other.divisor)
                if rest is not None and on_sizes_alone(rest) and self.holds(rest, ">=", 1):
                    yield from_atom(other), rest

    def _range(self, digit: Atom) -> tuple[Poly, Poly] | None:
        if digit in self.remainders:
            return ZERO, self.remainders[digit] - 1
        if (loop := self.counters.get(digit)) and _is_rectangular(loop):
            return loop.first, loop.first + loop.trips - 1
        if (division := self.divisions.get(digit)) and division.parts:
            ends = division.parts.start, division.parts.end
            low, high = (self.simplified(solver.floor_divide(e, division.divisor)) for e in ends)
            return low, high
        least, most = (self.extreme(from_atom(digit), way) for way in (-1, 1))
        return None if least is None or most is None else (least, most)

    def _merged(self, steps: list[_Steps]) -> list[_Steps]:
        """Two are one if the strides of the second leave no gap after the steps of the first."""
        for (i, inner), (j, outer) in permutations(enumerate(steps), 2):
            ratio = solver.exact_quotient(outer.stride, inner.stride)
            if (
                ratio is not None
                and self.holds(ratio, ">=", 0)
                and self.holds(ratio, "<=", inner.length)
            ):
                both = _Steps(inner.stride, inner.length + (outer.length - 1) * ratio)
                return self._merged([both, *(s for at, s in enumerate(steps) if at not in (i, j))])
        return steps

    # The bound

    def pattern(self, steps: list[_Steps]) -> tuple[Poly, Poly, bool]:
        """Return a step and a width that hold these steps' sums, and whether they hold no more."""
        runs = [each for each in steps if each.stride == ONE]
        others = [each for each in steps if each.stride != ONE]
        if not others:
            return ONE, ONE, True
        if len(others) == 1:
            return others[0].stride, _reach(runs) + 1, True
        ordered = sorted(steps, key=lambda each: each.stride.evaluate(self.typical))
        best, least = (ONE, ONE), Fraction(1)
        for cut in range(len(ordered)):
            step = common_divisor([each.stride for each in ordered[cut:]])
            width = _reach(ordered[:cut]) + 1
            filled = Fraction(width.evaluate(self.typical), max(step.evaluate(self.typical), 1))
            if 0 < filled < least:
                best, least = (step, width), filled
        return *best, False

    def ends(self, index: Poly, found: _Sum | None, size: Poly) -> tuple[Poly, Poly]:
        """Where nothing better is known, the index is taken to lie within its dimension."""
        low, high = (self.extreme(index, way) for way in (-1, 1))
        if low is None or high is None:
            facts, path = self.analyser.posed(solver.all_of(self.path), 0, about=index)
            facts = facts.assuming(solver.conjuncts(path))
            least, most = solver.value_range(facts, index, self.analyser.budget)
            low = low or self._tighter(found and found.start, least, ">=") or ZERO
            high = high or self._tighter(found and found.end, most, "<=") or size - 1
        return low, high

    def _tighter(self, symbolic: Poly | None, number: int | None, op: str) -> Poly | None:
        if number is None:
            return symbolic
        fixed = solver.constant(number)
        return symbolic if symbolic and not self.holds(fixed, op, symbolic) else fixed

    def takes_every_value(self, digits: set[Atom]) -> bool:
        """Prove that, if each loop has an iteration, the site runs with all values of these digits.

        A quotient and its remainder pass the question on to the digits of their dividend.
        """
        for quotient, division in reversed(self.divisions.items()):  # from the outside in
            if division is None or digits.isdisjoint((quotient, division.remainder)):
                continue
            parts = division.parts
            if parts is None or any(each.stride != ONE for each in parts.steps):
                return False
            if division.remainder in digits:
                limits = (parts.start, parts.end + 1) if quotient in digits else ()
                rests = [solver.remainder(limit, division.divisor) for limit in limits]
                is_long = self.holds(parts.end + 1 - parts.start, ">=", division.divisor)
                if not (is_long and all(self.holds(rest, "==", 0) for rest in rests)):
                    return False
            digits = digits - {quotient, division.remainder}
            if not digits.isdisjoint(parts.digits):
                return False
            digits |= set(parts.digits)
        if not all(d in self.counters and _is_rectangular(self.counters[d]) for d in digits):
            return False
        if any(need.holds is solver.FALSE for need in self.analyser.program.requirements):
            return False  # no path says so, but a run stops there
        running: list[Condition] = []
        for loop in self.site.loops:
            has_iterations = compare(loop.trips, ">=", 1)
            if not (_is_rectangular(loop) or self.analyser.implies(running, has_iterations)):
                return False
            running.append(loop.running)
        return all(self.analyser.implies(running, condition) for condition in self.site.path)


def _is_rectangular(loop: Loop) -> bool:
    return on_sizes_alone(loop.first) and on_sizes_alone(loop.trips)


def _reach(steps: list[_Steps]) -> Poly:
    return solver.total(each.stride * (each.length - 1) for each in steps)


def _varying_part(value: Poly) -> Poly:
    return Poly(tuple([term for term in value.terms if not on_sizes_alone(Poly((term,), 0))]), 0)


def _varying_atoms(value: Poly) -> list[Atom]:
    return [atom for atom in value.atoms() if not on_sizes_alone(from_atom(atom))]
