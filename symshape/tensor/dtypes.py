"""Element types, which are plain names such as "float32", and PyTorch's promotion among them."""

from collections.abc import Iterable
from functools import reduce

from ..errors import InvalidError

BOOL, INTEGER, FLOAT, COMPLEX = range(4)
_KINDS = {  # the category and the bytes
    "bool": (BOOL, 1),
    "uint8": (INTEGER, 1),
    "int8": (INTEGER, 1),
    "int16": (INTEGER, 2),
    "int32": (INTEGER, 4),
    "int64": (INTEGER, 8),
    "float16": (FLOAT, 2),
    "bfloat16": (FLOAT, 2),
    "float32": (FLOAT, 4),
    "float64": (FLOAT, 8),
    "complex32": (COMPLEX, 4),
    "complex64": (COMPLEX, 8),
    "complex128": (COMPLEX, 16),
}
SHORT_NAMES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
REAL_PART = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_COMPLEX = {"bfloat16": "complex64", **{real: name for name, real in REAL_PART.items()}}


def _name(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    return SHORT_NAMES.get(name, name)


def is_dtype(value: object) -> bool:
    return _name(value) in _KINDS


def as_dtype(dtype: object, default: str = "float32") -> str:
    """From a name, or from anything that prints as one, such as `torch.float32`."""
    if dtype is None:
        return default
    if not is_dtype(dtype):
        raise InvalidError(f"`{dtype}` is not a dtype; they are {', '.join(_KINDS)}")
    return _name(dtype)


def category(dtype: str) -> int:
    return _KINDS[dtype][0]


def item_size(dtype: str) -> int:
    return _KINDS[dtype][1]


def floating(dtype: str) -> str:
    return dtype if category(dtype) >= FLOAT else "float32"


def promote(a: str, b: str) -> str:
    """The higher category, then the wider type."""
    if a == b:
        return a
    if {category(a), category(b)} == {FLOAT, COMPLEX}:
        return _COMPLEX[promote(REAL_PART.get(a, a), REAL_PART.get(b, b))]
    if _KINDS[a] == _KINDS[b]:  # neither holds the other
        return "float32" if category(a) == FLOAT else "int16"
    return max(a, b, key=_KINDS.__getitem__)


def result_type(*ranks: Iterable[str]) -> str:
    """For tensors, then tensors of rank 0, then numbers. A later kind counts only by category."""
    *stronger, result = (reduce(promote, dtypes) for dtypes in map(list, ranks) if dtypes)
    for dtype in reversed(stronger):
        if category(dtype) >= category(result):
            result = dtype
        elif category(dtype) == FLOAT:
            result = _COMPLEX[dtype]
    return result
