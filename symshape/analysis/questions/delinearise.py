"""Read a flattened index as the digits that it was made of.

Where `0 <= j < ld` is proved for both accesses, `i*ld + j == k*ld + l` is `i == k and j == l`. Each
access is split once, by itself, and the many questions about pairs are then mostly linear.
"""

from collections.abc import Callable, Iterable, Sequence, Set
from functools import cache, lru_cache
from itertools import product

from symshape_solver import (
    Atom,
    Condition,
    Poly,
    constant,
    exact_quotient,
    from_atom,
    nonnegative,
    primitive,
    split_digits,
    strides,
)

from ..trace.sites import on_sizes_alone

Path = tuple[Condition, ...]

_MAX_RADICES = 6


class Delineariser:
    """`implies` is a proof that a claim holds on a path."""

    def __init__(self, implies: Callable[[Path, Condition], bool]) -> None:
        @cache
        def split(index: Poly, path: Path, radix: Poly) -> tuple[Poly, Poly] | None:
            return split_digits(index, radix, lambda value: implies(path, nonnegative(value)))

        self._split = split

    def equal_digits(self, a: Poly, a_path: Path, b: Poly, b_path: Path) -> list[tuple[Poly, Poly]]:
        """Return pairs that are all equal exactly if `a` and `b` are."""
        for radix in dict.fromkeys((*_radices(a), *_radices(b))):
            if (x := self._split(a, a_path, radix)) and (y := self._split(b, b_path, radix)):
                high, low = (
                    self.equal_digits(p, a_path, q, b_path) for p, q in zip(x, y, strict=True)
                )
                return high + low
        return [(a, b)]

    def leading_digit(self, index: Poly, path: Path, size: Poly) -> tuple[Poly, Poly]:
        """Return a simpler index and size, with the one within the other exactly if these are."""
        for radix in _radices(index):
            rows = exact_quotient(size, radix)
            if rows is not None and (digits := self._split(index, path, radix)):
                return self.leading_digit(digits[0], path, rows)
        return index, size

    def determines(
        self, equal: Iterable[Poly], paths: Sequence[Path], shared: Set[str], goal: str
    ) -> bool:
        """True proves that two instances on these paths agree on the `goal`, given that they agree
        on the `equal` values and the `shared` symbols.

        They then agree on each digit of those values, and on what the paths' equations fix.
        """
        known, pending, pivots = set(shared), list(equal), set[Atom]()
        pending += (c.poly for c in paths[0] if c.op == "==" and c in paths[1])

        def is_known(atom: Atom) -> bool:
            return atom in known or atom.symbols <= known

        def unknown_part(value: Poly) -> Poly:
            rest = Poly(tuple(t for t in value.terms if not all(map(is_known, t[0]))), 0)
            return -rest if all(c < 0 for _, c in rest.terms) else rest

        while goal not in known:
            pending = [rest for rest in map(unknown_part, pending) if rest.terms]
            if lone := [atom for rest in pending if (atom := rest.lone_atom) is not None]:
                known.update(lone)
                continue
            for value in pending:
                if digits := self._any_digits(value, paths, is_known):
                    pending.remove(value)
                    pending[:0] = digits
                    break
            else:
                if not _eliminate(pending, pivots):
                    return False
        return True

    def _any_digits(
        self, value: Poly, paths: Sequence[Path], is_known: Callable[[Atom], bool]
    ) -> tuple[Poly, Poly] | None:
        """Split the value into two simpler ones, by a radix on which the instances agree."""
        steps = sorted({abs(c) for _, c in value.terms} - {value.step})
        tries = [(value, r) for r in (*_radices(value), *map(constant, steps[:_MAX_RADICES]))]
        for radix in strides(value):
            if not on_sizes_alone(radix) and all(map(is_known, radix.atoms())):
                tries += product((value, -value), (radix, -radix))
        for whole, radix in tries:
            first, second = (self._split(whole, path, radix) for path in paths)
            if first and first == second and first[0].terms and first[0].terms != whole.terms:
                return first
        return None


def _eliminate(values: list[Poly], pivots: set[Atom]) -> bool:
    """Take a step of Gaussian elimination: cancel a new pivot from all values but one."""
    rows = [{m[0]: c for m, c in value.terms if len(m) == 1} for value in values]
    steps = [
        (atom, at)
        for at, row in enumerate(rows)
        if pivots.isdisjoint(row)
        for atom, c in row.items()
        if abs(c) == 1 and sum(atom in other for other in rows) > 1
    ]
    if not steps:
        return False
    pivot, at = min(steps)  # the outermost counter, since the inner ones are its digits
    pivots.add(pivot)
    unit = values[at] * rows[at][pivot]
    values[:] = (v if n == at else v - unit * rows[n].get(pivot, 0) for n, v in enumerate(values))
    return True


@lru_cache(maxsize=1024)
def _radices(index: Poly) -> list[Poly]:
    """List the sizes that multiply something that varies, and their factors."""
    varying = Poly(tuple(t for t in index.terms if not on_sizes_alone(Poly((t,), 0))), 0)
    if all(len(monomial) == 1 for monomial, _ in varying.terms):
        return []
    whole = [stride for stride in strides(varying) if stride.terms and on_sizes_alone(stride)]
    factors = [from_atom(a) for monomial, _ in varying.terms if monomial[1:] for a in monomial]
    found = (*whole[:1], *map(primitive, whole), *whole, *filter(on_sizes_alone, factors))
    return [radix for radix in dict.fromkeys(found) if radix.terms][:_MAX_RADICES]
