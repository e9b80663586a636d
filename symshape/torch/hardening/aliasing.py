"""`contiguous` and `reshape` copy at some sizes and share memory at others. A write can tell.

A later trace does one or the other everywhere.
"""

from collections.abc import Iterator
from operator import getitem
from typing import Any

import torch
from torch.fx import Graph, Node

from symshape_solver import Condition, compare

from ...layout import predicates
from ..programs.domain import Domain
from .steps import arguments, traced

_aten = torch.ops.aten
_MAY_COPY = (
    _aten.contiguous.default,
    _aten.reshape.default,
    _aten.reshape_as.default,
    _aten.flatten.using_ints,
    _aten.ravel.default,
)


def sharing_questions(graph: Graph, domain: Domain) -> Iterator[Condition]:
    """Yield the questions that decide about a copy, for each copy that a write could tell."""
    copies = [node for node in graph.nodes if node.target in _MAY_COPY]
    writes = [(node, each) for node in graph.nodes for each in _written(node)] if copies else []
    for copy in copies if writes else ():
        if any(write > copy and _can_tell(copy, write, target) for write, target in writes):
            yield from _questions(domain, traced(copy.args[0]))


def _written(node: Any) -> list[Node]:
    if not isinstance(node.target, torch._ops.OpOverload) or not node.target._schema.is_mutable:
        return []
    given, declared = arguments(node), node.target._schema.arguments
    names = [each.name for each in declared if each.alias_info and each.alias_info.is_write]
    return [given[name] for name in names if isinstance(given[name], Node)]


def _source(node: Any) -> Node | None:
    """Find the tensor whose memory this one may share."""
    returns = node.target._schema.returns if isinstance(node.target, torch._ops.OpOverload) else ()
    if node.target is getitem:
        return node.args[0] if _source(node.args[0]) else None
    return node.all_input_nodes[0] if returns and returns[0].alias_info else None


def _views(root: Node, without: Node | None = None) -> set[Node]:
    found, pending = {root}, [root]
    while pending:
        node = pending.pop()
        new = [user for user in node.users if user is not without and _source(user) is node]
        found.update(new)
        pending += new
    return found


def _can_tell(copy: Node, write: Node, target: Node) -> bool:
    """It writes to one side of the copy, and the other side is read afterwards."""
    root = copy
    while source := _source(root):
        root = source
    before, after = _views(root, without=copy), _views(copy)
    if target in after and root.op == "placeholder":  # which the caller reads
        return True
    others = before if target in after else after if target in before else set()
    return any(user > write or user is write for node in others for user in node.users)


def _questions(domain: Domain, tensor: torch.Tensor) -> Iterator[Condition]:
    sizes: list[Any] = [domain.poly(size) for size in tensor.shape]
    strides: list[Any] = [domain.poly(stride) for stride in tensor.stride()]
    if any(each is None for each in sizes + strides):
        return
    if not domain.proves(is_contiguous := predicates.contiguous(sizes, strides)):
        yield is_contiguous
        yield from (compare(size, "==", 1) for size in sizes)
