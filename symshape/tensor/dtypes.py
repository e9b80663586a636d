"""Element types, which are plain names such as "float32", and PyTorch's promotion among them."""

from collections.abc import Iterable
from functools import reduce

from ..dtypes import COMMON, DTYPES, FLOAT8_IN_PYTORCH, Category
from ..errors import InvalidError, UnsupportedError

SHORT_NAMES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
REAL_PART = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
# Kernels take these. PyTorch stores and copies them, but mixes them with few others.
_FOR_STORAGE = ("uint16", "uint32", "uint64", *FLOAT8_IN_PYTORCH)
_NAMES = (*COMMON, *REAL_PART, *_FOR_STORAGE)
_ROWS = {name: DTYPES[FLOAT8_IN_PYTORCH.get(name, name)] for name in _NAMES}
_COMPLEX = {"bfloat16": "complex64", **{real: name for name, real in REAL_PART.items()}}


def _name(dtype: object) -> str:
    name = str(dtype).removeprefix("torch.")
    return SHORT_NAMES.get(name, name)


def is_dtype(value: object) -> bool:
    return _name(value) in _NAMES


def as_dtype(dtype: object, default: str = "float32") -> str:
    """Accept a name, or anything that prints as one, such as `torch.float32`."""
    if dtype is None:
        return default
    if not is_dtype(dtype):
        raise InvalidError(f"`{dtype}` is not a dtype; they are {', '.join(_NAMES)}")
    return _name(dtype)


def category(dtype: str) -> Category:
    return _ROWS[dtype].category


def item_size(dtype: str) -> int:
    return _ROWS[dtype].bits // 8


def floating(dtype: str) -> str:
    return dtype if category(dtype) >= Category.FLOAT else "float32"


def promote(a: str, b: str) -> str:
    """The higher category wins, and then the wider type."""
    if a == b:
        return a
    _refuse_mixing(a, b)
    if {category(a), category(b)} == {Category.FLOAT, Category.COMPLEX}:
        return _COMPLEX[promote(REAL_PART.get(a, a), REAL_PART.get(b, b))]
    rank_a, rank_b = DTYPES[a][:2], DTYPES[b][:2]
    if rank_a == rank_b:  # Neither holds the other.
        return "float32" if category(a) == Category.FLOAT else "int16"
    return a if rank_a > rank_b else b


def _refuse_mixing(a: str, b: str) -> None:
    if a in _FOR_STORAGE or b in _FOR_STORAGE:
        raise UnsupportedError(f"the promotion of {a} with {b} is not modelled; cast one with `to`")


def result_type(*ranks: Iterable[str]) -> str:
    """Take tensors, then those of rank 0, then numbers. A later kind counts only by category."""
    *stronger, result = (reduce(promote, dtypes) for dtypes in map(list, ranks) if dtypes)
    for dtype in reversed(stronger):
        if category(dtype) >= category(result):
            result = dtype
        elif category(dtype) == Category.FLOAT:
            _refuse_mixing(dtype, result)
            result = _COMPLEX[dtype]
    return result
