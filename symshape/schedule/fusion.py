"""A tensor program: its inputs, its outputs, and the operations between them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from symshape_solver import ONE, compare

from ..errors import InvalidError, placed
from ..ir.buffer import Memory
from ..ir.dtypes import FLOAT32, Dtype
from ..ir.expr import Expr, Var
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt, as_sym_int, common_env
from ..tensor import SymTensor
from .domain import IterDomain
from .lowering import lower
from .operations import Operation, ScalarOperation, TensorOperation
from .tensor_view import TensorView, broadcast_axis
from .values import Operand, Scalar, Value, bind_scalars, element_type

if TYPE_CHECKING:
    from .kernel import LoweredKernel


class Fusion:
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
        """Producers before their consumers."""
        return tuple(self._tensors)

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(self._operations)

    def input(
        self,
        name: str,
        sizes: Sequence[SymInt | int] | SymTensor,
        dtype: Dtype | str | None = None,
        *,
        strides: Sequence[SymInt | int] | None = None,
    ) -> TensorView:
        """Contiguous float32, unless told otherwise. A size of the constant 1 broadcasts."""
        self._check_new(name)
        if isinstance(sizes, SymTensor):
            if dtype is not None or strides is not None:
                raise InvalidError(f"`{name}`: a SymTensor brings its own dtype and strides")
            return self.input(name, sizes.sizes, str(sizes.dtype), strides=sizes.strides)
        if not isinstance(sizes, Sequence):
            raise TypeError(
                f"`{name}`: sizes are a list or a SymTensor, not {type(sizes).__name__}"
            )
        extents = [as_sym_int(size) for size in sizes]
        steps = None if strides is None else tuple(map(as_sym_int, strides))
        self._env_of(*extents, *(steps or ()))
        if steps is not None and len(steps) != len(extents):
            raise InvalidError(f"`{name}` has {len(extents)} sizes, but {len(steps)} strides")
        element = FLOAT32 if dtype is None else element_type(dtype)
        for extent in extents:
            if not self.env._require(compare(extent._poly, ">=", 0)):
                raise InvalidError(f"`{name}` has the negative size {extent}")
        root = [broadcast_axis() if size._poly == ONE else IterDomain(size) for size in extents]
        tensor = self._inputs[name] = TensorView(self, name, root, root, element, None)
        tensor._strides = steps
        return tensor

    def scalar(self, name: str, dtype: Dtype | str = FLOAT32) -> Scalar:
        """A number that is given to `run`."""
        self._check_new(name)
        self._scalars[name] = Var(name, element_type(dtype))
        return Scalar(self, self._scalars[name])

    def output(self, name: str, tensor: TensorView) -> TensorView:
        """The tensor takes this name. One that is an input or an output already is copied."""
        self._check_new(name)
        if not isinstance(tensor, TensorView):
            raise TypeError(f"`{name}`: an output is a TensorView, not {type(tensor).__name__}")
        self._check_own(tensor)
        if not tensor.definition or tensor in self._outputs.values():
            tensor = tensor.copy()
        if tensor.memory is Memory.SHARED:
            raise InvalidError(f"`{tensor.name}` is in shared memory; output a `.copy()` of it")
        tensor.name, self._outputs[name] = name, tensor.set_memory(Memory.GLOBAL)
        return tensor

    def lower(self, *, simplify: bool = True) -> LoweredKernel:
        """Without `simplify`, the prover drops no predicate and shortens no index."""
        return lower(self, simplify)

    def _apply(self, name: str, element: Callable[..., Expr], operands: Sequence[Operand]) -> Value:
        """An elementwise operation. Shapes are aligned at their ends, and size 1 broadcasts."""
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
                advice = f"; if they are equal, say so: env.assume({a} == {b})" * (equal is None)
                raise InvalidError(f"{sizes} in dimension {at}{advice}")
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
        """The environment, for a question about these sizes whose answer is to last."""
        if self.env._scoped():
            raise InvalidError("a fusion outlives `env.assuming`; use `env.assume`")
        common_env(*sizes, env=self.env)
        return self.env

    def _check_own(self, operand: Operand) -> None:
        common_env(operand, env=self.env)
        if isinstance(operand, Value) and operand.fusion is not self:
            raise InvalidError(f"`{getattr(operand, 'name', operand)}` belongs to another Fusion")

    def _check_new(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__name__}")
        if not name or not name.isprintable():
            raise InvalidError(f"a name must be printable text, not {name!r}")
        taken = self._inputs, self._outputs, self._scalars, self.env._facts.ranges
        if any(name in names for names in taken):
            raise InvalidError(f"`{name}` already names an input, an output or a symbol")
