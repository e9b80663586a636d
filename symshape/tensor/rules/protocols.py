"""Other spellings of the operators: Python's syntax, and PyTorch's synonyms."""

from numbers import Number
from typing import Any

from ...symbolic.attempts import attempt
from ...symbolic.values import SymBool, SymInt
from ..tensor import SymTensor, without_torch_tensors
from . import elementwise, in_place, joining, views  # noqa: F401  (the synonyms need their rules)

_ARITHMETIC = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}


def _binary(name: str, *, reflected: bool = False) -> Any:
    def method(self: SymTensor, other: Any) -> Any:
        if not isinstance(other, SymTensor | SymInt | SymBool | Number):
            (other,) = without_torch_tensors((other,))
            if not isinstance(other, SymTensor):
                return NotImplemented
        operator = getattr(SymTensor, name)
        return operator(other, self) if reflected else operator(self, other)

    return method


def _reflected_quotient(divisor: SymTensor, dividend: Any) -> Any:
    return divisor.reciprocal() * dividend  # as PyTorch computes it


def _plain(name: str) -> Any:
    return lambda *args: getattr(SymTensor, name)(*args)


_METHODS = {
    **{f"__{syntax}__": _binary(name) for syntax, name in _ARITHMETIC.items()},
    **{f"__r{syntax}__": _binary(name, reflected=True) for syntax, name in _ARITHMETIC.items()},
    **{f"__i{syntax}__": _binary(f"{name}_") for syntax, name in _ARITHMETIC.items()},
    **{f"__{name}__": _binary(name) for name in "eq ne lt le gt ge matmul".split()},
    **{f"__{name}__": _plain(name) for name in "neg abs getitem setitem".split()},
    "__rmatmul__": _binary("matmul", reflected=True),
    "__rtruediv__": lambda self, other: attempt(_reflected_quotient, self, other),
    "__invert__": _plain("bitwise_not"),
    "__pos__": lambda self: self,
    "T": property(lambda self: self.permute(range(self.ndim)[::-1])),
    "mT": property(lambda self: self.transpose(-2, -1)),
}
for _name, _method in _METHODS.items():
    setattr(SymTensor, _name, _method)

# PyTorch's second names. Each shares the operator, and so the table, of the first.
_SYNONYMS = {
    "absolute": "abs",
    **{f"arc{name}": f"a{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()},
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "moveaxis": "movedim",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "subtract": "sub",
    "swapdims": "transpose",
}
for _name, _first in _SYNONYMS.items():
    for _suffix in ("", "_"):
        if _operator := getattr(SymTensor, _first + _suffix, None):
            setattr(SymTensor, _name + _suffix, _operator)
