"""What the interpreter reports."""

from typing import Literal, NamedTuple

from ..errors import SymshapeError
from .buffer import Buf
from .expr import Node, Var
from .stmt import For


class OutOfBoundsError(SymshapeError, IndexError):
    """The interpreter met an index outside its dimension."""


class Iteration(NamedTuple):
    loop: For
    number: int
    value: int


class Event(NamedTuple):
    """An event is one access. `node` is the load, or the statement that writes.

    Two accesses of buffers touch the same memory exactly if they have the same `element`.
    """

    kind: Literal["load", "store", "atomic_add", "use", "assign"]
    node: Node
    target: Buf | Var
    indices: tuple[int, ...]
    element: tuple[int, ...]  # the allocation's number, then the address or the indices
    iterations: tuple[Iteration, ...]
    in_bounds: bool = True
    phase: int = 0  # the barriers that its thread has passed
