"""What defines a tensor or a scalar."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeGuard

from ..errors import InvalidError
from ..ir import Expr
from .domain import IterDomain

if TYPE_CHECKING:
    from .tensor_view import TensorView
    from .values import Operand, Scalar, Value

RootMap = dict[IterDomain, IterDomain]


@dataclass(eq=False, repr=False)
class Operation:
    name: str
    inputs: tuple[Operand, ...]
    output: Value = field(init=False)

    def __repr__(self) -> str:
        operands = (getattr(operand, "name", None) or str(operand) for operand in self.inputs)
        return f"{self.name}({', '.join(operands)})"


@dataclass(eq=False, repr=False)
class ScalarOperation(Operation):
    output: Scalar = field(init=False)
    _value: Expr


@dataclass(eq=False, repr=False)
class TensorOperation(Operation):
    """Each point of the output's root domain is `_element` of one element of each tensor operand.

    `_operands` has each of those tensors, with the output's root axis for each of its dimensions.
    With a `_reducer`, the elements along the reduction axes are combined.
    """

    output: TensorView = field(init=False)
    _operands: list[tuple[TensorView, RootMap]]
    _element: Callable[..., Expr]
    _reducer: str | None = None


def is_tensor_op(value: object) -> TypeGuard[TensorOperation]:
    return isinstance(value, TensorOperation)


def is_scalar_op(value: object) -> TypeGuard[ScalarOperation]:
    return isinstance(value, ScalarOperation)


def tensor_output(operation: Operation) -> TensorView | None:
    return operation.output if is_tensor_op(operation) else None


def producer_to_consumer_root_map(operations: Iterable[Operation]) -> RootMap:
    """Map each tensor operand's root axes to its consumer's. The last consumer wins."""
    return {
        produced: consumed
        for operation in filter(is_tensor_op, operations)
        for _, roots in operation._operands
        for produced, consumed in roots.items()
    }


def terminal_axis(axis: IterDomain, root_map: RootMap) -> IterDomain:
    """Follow the map until an axis has no entry."""
    for _ in range(len(root_map) + 1):
        if axis not in root_map:
            return axis
        axis = root_map[axis]
    raise InvalidError(f"the root map has a cycle through {axis}")
