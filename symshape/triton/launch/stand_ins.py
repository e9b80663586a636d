"""The user's heuristics see symbolic values, and must not be able to tell them from real ones."""

import dis
import sys
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from ...errors import UnsupportedError
from ...tensor.tensor import SymTensor

_CLASSES_OF_NUMBERS = {"int", "bool", "Integral", "Number", "SymInt"}


class StandIn:
    """It makes a `SymTensor` pass for one of PyTorch's, with the very dtype that such a one has."""

    def __init__(self, tensor: SymTensor) -> None:
        self.tensor = tensor

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return sys.modules["torch"].Tensor

    @property
    def dtype(self) -> Any:
        return getattr(sys.modules["torch"], self.tensor._dtype)

    def __getattr__(self, name: str) -> Any:
        is_special = name.startswith("__")
        if not is_special and hasattr(self.__class__, name) != hasattr(self.tensor, name):
            raise UnsupportedError(f"a wrapper asks a tensor for `{name}`, which is not modelled")
        return getattr(self.tensor, name)

    def __len__(self) -> int:
        return len(self.tensor)


def stand_in(value: Any) -> Any:
    """Code that has not imported PyTorch cannot ask whether something is of its classes."""
    if isinstance(value, SymTensor) and "torch" in sys.modules:
        return StandIn(value)
    if type(value) in (tuple, list):
        return type(value)(map(stand_in, value))
    return value


def refuse_type_tests(function: Any) -> None:
    """Refuse code that asks whether a number is an `int` or is `True`, which a symbol is not."""
    for code in _code_of(function):
        names = set(code.co_names)
        asks_class = "type" in _loaded_globals(code) or (
            "isinstance" in names and not names.isdisjoint(_CLASSES_OF_NUMBERS)
        )
        steps = pairwise(dis.get_instructions(code))
        if asks_class or any(isinstance(a.argval, bool) and b.opname == "IS_OP" for a, b in steps):
            cause = "tests a value's class or identity, which differs for a symbol"
            raise UnsupportedError(f"`{code.co_name}` at line {code.co_firstlineno} {cause}")


def _loaded_globals(code: CodeType) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}


def _code_of(function: Any) -> Iterator[CodeType]:
    """Yield the function's code, and that of the functions of its module which it names."""
    seen: set[CodeType] = set()
    pending = [function.__code__] if isinstance(function, FunctionType) else []
    while pending:
        if (code := pending.pop()) not in seen:
            seen.add(code)
            yield code
            pending += (inner for inner in code.co_consts if isinstance(inner, CodeType))
            for name in _loaded_globals(code):
                other = function.__globals__.get(name)
                if isinstance(other, FunctionType) and other.__globals__ is function.__globals__:
                    pending.append(other.__code__)
