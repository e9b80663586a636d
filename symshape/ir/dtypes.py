"""Element types, with lanes, and their promotion."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from ..dtypes import COMMON, DTYPES, Category, integer_range
from ..errors import InvalidError

_SCALARS = (*COMMON, "quint8", "qint8")
_NAME = re.compile(rf"({'|'.join(_SCALARS)})(?:x([1-9][0-9]{{0,3}}))?")


@dataclass(frozen=True, repr=False)
class Dtype:
    """Wherever one is wanted, its name will do: "float32", or "float32x4" for four lanes."""

    scalar: str
    lanes: int = 1

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(f"{self.scalar}x{self.lanes}"):
            raise InvalidError(f"`{self}` is not a dtype; the scalars are {', '.join(_SCALARS)}")

    def __repr__(self) -> str:
        return self.scalar if self.lanes == 1 else f"{self.scalar}x{self.lanes}"

    @property
    def bits(self) -> int:
        """This is the width of one lane."""
        return DTYPES[self.scalar].bits

    @property
    def bytes(self) -> int:
        """This is the size of an element in memory, with all its lanes."""
        return self.bits // 8 * self.lanes

    @property
    def is_float(self) -> bool:
        return DTYPES[self.scalar].category is Category.FLOAT

    @property
    def is_quantised(self) -> bool:
        return DTYPES[self.scalar].category is Category.QUANTISED

    @cached_property
    def is_index(self) -> bool:
        """An index is a single integer or bool."""
        return self.lanes == 1 and DTYPES[self.scalar].category <= Category.INTEGER

    @cached_property
    def range(self) -> tuple[int, int]:
        """Return the least and the greatest integer that it stores."""
        if self.scalar == "bool":
            return 0, 1
        return integer_range(self.bits, DTYPES[self.scalar].signed)


BOOL, INT64, FLOAT32 = Dtype("bool"), Dtype("int64"), Dtype("float32")


def named(name: str) -> Dtype | None:
    match = _NAME.fullmatch(name)
    return Dtype(match[1], int(match[2] or 1)) if match else None


def as_dtype(dtype: Dtype | str) -> Dtype:
    return dtype if isinstance(dtype, Dtype) else named(dtype) or Dtype(dtype)


@cache
def promote(a: Dtype | str, b: Dtype | str) -> Dtype:
    """As in PyTorch, the higher category wins, and then the wider type. The lanes must agree."""
    a, b = as_dtype(a), as_dtype(b)
    if a.lanes != b.lanes:
        raise InvalidError(f"{a} and {b} differ in lanes; broadcast one of them")
    if a.is_quantised or b.is_quantised:
        raise InvalidError(f"cannot compute with {a} and {b}; cast the quantised value first")
    rank_a, rank_b = DTYPES[a.scalar][:2], DTYPES[b.scalar][:2]
    if a != b and rank_a == rank_b:  # Neither holds the other.
        return Dtype("float32" if a.is_float else "int16", a.lanes)
    return a if rank_a >= rank_b else b
