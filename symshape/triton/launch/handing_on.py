"""Recognises a library's own launcher, such as a cache, that hands each launch on unchanged.

Its text can show only that nothing plainly changes the launch. The rest is a given of the proof.
"""

import ast
import inspect
from collections.abc import Iterator
from types import FunctionType

from ...errors import SymshapeError
from ..semantics.live import class_in_triton, live_function

_PLAIN = "self.fn.run(*args, **kwargs)"
_TUNED = "self.fn.run(*args, **kwargs, **config.all_kwargs())"
_READERS = ("enumerate", "len", "zip", "self.prune_configs", "self.policy")


def hands_on(wrapper: object) -> bool:
    """Return whether its `run` gives the kernel that it wraps the arguments that it got."""
    return _runs_only(wrapper, _PLAIN)


def hands_on_tuned(wrapper: object) -> bool:
    """Its cache may have other keys than Triton's, so what pruning drops could come back."""
    bases = {(kind.__module__, kind.__name__) for kind in type(wrapper).__mro__}
    if ("triton.runtime.autotuner", "Autotuner") not in bases:
        return False
    return (
        _is_tritons(wrapper, "prune_configs")
        and vars(wrapper).get("early_config_prune") is None
        and _runs_only(wrapper, _TUNED)
    )


def _is_tritons(wrapper: object, method: str) -> bool:
    owners = (kind.__module__ for kind in type(wrapper).__mro__ if method in vars(kind))
    return next(owners, "").startswith("triton.") and method not in vars(wrapper)


def _runs_only(wrapper: object, call: str) -> bool:
    run = inspect.getattr_static(wrapper, "run", None)
    if class_in_triton(wrapper) or not _is_tritons(wrapper, "__getitem__"):
        return False
    if not isinstance(run, FunctionType) or hasattr(run, "__wrapped__"):
        return False
    try:
        node = live_function(run, is_jitted=False).node
    except SymshapeError:
        return False
    parts = list(ast.walk(node))
    runs = [part for part in parts if isinstance(part, ast.Attribute) and part.attr == "run"]
    calls = [part for part in parts if isinstance(part, ast.Call) and ast.unparse(part) == call]
    if ast.unparse(node.args) != "self, *args, **kwargs" or (len(runs), len(calls)) != (1, 1):
        return False
    compiled = [p.targets[0] for p in parts if isinstance(p, ast.Assign) and p.value is calls[0]]
    reads = {read for part in parts for read in _only_read_by(part)}
    for part in parts:
        match part:
            case ast.Name("args" | "kwargs") if part not in reads:
                return False
            case ast.Attribute(attr="fn" | "configs" | "kwargs", ctx=ast.Store()):
                return False
            case ast.Call(ast.Attribute(attr="Config") | ast.Name("Config")):
                return False
            case ast.Call(ast.Subscript(ast.Name(name))) if name in map(ast.unparse, compiled):
                pass  # it repeats the launch from its cache
            case ast.Call(ast.Subscript()):
                return False
    return True


def _only_read_by(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Starred(value) | ast.keyword(None, value) | ast.Subscript(value, _, ast.Load()):
            yield value
        case ast.Dict(keys, values):
            yield from (value for key, value in zip(keys, values, strict=True) if key is None)
        case ast.Compare():
            yield from node.comparators
        case ast.Call() if ast.unparse(node.func) in _READERS:
            yield from node.args
