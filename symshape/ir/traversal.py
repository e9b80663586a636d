"""Visiting, rewriting and cloning."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from .expr import Node, Var

_N = TypeVar("_N", bound=Node)


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all below it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if node._children:
            pending += reversed(node.children())


def rewrite(node: _N, rule: Callable[[Node], Node | None]) -> _N:
    """Build a copy from the leaves up. `rule` sees each new node, and may give a replacement.

    Variables and buffers are shared with the original, which is left as it was.
    """
    changes: dict[str, Any] = {}
    for name in node._children:
        child = getattr(node, name)
        if isinstance(child, tuple):
            changes[name] = tuple([rewrite(c, rule) for c in child])
        else:
            changes[name] = rewrite(child, rule)
    copy = node if isinstance(node, Var) else replace(node, **changes)
    result = rule(copy)
    return copy if result is None else result  # type: ignore[return-value]


def clone(node: _N) -> _N:
    return rewrite(node, lambda _: None)
