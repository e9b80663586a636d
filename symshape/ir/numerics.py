"""Values in the interpreter: Python ints for single integers, and NumPy for floats and lanes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InvalidError
from ..syntax.tree import COMPARISONS, OPERATIONS
from .dtypes import Dtype
from .expr import ARITHMETIC

# NumPy has no bfloat16, so one is a float32 whose low half is rounded away.
_STORAGE = {"bfloat16": "float32", "quint8": "uint8", "qint8": "int8"}


def _each(function: Callable[[float], float]) -> Callable[[Any], Any]:
    def total(x: float) -> float:
        try:
            return function(x)
        except (ValueError, OverflowError):  # a pole of lgamma
            return math.inf

    return np.vectorize(total, otypes=[float])


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


OPERATORS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    **ARITHMETIC,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
}
_INTRINSICS: dict[str, Callable[..., Any]] = {
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "pow": np.power,
    "sigmoid": _sigmoid,
    "fast_sigmoid": _sigmoid,
    "fast_tanh": np.tanh,
    "fast_log": np.log,
    "log_vml": np.log,
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "lgamma": _each(math.lgamma),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "frac": lambda x: x - np.trunc(x),
    "relu": lambda x: np.maximum(x, 0),
    "next_power_of_2": OPERATIONS["next_power_of_2"],
}


def intrinsic(name: str) -> Callable[..., Any]:
    return _INTRINSICS.get(name) or getattr(np, name)


def storage(dtype: Dtype) -> Any:
    return np.dtype(_STORAGE.get(dtype.scalar, dtype.scalar))


def convert(value: Any, dtype: Dtype) -> Any:
    if dtype.is_index:
        if dtype.scalar == "bool":
            return int(bool(value))
        low, high = dtype.range
        whole = value if type(value) is int else int(value) if math.isfinite(value) else low
        return whole if low <= whole <= high else (whole - low) % (high - low + 1) + low
    result = np.asarray(value).astype(storage(dtype))
    if dtype.scalar == "bfloat16":
        bits = result.view(np.uint32)
        nearest_even = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32)
        result = np.where(np.isnan(result), result, nearest_even.view(np.float32))
    return result[()]


def bit_cast(value: Any, source: Dtype, target: Dtype) -> Any:
    raw = np.asarray(value, storage(source))
    if source.scalar == "bfloat16":
        raw = np.asarray(raw.view(np.uint32) >> 16, np.uint16)
    if target.scalar == "bfloat16":
        return np.asarray(raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)[()]
    if target.scalar == "bool":  # any byte but 0 is true
        return convert(raw[()] != 0, target)
    return convert(raw.view(storage(target))[()], target)


def integer_operation(op: str, a: int, b: int) -> int:
    """The result is exact in the low 64 bits, which is all that any dtype keeps."""
    if op in ("min", "max"):
        return min(a, b) if op == "min" else max(a, b)
    if op in ("**", "<<", ">>"):
        if b < 0:
            raise InvalidError(f"the right side of an integer `{op}` is negative")
        return pow(a, b, 2**64) if op == "**" else int(OPERATORS[op](a, min(b, 64)))
    return int(OPERATORS[op](a, b))
