"""The one IR: loop nests over buffers whose sizes are `SymInt`s.

Read `expr.py` and `stmt.py` first. Nodes hash by identity, so two equal loads are two accesses.
`kernel.py` makes a program of them, and `interpreter.py` defines what that means. `source.py`
parses Python text for the readers of kernels, and gives their nodes and errors a place in it.
"""

from . import intrinsics, scopes
from .buffer import Buf, Load, Memory
from .dtypes import Dtype, promote
from .expr import (
    Binary,
    BitCast,
    Broadcast,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Position,
    Size,
    Unary,
    Var,
    as_expr,
    maximum,
    minimum,
)
from .intrinsics import Intrinsic
from .kernel import Kernel
from .log import Event, OutOfBoundsError
from .stmt import (
    Allocate,
    AtomicAdd,
    Axis,
    Barrier,
    Block,
    For,
    Free,
    If,
    Let,
    Reduce,
    Stmt,
    Store,
)
from .traversal import clone, rewrite, walk

__all__ = [
    "Allocate",
    "AtomicAdd",
    "Axis",
    "Barrier",
    "Binary",
    "BitCast",
    "Block",
    "Broadcast",
    "Buf",
    "Cast",
    "CompareSelect",
    "Const",
    "Dtype",
    "Event",
    "Expr",
    "For",
    "Free",
    "If",
    "IfThenElse",
    "Intrinsic",
    "Kernel",
    "Let",
    "Load",
    "Memory",
    "OutOfBoundsError",
    "Position",
    "Reduce",
    "Size",
    "Stmt",
    "Store",
    "Unary",
    "Var",
    "as_expr",
    "clone",
    "intrinsics",
    "maximum",
    "minimum",
    "promote",
    "rewrite",
    "scopes",
    "walk",
]
