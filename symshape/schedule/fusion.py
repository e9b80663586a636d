"""A tensor program as its user builds it: from its parameters to its kernel."""

from collections.abc import Sequence

from symshape_solver import ONE, compare

from ..errors import InvalidError
from ..ir import Dtype, Memory, Var
from ..ir.dtypes import FLOAT32
from ..symbolic.values import SymInt, as_sym_int
from ..tensor import SymTensor
from .domain import IterDomain
from .graph import TensorGraph
from .kernel import LoweredKernel
from .lowering import lower
from .tensor_view import TensorView, broadcast_axis
from .values import Scalar, element_type


class Fusion(TensorGraph):
    """Declare inputs, compute with them, schedule the tensors, name outputs, and then `lower`."""

    def input(
        self,
        name: str,
        sizes: Sequence[SymInt | int] | SymTensor,
        dtype: Dtype | str | None = None,
        *,
        strides: Sequence[SymInt | int] | None = None,
    ) -> TensorView:
        """The input is contiguous float32 by default. A size of the constant 1 broadcasts."""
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
        """Declare a number that is given to `run`."""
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

    def _check_new(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__name__}")
        if not name or not name.isprintable():
            raise InvalidError(f"a name must be printable text, not {name!r}")
        taken = self._inputs, self._outputs, self._scalars, self.env._facts.ranges
        if any(name in names for names in taken):
            raise InvalidError(f"`{name}` already names an input, an output or a symbol")
