"""The graph of a tensor program, which grows as operators are applied to its values.

An operator such as `x + y` is a method that adds a node to the graph of `x`. So the graph, its
values, their operations and their axes all refer to each other, if only in their annotations.
"""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from symshape_solver import compare

from ..errors import InvalidError, placed
from ..ir import Dtype, Expr, Var
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt, common_env
from .domain import IterDomain
from .operations import Operation, ScalarOperation, TensorOperation
from .tensor_view import TensorView, broadcast_axis
from .values import Operand, Scalar, Value, bind_scalars


class TensorGraph:
    def __init__(self, env: ShapeEnv | None = None, *, name: str = "fusion") -> None:
        if not isinstance(env, ShapeEnv | None):
            raise TypeError(f"a fusion takes a ShapeEnv, not {type(env).__name__}")
        self.env, self.name = env or ShapeEnv(), name
        self._tensors: list[TensorView] = []
        self._operations: list[Operation] = []
        self._inputs: dict[str, TensorView] = {}
        self._outputs: dict[str, TensorView] = {}
        self._scalars: dict[str, Var] = {}

    def __repr__(self) -> str:
        return "\n".join(map(repr, self._tensors))

    @property
    def inputs(self) -> Mapping[str, TensorView]:
        return MappingProxyType(self._inputs)

    @property
    def outputs(self) -> Mapping[str, TensorView]:
        return MappingProxyType(self._outputs)

    @property
    def tensors(self) -> tuple[TensorView, ...]:
        """Producers come before their consumers."""
        return tuple(self._tensors)

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(self._operations)

    def _apply(self, name: str, element: Callable[..., Expr], operands: Sequence[Operand]) -> Value:
        """Add an elementwise operation. Shapes are aligned at their ends, and size 1 broadcasts."""
        for operand in operands:
            self._check_own(operand)
        tensors = [operand for operand in operands if isinstance(operand, TensorView)]
        try:
            with_scalars = bind_scalars(element, operands)
            sample = with_scalars(*[Var(tensor.name, tensor.dtype) for tensor in tensors])
        except InvalidError as error:
            raise placed(error, repr(Operation(name, tuple(operands)))) from None
        if not tensors:
            scalar = ScalarOperation(name, tuple(operands), sample)
            var = Var(f"s{len(self._operations)}", sample.dtype)
            scalar.output = Scalar(self, var, scalar)
            self._operations.append(scalar)
            return scalar.output
        rank = max(tensor.ndim for tensor in tensors)
        root = [self._joint_axis(tensors, at) for at in range(-rank, 0)]
        maps = [(t, dict(zip(t._dims, root[rank - t.ndim :], strict=True))) for t in tensors]
        operation = TensorOperation(name, tuple(operands), maps, with_scalars)
        return self._define(operation, root, root, sample.dtype)

    def _joint_axis(self, tensors: Sequence[TensorView], at: int) -> IterDomain:
        """Sizes that are not proved equal are guarded to be, if their hints agree."""
        sized = [t for t in tensors if t.ndim >= -at and not t._dims[at].is_broadcast]
        for other in sized[1:]:
            a, b = sized[0].shape[at], other.shape[at]
            equal = self._env_of()._decide(compare(a._poly, "==", b._poly))
            if not equal:
                sizes = f"`{sized[0].name}` has size {a} and `{other.name}` has size {b}"
                advice = f"; if they are equal, say so: env.assume({a} == {b})"
                raise InvalidError(f"{sizes} in dimension {at}{advice if equal is None else ''}")
        return IterDomain(sized[0].shape[at]) if sized else broadcast_axis()

    def _define(
        self,
        operation: TensorOperation,
        root: Sequence[IterDomain],
        dims: Sequence[IterDomain],
        dtype: Dtype,
    ) -> TensorView:
        name = f"{operation.name}{len(self._tensors)}"
        operation.output = TensorView(self, name, root, dims, dtype, operation)
        self._operations.append(operation)
        return operation.output

    def _env_of(self, *sizes: SymInt) -> ShapeEnv:
        """Return the environment, for a question about these sizes whose answer must last."""
        if self.env._scoped():
            raise InvalidError("a fusion outlives `env.assuming`; use `env.assume`")
        common_env(*sizes, env=self.env)
        return self.env

    def _check_own(self, operand: Operand) -> None:
        common_env(operand, env=self.env)
        if isinstance(operand, Value) and operand.fusion is not self:
            raise InvalidError(f"`{getattr(operand, 'name', operand)}` belongs to another Fusion")
