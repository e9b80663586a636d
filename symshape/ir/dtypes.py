"""Element types, with lanes, and their promotion."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from ..errors import InvalidError

_BOOL, _INTEGER, _FLOAT, _QUANTISED = range(4)
_SCALARS = {  # the category and the bits
    "bool": (_BOOL, 8),
    "uint8": (_INTEGER, 8),
    "int8": (_INTEGER, 8),
    "int16": (_INTEGER, 16),
    "int32": (_INTEGER, 32),
    "int64": (_INTEGER, 64),
    "float16": (_FLOAT, 16),
    "bfloat16": (_FLOAT, 16),
    "float32": (_FLOAT, 32),
    "float64": (_FLOAT, 64),
    "quint8": (_QUANTISED, 8),
    "qint8": (_QUANTISED, 8),
}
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
        """Of one lane."""
        return _SCALARS[self.scalar][1]

    @property
    def is_float(self) -> bool:
        return _SCALARS[self.scalar][0] == _FLOAT

    @property
    def is_quantised(self) -> bool:
        return _SCALARS[self.scalar][0] == _QUANTISED

    @property
    def is_index(self) -> bool:
        """One integer or bool."""
        return self.lanes == 1 and _SCALARS[self.scalar][0] <= _INTEGER

    @property
    def range(self) -> tuple[int, int]:
        """Of the integers that it stores."""
        if self.scalar == "bool":
            return 0, 1
        low = 0 if "uint" in self.scalar else -(2 ** (self.bits - 1))
        return low, low + 2**self.bits - 1


BOOL, INT64, FLOAT32 = Dtype("bool"), Dtype("int64"), Dtype("float32")


def named(name: str) -> Dtype | None:
    match = _NAME.fullmatch(name)
    return Dtype(match[1], int(match[2] or 1)) if match else None


def as_dtype(dtype: Dtype | str) -> Dtype:
    return dtype if isinstance(dtype, Dtype) else named(dtype) or Dtype(dtype)


@cache
def promote(a: Dtype | str, b: Dtype | str) -> Dtype:
    """PyTorch's rule: the higher category, then the wider type. The lanes must agree."""
    a, b = as_dtype(a), as_dtype(b)
    if a.lanes != b.lanes:
        raise InvalidError(f"{a} and {b} differ in lanes; broadcast one of them")
    if a.is_quantised or b.is_quantised:
        raise InvalidError(f"cannot compute with {a} and {b}; cast the quantised value first")
    if a != b and _SCALARS[a.scalar] == _SCALARS[b.scalar]:  # neither holds the other
        return Dtype("float32" if a.is_float else "int16", a.lanes)
    return max(a, b, key=lambda dtype: _SCALARS[dtype.scalar])
