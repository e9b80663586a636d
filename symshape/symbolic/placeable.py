"""Lets a `ShapeEnv` take the IR's expressions, which are in a layer above it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, TypeVar

if TYPE_CHECKING:
    from .env import ShapeEnv

_Result_co = TypeVar("_Result_co", covariant=True)


class Placeable(Protocol[_Result_co]):
    """It is an expression whose variables get their ranges from `at`, its place in a program."""

    def _simplified_in(self, env: ShapeEnv, at: object) -> _Result_co: ...
    def _bounds_in(self, env: ShapeEnv, at: object) -> tuple[int | None, int | None]: ...


def is_placeable(value: object, at: object) -> TypeGuard[Placeable[Any]]:
    if hasattr(type(value), "_simplified_in"):
        return True
    if at is not None:
        raise TypeError(f"`at` is for an IR expression, not {type(value).__name__}; use ir.as_expr")
    return False
