"""Quotients and remainders of sizes that may be negative. Python rounds down, and others do not."""

from operator import add, floordiv, mod, sub
from typing import Any

import torch
from torch.fx import Node

from symshape_solver import compare, remainder

from ..programs.domain import Domain
from .steps import Steps, traced


def spell_out_divisions(step: Steps, domain: Domain) -> None:
    for operator, rewrite in ((floordiv, _quotient), (mod, _remainder)):
        for node in step.graph.find_nodes(op="call_function", target=operator):
            if isinstance(traced(node), torch.SymInt):
                rewrite(step.before(node), domain, node)


def _quotient(step: Steps, domain: Domain, node: Node) -> None:
    """ONNX rounds toward zero. a//b == (a - a % b)//b, which needs no rounding."""
    top, bottom = node.args
    if _is_natural(domain, traced(top)) and _is_natural(domain, traced(bottom)):
        return
    a, b = domain.poly(traced(top)), domain.poly(traced(bottom))
    if a is None or b is None or not domain.proves(compare(remainder(a, b), "==", 0)):
        node.update_arg(0, step(sub, top, step(mod, top, bottom)))


def _remainder(step: Steps, domain: Domain, node: Node) -> None:
    """Inductor uses C's `%` once a guard says that a >= 0. (a % b + b) % b suits both kinds."""
    top, bottom = node.args
    a = domain.poly(traced(top))
    if a is None or domain.always(a, ">=", 0) or domain.always(a, "<=", 0):
        return
    if not all(_corrects(user, bottom) for user in node.users):
        node.update_arg(0, step(add, step(mod, top, bottom), bottom))


def _corrects(node: Node, bottom: Any) -> bool:
    is_shifted = node.target is add and node.args[1] == bottom
    return is_shifted and all(user.target is mod and user.args[1] == bottom for user in node.users)


def _is_natural(domain: Domain, value: Any) -> bool:
    if isinstance(value, int):
        return value >= 0
    if (poly := domain.poly(value)) is not None:
        return domain.always(poly, ">=", 0)
    return bool(value.node.shape_env.bound_sympy(value.node.expr).lower >= 0)
