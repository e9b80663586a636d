"""Proofs and counterexamples about tensors whose sizes are symbols.

The names here are the public interface. The subpackages are internal.
"""

from typing import TYPE_CHECKING, Any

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
from .symbolic.env import ShapeEnv
from .symbolic.functions import (
    definitely_false,
    definitely_true,
    guard_or_false,
    guard_or_true,
    sym_ite,
    sym_max,
    sym_min,
    sym_not,
)
from .symbolic.results import Check, Satisfiability, Verdict
from .symbolic.values import SymBool, SymInt
from .tensor import SymTensor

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
    "check_non_overlapping",
    "contiguous_strides",
    "definitely_false",
    "definitely_true",
    "guard_or_false",
    "guard_or_true",
    "sym_ite",
    "sym_max",
    "sym_min",
    "sym_not",
]

if TYPE_CHECKING:
    from .queries.answer import answer
else:

    def __getattr__(name: str) -> Any:
        """`answer` needs Pydantic, which takes longer to import than all the rest."""
        if name != "answer":
            raise AttributeError(f"module 'symshape' has no attribute {name!r}")
        from .queries.answer import answer

        globals()["answer"] = answer
        return answer
