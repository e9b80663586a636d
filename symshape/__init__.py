"""Proofs and counterexamples about tensors whose sizes are symbols.

The public interface is the names here, and those in `__all__` of the subpackages that the manual
documents. Everything else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "Check",
    "ContradictionError",
    "Guard",
    "GuardSet",
    "InvalidError",
    "LimitError",
    "ParseError",
    "Satisfiability",
    "ShapeEnv",
    "SymBool",
    "SymInt",
    "SymTensor",
    "SymbolicShapeMeta",
    "SymshapeError",
    "UndecidedError",
    "UnsupportedError",
    "Verdict",
    "answer",
    "channels_last_strides",
    "check_disjoint",
    "check_kernel",
    "check_non_overlapping",
    "contiguous_strides",
    "definitely_false",
    "definitely_true",
    "guard_or_false",
    "guard_or_true",
    "next_power_of_2",
    "parse_kernel",
    "parse_kernels",
    "sym_ite",
    "sym_max",
    "sym_min",
    "sym_not",
]

# Each waits for its first use, so the command takes over Ctrl-C before anything slow is imported.
_NAMES = {
    ".analysis.safety.checks": "check_kernel",
    ".errors": "ContradictionError InvalidError LimitError ParseError SymshapeError UndecidedError"
    " UnsupportedError",
    ".guards.guard": "Guard",
    ".guards.guard_set": "GuardSet",
    ".layout.formats": "channels_last_strides contiguous_strides",
    ".layout.meta": "SymbolicShapeMeta",
    ".layout.overlap": "check_disjoint check_non_overlapping",
    ".loops.kernels": "parse_kernel parse_kernels",
    ".queries.answer": "answer",
    ".symbolic.env": "ShapeEnv",
    ".symbolic.functions": "definitely_false definitely_true guard_or_false guard_or_true"
    " next_power_of_2 sym_ite sym_max sym_min sym_not",
    ".symbolic.results": "Check Satisfiability Verdict",
    ".symbolic.values": "SymBool SymInt",
    ".tensor": "SymTensor",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from .analysis.safety.checks import check_kernel
    from .errors import (
        ContradictionError,
        InvalidError,
        LimitError,
        ParseError,
        SymshapeError,
        UndecidedError,
        UnsupportedError,
    )
    from .guards.guard import Guard
    from .guards.guard_set import GuardSet
    from .layout.formats import channels_last_strides, contiguous_strides
    from .layout.meta import SymbolicShapeMeta
    from .layout.overlap import check_disjoint, check_non_overlapping
    from .loops.kernels import parse_kernel, parse_kernels
    from .queries.answer import answer
    from .symbolic.env import ShapeEnv
    from .symbolic.functions import (
        definitely_false,
        definitely_true,
        guard_or_false,
        guard_or_true,
        next_power_of_2,
        sym_ite,
        sym_max,
        sym_min,
        sym_not,
    )
    from .symbolic.results import Check, Satisfiability, Verdict
    from .symbolic.values import SymBool, SymInt
    from .tensor import SymTensor
else:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'symshape' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
