"""The atoms for powers of two and bits. Build them with `bits.py`, which keeps them normal.

No polynomial condition pins down their values, so their `definition` is only a list of laws. A
stage that uses it can prove a claim, but the points that it finds are guesses.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import combinations
from operator import and_
from typing import NamedTuple, Self

from ..errors import LimitError
from .atoms import Compound, compounds_in
from .conditions import TRUE, Condition, all_of, any_of, compare, implies, nonnegative, zero
from .poly import Atom, Point, Poly, constant, from_atom, total

MAX_EXPONENT = 4096  # no larger power of two is ever computed


def two_to_the(exponent: int) -> int:
    """The exponent must not be negative."""
    if exponent > MAX_EXPONENT:
        raise LimitError(f"a power of two with an exponent over {MAX_EXPONENT:,} is not computed")
    return 1 << exponent


def rounded_up_to_power(size: int) -> int:
    """Return the least power of two that is at least `size`, or 0 if `size` is not positive."""
    return 1 << (size - 1).bit_length() if size > 0 else 0


class BitAtom(Compound):
    __slots__ = ()


class Power(BitAtom):
    """Its value is 0 or a power of two, and never falls as its one operand grows."""

    __slots__ = ("operand",)
    operand: Poly

    def __new__(cls, operand: Poly) -> Self:
        self = cls._of((operand,))
        self.operand = operand
        return self

    def __getnewargs__(self) -> tuple[Poly, ...]:  # type: ignore[override]
        return self.operands

    def reaches(self, bits: int) -> Condition:
        """Return the condition on the operand under which the value is at least `2**bits`."""
        raise NotImplementedError


class Exponential(Power):
    """`2**operand`. It is 1 where the operand is negative; see `definedness.py`."""

    __slots__ = ()

    def evaluate(self, point: Point) -> int:
        return two_to_the(max(self.operand.evaluate(point), 0))

    def reaches(self, bits: int) -> Condition:
        return compare(self.operand, ">=", bits) if bits else TRUE

    def definition(self, value: Poly) -> Condition:
        is_one = any_of((self.reaches(1), compare(value, "<=", 1)))
        return all_of((compare(value, ">=", 1), compare(value, ">", self.operand), is_one))


class NextPower(Power):
    """`next_power_of_2(operand)`. As in Triton, it is 0 where the operand is not positive."""

    __slots__ = ()

    def evaluate(self, point: Point) -> int:
        return rounded_up_to_power(self.operand.evaluate(point))

    def reaches(self, bits: int) -> Condition:
        return compare(self.operand, ">", 2**bits // 2)

    def definition(self, value: Poly) -> Condition:
        size = self.operand
        below_double = any_of((compare(value, "<", size * 2), compare(value, "<=", 0)))
        return all_of((nonnegative(value), compare(value, ">=", size), below_double))


class Minterm(NamedTuple):
    """`value` has the bits that are set in all of `ones` and in none of `zeros`."""

    value: Poly
    ones: tuple[Poly, ...]
    zeros: tuple[Poly, ...]

    @property
    def is_negative(self) -> Condition:
        """The sign is one more bit."""
        signs = [*(compare(x, "<", 0) for x in self.ones), *map(nonnegative, self.zeros)]
        return all_of(signs)


class BitAnd(BitAtom):
    """`x & y & ...`, of two or more operands in sorted order. `|` and `^` are sums of these."""

    __slots__ = ()

    def __new__(cls, operands: tuple[Poly, ...]) -> Self:
        return cls._of(operands)

    def evaluate(self, point: Point) -> int:
        return reduce(and_, [operand.evaluate(point) for operand in self.operands])

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        return (self.operands,)

    def minterms(self) -> Iterator[Minterm]:
        """For `x & y` they are `x & y`, `x & ~y`, `~x & y` and `~x & ~y`. They add up to -1."""
        for ones in subsets(self.operands):
            zeros = tuple([x for x in self.operands if x not in ones])
            parts = (conjunction((*ones, *more)) * (-1) ** len(more) for more in subsets(zeros))
            yield Minterm(total(parts), ones, zeros)

    def definition(self, value: Poly) -> Condition:
        known: dict[Atom, Poly] = {self: value}
        laws = [
            any_of((minterm.is_negative, nonnegative(minterm.value.replace(known.get))))
            for minterm in self.minterms()
        ]
        low, high, *others = self.operands
        if not others and high - low == constant(1):
            # x & (x - 1) clears the lowest bit, so it is 0 only for 0 and the powers of two.
            is_power = zero(high - from_atom(NextPower(high)))
            laws += implies(zero(value), is_power), implies(is_power, zero(value))
        return all_of(laws)


def conjunction(operands: Iterable[Poly]) -> Poly:
    """Apply `&` to distinct operands, with no rule. For none it is -1, which has every bit set."""
    ordered = tuple(sorted(operands))
    if len(ordered) < 2:
        return ordered[0] if ordered else constant(-1)
    return from_atom(BitAnd(ordered))


def subsets(items: tuple[Poly, ...]) -> Iterator[tuple[Poly, ...]]:
    for count in range(len(items) + 1):
        yield from combinations(items, count)


def has_bits(conditions: Iterable[Condition]) -> bool:
    """Tell whether the conditions have any of these atoms, at any depth."""
    return any(isinstance(atom, BitAtom) for atom in compounds_in(conditions))
