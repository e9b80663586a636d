"""Gives `round(n, -1)`, `n // 0.1` and `n % 2.5` Python's meaning while a model is traced.

PyTorch takes the first for `n`. It takes the second for `floor(n / 0.1)`, but `1 // 0.1` is 9.0.
And it takes the third for a whole number. It has no `divmod(n, 4)` and no `~n` at all.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import get_ident
from typing import Any
from unittest.mock import patch

from torch import SymFloat, SymInt
from torch.utils._sympy.functions import ToFloat

_Number = int | float | SymInt | SymFloat
_SHORT = 2**24  # a float with such a numerator has exact multiples, up to 2**29 of itself


@contextmanager
def as_in_python() -> Iterator[None]:
    thread = get_ident()

    def mended(stock: Any, rule: Callable[..., Any]) -> Callable[..., Any]:
        def method(*args: Any) -> Any:
            result = rule(*args) if get_ident() == thread else None
            return stock(*args) if result is None else result

        return method

    with ExitStack() as patches:
        for (owner, name), rule in _RULES.items():
            patches.enter_context(patch.object(owner, name, mended(getattr(owner, name), rule)))
        for (owner, name), rule in _MISSING.items():
            patches.enter_context(patch.object(owner, name, rule, create=True))
        yield


def _rounded(n: Any, digits: Any = None) -> Any:
    """A tie goes to the even multiple."""
    if digits is None or digits >= 0:
        return None
    unit = 10 ** -int(digits)
    return (n + (unit // 2 - 1) + n // unit % 2) // unit * unit


def _quotient(a: Any, b: Any) -> float | None:
    """`a / b` can round to a whole number only if that multiple of `b` is not a float itself."""
    if type(b) is SymFloat:
        is_exact = isinstance(b.node.expr, ToFloat)
    else:
        is_exact = not isinstance(b, float) or b.is_integer() or _is_short(b)
    if is_exact or not isinstance(a, _Number):
        return None
    return float(a) // float(b)


def _remainder(a: Any, b: Any) -> float | None:
    are_numbers = all(isinstance(each, _Number) for each in (a, b))
    has_float = isinstance(a, float | SymFloat) or isinstance(b, float | SymFloat)
    return float(a) % float(b) if are_numbers and has_float else None


def _both(a: Any, b: Any) -> tuple[Any, Any]:
    return a // b, a % b


def _is_short(value: float) -> bool:
    return abs(value) < _SHORT and abs(value.as_integer_ratio()[0]) < _SHORT


_RULES: dict[tuple[type, str], Callable[..., Any]] = {
    (SymInt, "__round__"): _rounded,
    (SymInt, "__floordiv__"): _quotient,
    (SymFloat, "__floordiv__"): _quotient,
    (SymFloat, "__rfloordiv__"): lambda b, a: _quotient(a, b),
    **{(owner, "__mod__"): _remainder for owner in (SymInt, SymFloat)},
    **{(owner, "__rmod__"): lambda b, a: _remainder(a, b) for owner in (SymInt, SymFloat)},
}
_MISSING: dict[tuple[type, str], Callable[..., Any]] = {
    (SymInt, "__invert__"): lambda n: -1 - n,
    **{(owner, "__divmod__"): _both for owner in (SymInt, SymFloat)},
    **{(owner, "__rdivmod__"): lambda b, a: _both(a, b) for owner in (SymInt, SymFloat)},
}
