"""Reads what the hooks of an autotuner or a kernel do. They are never run.

A hook is understood if all that it does is read its arguments, zero tensors that it names, and set
the blocks of descriptors. Any other could resize a tensor, break a promise or launch a kernel.
"""

import ast
import builtins
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..semantics.values import Function, Integer, Named, Nothing, Real, Text, Value, leaves

_BUILTINS = "abs bool hasattr int isinstance len list max min print range tuple".split()
_FUNCTIONS = frozenset(f"builtins.{name}" for name in _BUILTINS)
_METHODS = frozenset("cdiv element_size get next_power_of_2 numel size stride".split())
_STATEMENTS = ast.Assert, ast.Assign, ast.Expr, ast.For, ast.If, ast.Pass, ast.Return

Evaluate = Callable[[ast.expr], Value | None]


@dataclass(frozen=True)
class Hooks:
    """This is all that a launch's hooks do, if they `are_understood`.

    The `reset` tensors are zeroed too, but that is known to break no promise of this launch. Each
    autotuner that makes trial runs has an entry in `undone`, with the tensors that it puts back.
    """

    zeroed: frozenset[str] = frozenset()
    set_blocks: bool = False
    are_understood: bool = True
    reset: frozenset[str] = frozenset()
    undone: tuple[frozenset[str], ...] = ()

    def __or__(self, other: "Hooks") -> "Hooks":
        return Hooks(
            self.zeroed | other.zeroed,
            self.set_blocks or other.set_blocks,
            self.are_understood and other.are_understood,
            self.reset | other.reset,
            self.undone + other.undone,
        )

    @property
    def written(self) -> frozenset[str]:
        return self.zeroed | self.reset

    def undo(self, name: str) -> bool:
        """Tell whether the trial runs leave no trace in this tensor."""
        return all(name in names for names in self.undone)


NOT_UNDERSTOOD = Hooks(set_blocks=True, are_understood=False)


def read_hooks(hooks: Iterable[Value | None], evaluate: Evaluate = lambda _: None) -> Hooks:
    """`evaluate` works out an expression at the top level of the hooks' file."""
    found = Hooks()
    for hook in hooks:
        if isinstance(hook, Function):
            found |= _Reader(hook, evaluate).read()
        elif not (isinstance(hook, Nothing) or _is_harmless(hook)):
            return NOT_UNDERSTOOD
    return found


def _is_harmless(function: Value | None) -> bool:
    return isinstance(function, Named) and function.path in _FUNCTIONS


class _Reader:
    def __init__(self, hook: Function, evaluate: Evaluate) -> None:
        self._hook, self._evaluate = hook, evaluate
        body = hook.node.body
        parts = body if isinstance(body, list) else [body]
        self._nodes = [node for part in parts for node in ast.walk(part)]
        names = (node for node in self._nodes if isinstance(node, ast.Name))
        self._assigned = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        stars = hook.node.args.vararg, hook.node.args.kwarg
        self._locals = {*self._assigned, *hook.names, *(each.arg for each in stars if each)}

    def read(self) -> Hooks:
        is_decorated = bool(getattr(self._hook.node, "decorator_list", ()))
        if is_decorated or not all(self._is_plain(name) for name in self._hook.defaults):
            return NOT_UNDERSTOOD
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        zeroing = {call: name for call in calls if (name := self._zeroed_by(call))}
        accounted = {*zeroing, *(call.func for call in zeroing)}
        if not all(node in accounted or self._only_reads(node) for node in self._nodes):
            return NOT_UNDERSTOOD
        attributes = {node.attr for node in self._nodes if isinstance(node, ast.Attribute)}
        return Hooks(frozenset(zeroing.values()), "block_shape" in attributes)

    def _zeroed_by(self, call: ast.Call) -> str | None:
        """Return `name`, if the call is `arguments[name].zero_()`."""
        match call.func:
            case ast.Attribute(ast.Subscript(ast.Name(table), key), "zero_"):
                if [table] != self._hook.names[:1] or table in self._assigned:
                    return None
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    return key.value
                if isinstance(key, ast.Name) and isinstance(name := self._outer(key.id), Text):
                    return name.value
        return None

    def _only_reads(self, node: ast.AST) -> bool:
        """Setting a descriptor's block counts too."""
        match node:
            case ast.Name(name):
                return name in self._locals or self._is_plain(name)
            case ast.Call(keywords=[_, *_]):  # as in `min(..., key=function)`
                return False
            case ast.Call(ast.Name(name)):
                return _is_harmless(self._outer(name))
            case ast.Call(ast.Attribute(attr=method)):
                return method in _METHODS
            case ast.Attribute(attr=name, ctx=context):
                is_read = isinstance(context, ast.Load) and not name.endswith("_")
                return is_read or name == "block_shape"
            case ast.Subscript(value, ctx=ast.Store() | ast.Del()):
                return isinstance(value, ast.Attribute) and value.attr == "block_shape"
            case ast.Call() | ast.Lambda():
                return False
        return isinstance(node, _STATEMENTS) or not isinstance(node, ast.stmt)

    def _is_plain(self, name: str) -> bool:
        """Tell whether the name's value is no tensor, kernel or function of the user's."""
        value = self._default(name) if name in self._hook.defaults else self._outer(name)
        kinds = Integer, Named, Nothing, Real, Text
        return value is not None and all(isinstance(each, kinds) for each in leaves(value))

    def _default(self, name: str) -> Value | None:
        value = self._hook.defaults[name]
        return self._evaluate(value) if isinstance(value, ast.expr) else value

    def _outer(self, name: str) -> Value | None:
        """Return the value of a name from outside the hook."""
        if name in self._locals:
            return None
        closure = self._hook.closure or {}
        found = closure[name] if name in closure else self._hook.module.lookup(name)
        if isinstance(found, ast.expr):
            return self._evaluate(found)
        return Named(f"builtins.{name}") if found is None and hasattr(builtins, name) else found
