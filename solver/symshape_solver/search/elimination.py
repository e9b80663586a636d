"""Decides a small problem by Fourier-Motzkin elimination, with each monomial as one unknown.

A row `(a, b, ..., c)` stands for `a*x + b*y + ... + c`. Equations are solved away. Then each
unknown is removed by adding its lower bounds to its upper ones, rounded as integers allow. If
no contradiction is left, the unknowns get values in the reverse order, each as near 0 as it can
be. Where those values miss an integer or break an `or`, the problem is split in cases.

`2*x >= y + 1` and `y >= 2*x` add up to `0 >= 1` when x is removed, so they have no solution.

Forgetting what a product means only adds solutions, so "none" is always a proof.
"""

from collections.abc import Iterator, Sequence
from math import gcd, inf
from operator import mul

from ..bounds.intervals import nearest_zero
from ..bounds.table import Bounds
from ..budget import checkpoint
from ..terms.atoms import Quotient, compounds, compounds_in, own_definition
from ..terms.bit_atoms import BitAtom
from ..terms.conditions import Condition, Relation, conjuncts, relations
from ..terms.poly import Monomial, Poly

Row = tuple[int, ...]
Values = list[int]  # of the unknowns, and then 1

_MAX_UNKNOWNS = 48
_MAX_ROWS = 300
_MAX_CASES = 40


class GaveUp(Exception):
    """The problem is too large for this stage."""


def is_linear(conditions: Sequence[Condition]) -> bool:
    """Tell whether the conditions have no product, quotient by a symbol, power of two or `&`."""
    polys = [relation.poly for condition in conditions for relation in relations(condition)]
    for atom in compounds(polys):
        if isinstance(atom, BitAtom) or (isinstance(atom, Quotient) and atom.divisor.terms):
            return False
        polys += atom.operands
    return all(len(monomial) == 1 for poly in polys for monomial, _ in poly.terms)


def solve(box: Bounds, conditions: Sequence[Condition]) -> dict[Monomial, int] | None:
    """Values of the monomials that satisfy the conditions, or None if there are none."""
    conditions = [*conditions, *map(own_definition, compounds_in(conditions))]
    polys = (relation.poly for condition in conditions for relation in relations(condition))
    unknowns = sorted({monomial for poly in polys for monomial, _ in poly.terms})
    if len(unknowns) > _MAX_UNKNOWNS:
        raise GaveUp
    search = _Search(unknowns)
    ends = []
    for monomial in unknowns:
        low, high = box.monomial_interval(monomial)
        if isinstance(low, int):
            ends.append(search.row(Poly(((monomial, 1),), -low)))
        if isinstance(high, int):
            ends.append(search.row(Poly(((monomial, -1),), high)))
    values = search.cases([], ends, [], conditions)
    return None if values is None else dict(zip(unknowns, values, strict=False))


