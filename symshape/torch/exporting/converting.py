"""Keeps `int()` and `float()` of a size symbolic, where PyTorch would freeze the size.

Python lets `__int__` return only a plain number. So a trace just notes the modules in which one is
called. The next trace runs their functions with those calls redirected, by `calls.py`, and has the
results pass for plain numbers. A model that converts no size is traced once, as it is.
In the same way, `for i in range(0, n, 64)` fixes only the number of its rounds.
"""

import builtins
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from traceback import walk_tb
from types import CodeType, FrameType, FunctionType
from typing import Any
from unittest.mock import patch

import numpy
import torch
from torch import SymFloat, SymInt
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, statically_known_true
from torch.utils._sympy.functions import IntTrueDiv

from .. import origins
from .calls import callees, functions_around, redirections
from .classes import PLAIN_NUMBERS, class_for, passing_for_plain

_FREEZING = (
    (SymInt, "__int__"),
    (SymInt, "__index__"),  # `float(n)` calls it
    (SymFloat, "__int__"),
    (SymFloat, "__float__"),
)
_ARITHMETIC = (
    "add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow lshift "
    "rlshift rshift rrshift and rand or ror neg pos abs floor ceil trunc round sym_max sym_min"
).split()
_NAMES = {name: f"_symshape_{name}" for name in ("int", "float", "range", "type")}

# While calls are redirected in this thread, it has their results by identity.
_results: ContextVar[dict[int, Any] | None] = ContextVar("symshape_converted", default=None)


