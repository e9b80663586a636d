"""ONNX rounds a quotient of sizes toward zero, where Python rounds it down."""

from operator import floordiv, mod, sub
from typing import Any

import torch

from ..programs.domain import Domain
from .steps import Steps, traced


def make_divisions_exact(step: Steps, domain: Domain) -> None:
    """a//b == (a - a % b)//b, which needs no rounding. Every route has Python's remainder."""
    for node in step.graph.find_nodes(op="call_function", target=floordiv):
        top, bottom = node.args
        if not isinstance(traced(node), torch.SymInt) or _is_exact(top, bottom):
            continue
        if not (_is_natural(domain, traced(top)) and _is_natural(domain, traced(bottom))):
            step.before(node)
            node.update_arg(0, step(sub, top, step(mod, top, bottom)))


def _is_exact(top: Any, bottom: Any) -> bool:
    if getattr(top, "target", None) is not sub:
        return False
    whole, rest = top.args
    return getattr(rest, "target", None) is mod and rest.args == (whole, bottom)


def _is_natural(domain: Domain, value: Any) -> bool:
    if isinstance(value, int):
        return value >= 0
    if (poly := domain.poly(value)) is not None:
        return domain.always(poly, ">=", 0)
    return bool(value.node.shape_env.bound_sympy(value.node.expr).lower >= 0)
