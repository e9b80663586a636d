"""In a deep copy, a value moves to its environment's copy if there is one, and otherwise stays.

`deepcopy` may reach the value first. The value then waits in the memo for the environment.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .env import ShapeEnv

Memo = dict[Any, Any]


def when_copied(env: ShapeEnv | None, memo: Memo, move: Callable[[ShapeEnv], None]) -> None:
    if env is None:
        return
    if id(env) in memo:
        move(memo[id(env)])
    else:
        memo.setdefault((__name__, env), []).append(move)


def announce_copy(env: ShapeEnv, twin: ShapeEnv, memo: Memo) -> None:
    memo[id(env)] = twin
    for move in memo.pop((__name__, env), ()):
        move(twin)