class _Search:
    def __init__(self, unknowns: list[Monomial]) -> None:
        self.columns = {monomial: at for at, monomial in enumerate(unknowns)}
        self.cases_left = _MAX_CASES

    def row(self, poly: Poly) -> Row:
        row = [0] * len(self.columns)
        for monomial, c in poly.terms:
            row[self.columns[monomial]] = c
        return (*row, poly.constant)

    def cases(
        self, zeros: list[Row], rows: list[Row], choices: list[Condition], new: Sequence[Condition]
    ) -> Values | None:
        zeros, rows, choices = zeros[:], rows[:], choices[:]
        for part in (part for condition in new for part in conjuncts(condition)):
            if isinstance(part, Relation) and part.op != "!=":
                (zeros if part.op == "==" else rows).append(self.row(part.poly))
            else:
                choices.append(part)
        values = self.conjunction(zeros, rows)
        broken = values and next((c for c in choices if not self.holds(c, values)), None)
        if not broken:
            return values
        choices.remove(broken)
        found = (self.cases(zeros, rows, choices, (case,)) for case in _alternatives(broken))
        return next(filter(None, found), None)

    def holds(self, condition: Condition, values: Values) -> bool:
        if not isinstance(condition, Relation):
            quantifier = all if condition.op == "and" else any
            return quantifier(self.holds(part, values) for part in condition.parts)
        op, (terms, value) = condition
        for monomial, c in terms:
            value += c * values[self.columns[monomial]]
        return value >= 0 if op == ">=" else (value == 0) == (op == "==")

    def conjunction(self, zeros: list[Row], rows: list[Row]) -> Values | None:
        """The `zeros` are 0, and the `rows` at least 0."""
        shifts: list[tuple[int, Row]] = []  # the old unknown is the new one plus this row
        while zeros := [zero for zero in zeros if any(zero)]:
            *terms, offset = zeros[0]
            if not (step := gcd(*terms)) or offset % step:
                return None
            least, at = min((abs(c), at) for at, c in enumerate(terms) if c)
            # A step of Euclid's algorithm. The last one takes the unknown out altogether.
            shift = [-(c // terms[at]) for c in zeros[0]]
            shift[at] = -1 if least == step else 0
            shifts.append((at, tuple(shift)))
            zeros, rows = (
                [_plus(r, r[at], shift) if r[at] else r for r in x] for x in (zeros, rows)
            )
        values = self.inequalities(rows)
        for at, shifted in reversed(shifts) if values else ():
            assert values
            values[at] += sum(map(mul, shifted, values))
        return values

    def inequalities(self, given: list[Row]) -> Values | None:
        self.cases_left -= 1
        if self.cases_left < 0:
            raise GaveUp
        checkpoint()
        removed: list[tuple[int, list[Row]]] = []
        tightest: dict[Row, int] = {}
        if not _keep(tightest, given):
            return None
        while tightest:
            at = _cheapest(tightest)
            bounds = [(*terms, tightest.pop(terms)) for terms in list(tightest) if terms[at]]
            removed.append((at, bounds))
            lower, upper = [r for r in bounds if r[at] > 0], [r for r in bounds if r[at] < 0]
            if len(tightest) + len(lower) * len(upper) > _MAX_ROWS:
                raise GaveUp
            if not _keep(tightest, [_cancel(a, b, at) for a in lower for b in upper]):
                return None

        values = [*[0] * len(self.columns), 1]
        for at, bounds in reversed(removed):
            low, high = -inf, inf
            for row in bounds:
                rest = sum(map(mul, row, values))
                if row[at] > 0:
                    low = max(low, -(rest // row[at]))
                else:
                    high = min(high, rest // -row[at])
            if low > high:  # no integer lies between, so it is at most `high` or above it
                unit = [int(column == at) for column in range(len(self.columns))]
                below, above = (*(-c for c in unit), int(high)), (*unit, -int(high) - 1)
                return self.inequalities([*given, below]) or self.inequalities([*given, above])
            values[at] = nearest_zero((low, high))
        return values


def _alternatives(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, Relation):  # `!=`
        yield Relation(">=", condition.poly - 1)
        yield Relation(">=", -condition.poly - 1)
    else:
        yield from condition.parts


def _keep(tightest: dict[Row, int], rows: list[Row]) -> bool:
    """Add rows that are at least 0. False if one can't be."""
    for row in rows:
        terms, offset = row[:-1], row[-1]
        step = gcd(*terms)
        if not step:
            if offset < 0:
                return False
            continue
        if step > 1:
            terms, offset = tuple([c // step for c in terms]), offset // step
        if offset < tightest.get(terms, offset + 1):
            tightest[terms] = offset
    return True


def _cheapest(rows: dict[Row, int]) -> int:
    """The unknown whose removal adds the fewest rows, of those that lose no integer if any do."""
    best, choice = inf, 0
    for at, column in enumerate(zip(*rows, strict=True)):
        high, low = max(column), min(column)
        if high <= 0 or low >= 0:
            if high or low:
                return at
            continue
        lower = len([c for c in column if c > 0])
        upper = len(column) - lower - column.count(0)
        cost = lower * upper - lower - upper + _MAX_ROWS * (high > 1 and low < -1)
        if cost < best:
            best, choice = cost, at
    return choice


def _plus(row: Row, times: int, other: Sequence[int]) -> Row:
    return tuple([a + times * b for a, b in zip(row, other, strict=True)])


def _cancel(lower: Row, upper: Row, at: int) -> Row:
    x, y = -upper[at], lower[at]
    return tuple([x * a + y * b for a, b in zip(lower, upper, strict=True)])