class Conversions:
    """It serves all the traces of one export."""

    def __init__(self) -> None:
        self._seen: set[CodeType] = set()
        self._new: list[FrameType] = []  # those that convert, and their callers in the same module
        self._codes: dict[FunctionType, CodeType] = {}
        self._before_trial: dict[FunctionType, CodeType] | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as patches:
            for owner, name in _FREEZING:
                stock = getattr(owner, name)
                patches.callback(setattr, owner, name, stock)
                setattr(owner, name, self._noting(stock))
            patches.enter_context(passing_for_plain())
            if self._codes:
                patches.enter_context(_redirecting(self._codes))
            yield

    def call_for_another_trace(self, error: Exception | None) -> bool:
        """Ask after each trace. A model that needs a plain number, as for a key, gets it again."""
        if self._new:
            self._before_trial = dict(self._codes)
            self._codes.update(redirections(functions_around(self._new), _NAMES))
            self._new.clear()
            return True
        before, self._before_trial = self._before_trial, None
        if before is None or error is None or isinstance(error, GuardOnDataDependentSymNode):
            return False
        if failed := any(origins.is_users(frame) for frame, _ in walk_tb(error.__traceback__)):
            self._codes = before
        return failed

    def _noting(self, stock: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def convert(value: Any) -> Any:
            caller = sys._getframe(1)
            is_new = origins.is_users(caller) and caller.f_code not in self._seen
            if is_new and _is_dynamic(value) and _converts_here(caller):
                self._seen.add(caller.f_code)
                self._new += (f for f in origins.stack() if f.f_globals is caller.f_globals)
            return stock(value)

        return convert


def _is_dynamic(value: Any) -> bool:
    return (
        type(value) in PLAIN_NUMBERS
        and type(value.node) is SymNode
        and not value.node.expr.is_number
    )


def _converts_here(frame: FrameType) -> bool:
    return any(
        load.argval != "type" and load.positions and load.positions.lineno == frame.f_lineno
        for load in callees(frame.f_code, _NAMES)
    )


@contextmanager
def _redirecting(codes: dict[FunctionType, CodeType]) -> Iterator[None]:
    # These stay, since a closure that is made during the trace may outlive it.
    vars(builtins).update(zip(_NAMES.values(), (_int, _float, _range, _type), strict=True))
    with ExitStack() as patches:
        patches.callback(_results.reset, _results.set({}))
        for function, code in codes.items():
            patches.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = code
        for owner in PLAIN_NUMBERS:
            text = _as_text(owner.__repr__)
            methods = {
                name: _passing_on(getattr(owner, name))
                for name in vars(owner).keys() & map("__{}__".format, _ARITHMETIC)
            }
            methods |= {"__getattribute__": _attribute, "__repr__": text}
            patches.enter_context(patch.multiple(owner, **methods))
        yield


def _int(*args: Any, **options: Any) -> Any:
    if not _are_one_size(args, options):
        return int(*args, **options)
    (value,) = args
    if type(value) is SymInt:
        return _result(value)
    if not isinstance(value.node.expr, IntTrueDiv):
        return _result(math.trunc(value))
    # PyTorch would simplify `trunc(a / b)` to `a // b`, whatever their signs.
    if statically_known_true(value >= 0):
        return _result(math.floor(value))
    return _result(torch.sym_max(math.floor(value), 0) + torch.sym_min(math.ceil(value), 0))  # type: ignore[no-untyped-call]


def _float(*args: Any, **options: Any) -> Any:
    if not _are_one_size(args, options):
        return float(*args, **options)
    return _result(torch.sym_float(*args))  # type: ignore[no-untyped-call]


def _range(*args: Any) -> Iterable[Any]:
    """A loop needs the number of its rounds, and not the values of its ends."""
    is_symbolic = any(_are_one_size((each,), {}) for each in args)
    if not is_symbolic or len(args) > 3 or not all(type(each) in (int, SymInt) for each in args):
        return range(*args)
    start, stop, step = (*args, 1)[:3]
    if step > 0:
        rounds = (stop - start + step - 1) // step
    elif step < 0:
        rounds = (start - stop - step - 1) // -step
    else:
        return range(*args)
    counts = range(rounds) if rounds > 0 else ()
    return (_result(start + count * step) if count else _result(start) for count in counts)


def _type(*args: Any, **options: Any) -> Any:
    found = type(*args, **options)
    return PLAIN_NUMBERS[found] if _are_one_size(args, options) else found


def _are_one_size(args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Dynamo, which traces the branches of a `torch.cond`, has its own `int`."""
    if torch.compiler.is_dynamo_compiling() or _results.get() is None:
        return False
    return len(args) == 1 and not options and _is_dynamic(args[0])


def _result(value: Any) -> Any:
    """It is a new object, so that it can be told from the size that went in."""
    results = _results.get()
    if results is not None and type(value) in PLAIN_NUMBERS:
        value = type(value)(value.node)
        results[id(value)] = value
    return value


def _passing_on(stock: Callable[..., Any]) -> Any:
    def calculate(*args: Any) -> Any:
        """What is computed from a converted size is a plain number too."""
        result, results = stock(*args), _results.get() or ()
        return _result(result) if any(id(each) in results for each in args) else result

    return calculate


def _attribute(value: Any, name: str) -> Any:
    if name == "__class__":
        return class_for(value, sys._getframe(1))
    if id(value) in (_results.get() or ()) and origins.is_users(sys._getframe(1)):
        # NumPy, and a method such as `bit_length`, do need its value.
        if name == "__array__":
            return numpy.array(PLAIN_NUMBERS[type(value)](value)).__array__
        if hasattr(PLAIN_NUMBERS[type(value)], name) and not hasattr(type(value), name):
            return getattr(PLAIN_NUMBERS[type(value)](value), name)
    return object.__getattribute__(value, name)


def _as_text(stock: Callable[..., str]) -> Callable[[Any], str]:
    def text(value: Any) -> str:
        """The digits of a converted size do need its value."""
        if id(value) in (_results.get() or ()) and origins.is_users(origins.asking()[1]):
            return repr(PLAIN_NUMBERS[type(value)](value))
        return stock(value)

    return text


def sealed(node: Any) -> Any:
    """SymPy would make `n * 0.7 * 10` into `7.0 * n`, which may round to another integer.

    A division by 1.0 changes no float, and SymPy does not look through it.
    """
    is_open = node.pytype is float and (node.expr.is_Add or node.expr.is_Mul)
    return node.float_truediv(node.wrap_float(1.0)) if is_open else node
