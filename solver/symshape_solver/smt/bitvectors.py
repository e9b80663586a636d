"""A problem on bounded symbols as bit-vectors, in which powers of two and bits are exact.

The vectors are signed, and so wide that no operand and no comparison's side can wrap.
"""

from collections.abc import Mapping, Sequence
from math import inf

from ..bounds.intervals import Interval
from ..bounds.table import Bounds
from ..terms.atoms import Compound, Quotient, compounds_in
from ..terms.bit_atoms import BitAnd, Exponential, NextPower
from ..terms.bits import binary_logarithm
from ..terms.conditions import Condition, relations
from ..terms.poly import Poly, from_atom, symbol
from .smtlib import Script

_MAX_WIDTH = 140  # enough for a product of two int64s
_SPARE_BITS = 3  # for the sign, and for the steps within one operation


def safe_width(ranges: Mapping[str, Interval], conditions: Sequence[Condition]) -> int | None:
    """Return a width that holds every value, or None if some value is unbounded or too wide."""
    values = [*map(symbol, ranges), *(poly for c in conditions for _, poly in relations(c))]
    for atom in compounds_in(conditions):
        values += from_atom(atom), *atom.operands
    values += [value - value.constant for value in values]  # a comparison moves its constant
    box = Bounds(ranges)
    reach = max((abs(end) for value in values for end in box.interval(value)), default=0)
    if reach == inf or (width := int(reach).bit_length() + _SPARE_BITS) > _MAX_WIDTH:
        return None
    return width


class BitVectorScript(Script):
    _add, _multiply, _at_least = "bvadd", "bvmul", "bvsge"

    def __init__(self, ranges: Mapping[str, Interval], width: int) -> None:
        self.width, self._sort = width, f"(_ BitVec {width})"
        super().__init__(ranges)

    def _names(self, ranges: Mapping[str, Interval]) -> dict[str, str]:
        """A symbol may be called `concat` or `bvadd`, so none keeps its name."""
        return {name: f"v!{at}" for at, name in enumerate(ranges)}

    def _number(self, value: int) -> str:
        return f"(_ bv{value % 2**self.width} {self.width})"

    def _meaning(self, atom: Compound) -> str | None:
        if not isinstance(atom, Quotient | BitAnd | Exponential | NextPower):
            return super()._meaning(atom)
        zero, one = self._number(0), self._number(1)
        x, *others = operands = [self._poly(operand) for operand in atom.operands]
        match atom:
            case BitAnd():
                return f"(bvand {' '.join(operands)})"
            case Exponential():
                return f"(ite (bvsgt {x} {zero}) (bvshl {one} {x}) {one})"
            case NextPower():
                power = zero
                for bits in range(self.width - _SPARE_BITS + 1):
                    above, here = self._number(2**bits // 2), self._number(2**bits)
                    power = f"(ite (bvsgt a! {above}) {here} {power})"
                return f"(let ((a! {x})) {power})"
        if (count := self._shift_count(atom.divisor)) is not None:
            return f"(bvashr {x} {count})"
        # `bvsmod` is Python's remainder, and what is left without it divides exactly.
        exact = "(bvsdiv (bvsub a! (bvsmod a! b!)) b!)"
        return f"(let ((a! {x}) (b! {others[0]})) (ite (= b! {zero}) {zero} {exact}))"

    def _shift_count(self, divisor: Poly) -> str | None:
        """A shift is a far smaller circuit than a division."""
        if (bits := binary_logarithm(divisor)) is not None:
            return self._number(bits)
        if isinstance(atom := divisor.lone_atom, Exponential) and divisor == from_atom(atom):
            count, zero = self._poly(atom.operand), self._number(0)
            return f"(ite (bvsgt {count} {zero}) {count} {zero})"
        return None
