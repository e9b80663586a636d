"""Forms that may equal an expression, and often do not. Each needs a proof."""

from collections.abc import Iterator
from math import lcm

from ..bounds.table import Bounds
from ..terms.arithmetic import maximum
from ..terms.atoms import Choice, Compound, Maximum, Quotient, compounds
from ..terms.envelopes import is_by_constant
from ..terms.factors import exact_quotient
from ..terms.poly import ZERO, Atom, Point, Poly, constant, total
from ..terms.substitution import substitute

_MAX_PRUNED = 16  # each guess rebuilds the whole expression


def plainer_sums(poly: Poly, sample: Point) -> Iterator[Poly]:
    """Guess a constant, the sum without its rounding, and the sum without its maxima."""
    value = poly.evaluate(sample)
    yield constant(value)
    atoms = poly.atoms()
    quotients = [atom for atom in atoms if isinstance(atom, Quotient)]
    if quotients:  # as if nothing were rounded: `d//2 + (d + 1)//2` is d
        scale = lcm(*[atom.divisor.constant for atom in quotients if not atom.divisor.terms])
        exact = poly * scale
        for atom in quotients:
            slope, rest = exact.split(atom)
            if atom.divisor != ZERO and (k := exact_quotient(slope, atom.divisor)) is not None:
                exact = rest + k * atom.numerator
        if exact.step % scale == 0:
            exact = exact.shrunk(scale)
            yield exact + (value - exact.evaluate(sample))
    if any(isinstance(atom, Maximum) for atom in atoms):
        names = sorted(poly.symbols)
        untied = Point({name: 8 * sample[name] + at for at, name in enumerate(names)})

        def largest(atom: Atom) -> Poly | None:
            options = atom.operands if isinstance(atom, Maximum) else ()
            return max(options, key=lambda option: option.evaluate(untied), default=None)

        yield poly.replace(largest)  # `min(n, m) + max(n, m)` is `n + m`


def plainer_atoms(atom: Compound, sample: Point, bounds: Bounds) -> Iterator[Poly]:
    """Guess that an atom is a constant, or is always one of its own operands."""
    yield constant(sample[atom])
    if isinstance(atom, Maximum):
        yield from atom.operands
    elif isinstance(atom, Choice):
        yield from (atom.then, atom.otherwise)
    elif isinstance(atom, Quotient):
        yield atom.numerator
        if is_by_constant(atom) and (line := _straightened(atom, bounds)) is not None:
            yield line


def _straightened(quotient: Quotient, bounds: Bounds) -> Poly | None:
    """Over a small box a quotient may be linear: `(3*p + 3)//4` is p, for p in 0..3.

    The slopes are read from one step in each term, away from the lowest corner of the box.
    """
    numerator, divisor = quotient.numerator, quotient.divisor.constant
    steps, corner = [], numerator.constant
    for monomial, c in numerator.terms:
        low, high = bounds.monomial_interval(monomial)
        if not isinstance(low, int) or high - low >= divisor:
            return None
        steps.append((Poly(((monomial, 1),), -low), c))
        corner += c * low
    base = corner // divisor
    return total(step * ((corner + c) // divisor - base) for step, c in steps) + base


def pruned(poly: Poly) -> Iterator[Poly]:
    """Guess that one option or branch never shows in the result, however deep it lies.

    In `max(q, min(r, max(p, q)))`, the inner q counts only where the outer one wins anyway.
    """
    forks = [atom for atom in compounds((poly,)) if isinstance(atom, Maximum | Choice)]
    for atom in forks[-_MAX_PRUNED:]:
        if isinstance(atom, Choice):
            remainders = [atom.then, atom.otherwise]
        else:
            options = atom.operands
            dropped = range(min(len(options), _MAX_PRUNED))
            remainders = [maximum(options[:at] + options[at + 1 :]) for at in dropped]
        for remainder in remainders:
            yield substitute(poly, {atom: remainder})
