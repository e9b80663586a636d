"""Values that mean something at some points only, such as a layout where no size is negative.

They compute as any `SymInt` or `SymBool` does, and pass their domain on to each result. `prove`
then looks for witnesses in the domain alone, and lists it with its answer. These are subclasses so
that other values pay nothing for it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from symshape_solver import Condition, all_of, substitute_in

from .values import SymBool, SymInt

Domain = tuple[Callable[[], Condition], ...]  # few are ever asked for, so each is a function

_V = TypeVar("_V", SymInt, SymBool)


def _state(value: PartialInt | PartialBool) -> dict[str, Any]:
    """The domain's functions may read the environment, so they are called before it is left."""
    return value._fields() | {"_domain": _known([part() for part in value._domain])}


def _known(conditions: list[Condition]) -> Domain:
    return (partial(all_of, conditions),) if conditions else ()


def _domain_after(value: PartialInt | PartialBool, values: Mapping[Any, Any]) -> Domain:
    polys = value._replacements(values)
    own = _known([substitute_in(part(), polys) for part in value._domain])
    return (*own, *domain_of(*values.values()))


class PartialInt(SymInt):
    __slots__ = ("_domain",)
    _domain: Domain
    __getstate__ = _state

    def subs(self, values: Mapping[Any, Any]) -> SymInt:
        return restricted(super().subs(values), _domain_after(self, values))


class PartialBool(SymBool):
    __slots__ = ("_domain",)
    _domain: Domain
    __getstate__ = _state

    def subs(self, values: Mapping[Any, Any]) -> SymBool:
        return restricted(super().subs(values), _domain_after(self, values))


def domain_of(*values: object) -> Domain:
    limited = (value for value in values if isinstance(value, PartialInt | PartialBool))
    return tuple(dict.fromkeys(part for value in limited for part in value._domain))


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
