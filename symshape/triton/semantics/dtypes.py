"""The types of elements, and the names by which Triton and PyTorch know them."""

from dataclasses import dataclass

from symshape_solver import TRUE, Condition

from ...dtypes import DTYPES, FLOAT8_IN_PYTORCH, Category, integer_range


@dataclass(frozen=True)
class IntType:
    """An int32 is one only where `narrow` holds, and is an int64 elsewhere.

    An argument's width depends on its value, and this spares a case for each width of each one.
    """

    bits: int
    signed: bool = True
    narrow: Condition = TRUE

    @property
    def span(self) -> tuple[int, int]:
        return integer_range(self.bits, self.signed)

    @property
    def name(self) -> str:
        return f"{'int' if self.signed or self.bits == 1 else 'uint'}{self.bits}"

    @property
    def is_int32(self) -> bool:
        return self.bits == 32 and self.signed


@dataclass(frozen=True)
class FloatType:
    """`name` is Triton's, or None if we know only that it is floating-point."""

    name: str | None = None
    bits: int | None = None


@dataclass(frozen=True)
class Unstated:
    """This is the type of what comes from these arguments, whose dtypes the user did not give."""

    pointers: frozenset[str]


Element = IntType | FloatType | Unstated

BOOL = IntType(1, signed=False)
INT32, UINT32 = IntType(32), IntType(32, signed=False)
INT64, UINT64 = IntType(64), IntType(64, signed=False)
FLOAT32, SOME_FLOAT = FloatType("float32", 32), FloatType()

_INTEGERS = [
    BOOL,
    *(IntType(row.bits, row.signed) for row in DTYPES.values() if row.category is Category.INTEGER),
]
_FLOATS = {name: row.bits for name, row in DTYPES.items() if row.category is Category.FLOAT}

# The attributes of `triton.language`.
IN_TRITON: dict[str, IntType | FloatType] = {
    **{kind.name: kind for kind in _INTEGERS},
    **{name: FloatType(name, bits) for name, bits in _FLOATS.items()},
}

_IN_PYTORCH = {"bool": "int1", "half": "float16", "double": "float64", **FLOAT8_IN_PYTORCH}

# What a signature calls them, and so what a dtype of Triton's prints.
_IN_SIGNATURES = {
    **{f"{'i' if kind.signed else 'u'}{kind.bits}": kind.name for kind in _INTEGERS},
    **{name.replace("bfloat", "bf").replace("float", "fp"): name for name in _FLOATS},
    "i1": "int1",
    "uint1": "int1",
}


def element_named(name: str) -> IntType | FloatType | None:
    """Look a type up by its name in Triton, in a signature or in PyTorch."""
    known = IN_TRITON.get(_IN_PYTORCH.get(name) or _IN_SIGNATURES.get(name, name))
    return FloatType(None, 8) if known is None and name.startswith("float8_") else known


def bytes_in(element: Element | None) -> int | None:
    bits = element.bits if isinstance(element, IntType | FloatType) else None
    return None if bits is None else max(1, bits // 8)
