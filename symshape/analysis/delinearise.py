"""Read a flattened index as the digits that it was made of.

Where `0 <= j < ld` is proved for both accesses, `i*ld + j == k*ld + l` is `i == k and j == l`. Each
access is split once, by itself, and the many questions about pairs are then mostly linear.
"""

from collections.abc import Callable
from functools import lru_cache

from symshape_solver.conditions import Condition, compare
from symshape_solver.factors import divide, exact_quotient, primitive, strides
from symshape_solver.poly import Poly, from_atom

from .sites import on_sizes_alone

Path = tuple[Condition, ...]

_MAX_RADICES = 6


class Delineariser:
    """`implies` is a proof that a claim holds on a path."""

    def __init__(self, implies: Callable[[Path, Condition], bool]) -> None:
        self._implies = implies
        self._splits: dict[tuple[Path, Poly, Poly], tuple[Poly, Poly] | None] = {}

    def equal_digits(self, a: Poly, a_path: Path, b: Poly, b_path: Path) -> list[tuple[Poly, Poly]]:
        """Pairs that are all equal exactly if `a` and `b` are."""
        for radix in dict.fromkeys((*_radices(a), *_radices(b))):
            if (x := self._split(a, a_path, radix)) and (y := self._split(b, b_path, radix)):
                high, low = (
                    self.equal_digits(p, a_path, q, b_path) for p, q in zip(x, y, strict=True)
                )
                return high + low
        return [(a, b)]

    def leading_digit(self, index: Poly, path: Path, size: Poly) -> tuple[Poly, Poly]:
        """A simpler index and size, with the one within the other exactly if these are."""
        for radix in _radices(index):
            rows = exact_quotient(size, radix)
            if rows is not None and (digits := self._split(index, path, radix)):
                return self.leading_digit(digits[0], path, rows)
        return index, size

    def _split(self, index: Poly, path: Path, radix: Poly) -> tuple[Poly, Poly] | None:
        key = path, index, radix
        if key not in self._splits:
            high, low = divide(index, radix)
            self._splits[key] = None
            for carry in (0, -1, 1):
                rest = low - radix * carry
                ends = compare(rest, ">=", 0), compare(rest, "<", radix)
                if all(self._implies(path, end) for end in ends):
                    self._splits[key] = high + carry, rest
                    break
        return self._splits[key]


@lru_cache(maxsize=1024)
def _radices(index: Poly) -> list[Poly]:
    """The sizes that multiply something that varies, and their factors."""
    varying = Poly(tuple(t for t in index.terms if not on_sizes_alone(Poly((t,), 0))), 0)
    if all(len(monomial) == 1 for monomial, _ in varying.terms):
        return []
    whole = [stride for stride in strides(varying) if stride.terms and on_sizes_alone(stride)]
    factors = [from_atom(a) for monomial, _ in varying.terms if monomial[1:] for a in monomial]
    found = (*whole[:1], *map(primitive, whole), *whole, *filter(on_sizes_alone, factors))
    return [radix for radix in dict.fromkeys(found) if radix.terms][:_MAX_RADICES]
