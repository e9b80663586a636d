"""The one table of dtypes. Tensors, the IR and Triton each take some rows, and promote them."""

from enum import IntEnum
from typing import NamedTuple


class Category(IntEnum):
    """A dtype of a later category wins a promotion."""

    BOOL, INTEGER, FLOAT, COMPLEX, QUANTISED = range(5)


class Encoding(NamedTuple):
    """`bits` is the width in memory, so a bool has 8."""

    category: Category
    bits: int
    signed: bool = True


_WIDTHS = (8, 16, 32, 64)
_FLOAT8 = ("float8e4nv", "float8e4b8", "float8e4b15", "float8e5", "float8e5b16")  # Triton's names

DTYPES = {
    "bool": Encoding(Category.BOOL, 8, signed=False),
    **{f"int{bits}": Encoding(Category.INTEGER, bits) for bits in _WIDTHS},
    **{f"uint{bits}": Encoding(Category.INTEGER, bits, signed=False) for bits in _WIDTHS},
    **dict.fromkeys(_FLOAT8, Encoding(Category.FLOAT, 8)),
    "bfloat16": Encoding(Category.FLOAT, 16),
    **{f"float{bits}": Encoding(Category.FLOAT, bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": Encoding(Category.COMPLEX, bits) for bits in (32, 64, 128)},
    "quint8": Encoding(Category.QUANTISED, 8, signed=False),
    "qint8": Encoding(Category.QUANTISED, 8),
}
FLOAT8_IN_PYTORCH = {
    "float8_e4m3fn": "float8e4nv",
    "float8_e4m3fnuz": "float8e4b8",
    "float8_e5m2": "float8e5",
    "float8_e5m2fnuz": "float8e5b16",
}
# Both tensors and the IR have these. Their messages list them in this order.
COMMON = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()


def integer_range(bits: int, signed: bool) -> tuple[int, int]:
    low = -(2 ** (bits - 1)) if signed else 0
    return low, low + 2**bits - 1
