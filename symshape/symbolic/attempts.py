"""Calls that keep their guards only if they succeed.

Until the outermost attempt ends, its guards are facts in its own thread alone. Taking them back
later would not do: another thread might have relied on one, and so not recorded it itself.
"""

from __future__ import annotations

from collections.abc import Callable
from threading import local
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar

from symshape_solver import Facts

from ..guards.guard import Guard

if TYPE_CHECKING:
    from .env import ShapeEnv

_P = ParamSpec("_P")
_T = TypeVar("_T")


class PendingGuard(NamedTuple):
    """`facts` are `base`, which the threads share, and this attempt's guards up to this one."""

    env: ShapeEnv
    kind: list[Guard]
    guard: Guard
    base: Facts
    facts: Facts


class _State(local):
    pending: list[PendingGuard] | None = None  # None outside an attempt


state = _State()


def attempt(function: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Call the function. If it raises, the guards and assumptions that it made are dropped."""
    outer = state.pending
    pending = state.pending = [] if outer is None else outer
    earlier = len(pending)
    try:
        result = function(*args, **kwargs)
    except BaseException:
        del pending[earlier:]
        raise
    finally:
        state.pending = outer
    if outer is None and pending:
        for env in dict.fromkeys(entry.env for entry in pending):
            env._commit([entry for entry in pending if entry.env is env])
    return result


def facts_with(pending: list[PendingGuard], env: ShapeEnv, base: Facts) -> Facts:
    """Add the environment's pending guards to `base`, its shared facts."""
    for at in reversed(range(len(pending))):
        if (last := pending[at]).env is env:
            if last.base is not base:  # a symbol was declared, or another thread added a fact
                facts = base.assuming(e.guard._passes for e in pending if e.env is env)
                last = pending[at] = last._replace(base=base, facts=facts)
            return last.facts
    return base
