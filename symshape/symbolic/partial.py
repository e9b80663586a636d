"""Values that mean something at some points only, such as a layout where no size is negative.

They compute as any `SymInt` or `SymBool` does, and pass their domain on to each result. `prove`
then looks for witnesses in the domain alone, and lists it with its answer. These are subclasses so
that other values pay nothing for it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from symshape_solver import Condition

from .values import SymBool, SymInt

Domain = tuple[Callable[[], Condition], ...]  # few are ever asked for, so each is a function

_V = TypeVar("_V", SymInt, SymBool)


class PartialInt(SymInt):
    __slots__ = ("_domain",)
    _domain: Domain


class PartialBool(SymBool):
    __slots__ = ("_domain",)
    _domain: Domain


def domain_of(*values: object) -> Domain:
    partial = (value for value in values if isinstance(value, PartialInt | PartialBool))
    return tuple(dict.fromkeys(part for value in partial for part in value._domain))


def restricted(value: _V, domain: Domain) -> _V:
    if not domain:
        return value
    result = PartialInt(value) if isinstance(value, SymInt) else PartialBool(value)
    result._domain = domain
    return result


def _passing_on(method: Callable[..., Any]) -> Callable[..., Any]:
    def operator(*operands: object) -> Any:
        result: Any = method(*operands)
        if isinstance(result, SymInt | SymBool):
            return restricted(result, domain_of(*operands))  # type: ignore[type-var]
        return result

    return operator


_BINARY = "add sub mul floordiv mod pow lshift rshift and or xor".split()
_OTHERS = "neg abs invert eq ne lt le gt ge".split()
for _class, _base in ((PartialInt, SymInt), (PartialBool, SymBool)):
    for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS):
        if _method := vars(_base).get(f"__{_name}__"):
            setattr(_class, f"__{_name}__", _passing_on(_method))
