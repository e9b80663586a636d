"""`Call`: what a rule needs to read its arguments, check them, and build its result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, TypeVar

from symshape_solver import (
    FALSE,
    TRUE,
    ZERO,
    Condition,
    Point,
    Poly,
    admissible_point,
    compare,
    conjuncts,
    constant,
    nonnegative,
    smallest_point,
)

from ..dispatch import DispatchKeySet
from ..errors import InvalidError, LimitError, UndecidedError
from ..guards.guard import caller
from ..layout.meta import MAX_RANK
from ..symbolic.env import ShapeEnv
from ..symbolic.results import show_point
from ..symbolic.values import SymInt
from ..syntax.printer import show
from .cases import Case, Fork, TooManyCasesError, explore
from .devices import device_of, index_of, keys_for
from .dtypes import item_size
from .errors import OutOfRangeError, ShapeError
from .geometry import Dims, Geometry, is_empty, is_not_one
from .knowledge import Knowledge, knowledge_of
from .storage import Storage
from .tensor import SymTensor

_T = TypeVar("_T")
_CPU = keys_for("cpu")


class Call:
    """One call of one operator, on these tensors."""

    __slots__ = ("device_index", "env", "keys", "name", "requested", "tensors")

    def __init__(self, name: str, *tensors: SymTensor, any_device: bool = False) -> None:
        self.name, self.tensors = name, tensors
        self.env: ShapeEnv | None = None
        self.requested: Dims | None = None  # a shape among the arguments, for errors to show
        for tensor in tensors:
            if not isinstance(tensor, SymTensor):
                raise TypeError(f"{name}: expected a SymTensor, not {type(tensor).__name__}")
            self._join(tensor._env)
        self.device_index = tensors[0]._storage._device_index if tensors else 0
        self.keys = self._common_keys() if tensors and not any_device else _CPU

    def _join(self, env: ShapeEnv | None) -> None:
        if env is not None and env is not self.env:
            if self.env is not None:
                raise InvalidError(f"{self.name}: the arguments belong to two ShapeEnvs")
            self.env = env

    def _common_keys(self) -> DispatchKeySet:
        keys = self.tensors[0]._keys
        index = self.device_index
        if all(t._keys is keys and t._storage._device_index == index for t in self.tensors):
            return keys
        placed = [t for t in self.tensors if t.ndim or t.device != "cpu"] or self.tensors
        if len(devices := dict.fromkeys(tensor._device_name for tensor in placed)) > 1:
            raise self.error(f"the tensors are on different devices, {' and '.join(devices)}")
        self.device_index = placed[0]._storage._device_index
        return placed[0]._keys

    def on(self, device: object, layout: object = None) -> DispatchKeySet:
        """Put the results on this device, and give their keys."""
        keys, self.device_index = keys_for(device, layout), index_of(device)
        return keys

    def follow_cpu_layouts(self, *, always: bool = False) -> None:
        """For an operator whose layout each backend's kernel chooses. Only the CPU's are known.

        The backends agree on plain operands, unless `always` says otherwise.
        """
        device = device_of(self.keys)
        plain = not always and all(tensor._geometry.is_plain for tensor in self.tensors)
        if device != "cpu" and not plain and self.env is not None:
            self.env._take_for_granted(f"{self.name} has the CPU's layout on {device}")

    # Reading arguments

    def integer(self, value: Any, role: str) -> Poly:
        if isinstance(value, SymInt):
            self._join(value._env)
            return value._poly
        if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
            return constant(int(value)).checked()
        raise TypeError(
            f"{self.name}: {role} must be an int or a SymInt, not {type(value).__name__}"
        )

    def at_least(self, low: int, value: Any, role: str) -> Poly:
        poly = self.integer(value, role)
        self.require(compare(poly, ">=", low), f"{role} is {{}}, and must be at least {low}", poly)
        return poly

    def shape(self, values: Any, role: str = "a size") -> Dims:
        """From one integer or a sequence of them, or from `*args` that hold either."""
        dims = tuple([self.integer(value, role) for value in unpacked(values)])
        if len(dims) > MAX_RANK:
            raise LimitError(f"{self.name}: the rank is {len(dims):,}; the limit is {MAX_RANK}")
        return dims

    def sizes(self, values: Any) -> Dims:
        sizes = self.requested = self.shape(values)
        self.require_sizes(sizes)
        return sizes

    def require_sizes(self, sizes: Dims) -> None:
        for size in sizes:
            self.require(nonnegative(size), "the size {} is negative", size)

    def dim(self, value: Any, rank: int) -> int:
        """Counted from the front. As in PyTorch, rank 0 admits the dimensions 0 and -1."""
        if type(value) is not int:
            poly = self.integer(value, "a dimension")
            value = int(value) if poly.terms else poly.constant
        rank = max(rank, 1)
        if not -rank <= value < rank:
            problem = f"dimension {value} is not in {-rank}..{rank - 1}"
            raise self.error(problem, kind=OutOfRangeError)
        return int(value % rank)

    def existing_dim(self, value: Any) -> int:
        """A dimension of the first tensor, which must have one."""
        if not self.tensors[0].ndim:
            raise self.error("a tensor of rank 0 has no dimension", kind=OutOfRangeError)
        return self.dim(value, self.tensors[0].ndim)

    def dims(self, values: Any, rank: int) -> list[int]:
        dims = [self.dim(value, rank) for value in unpacked(values)]
        if len(set(dims)) < len(dims):
            raise self.error(f"a dimension is repeated in {dims}")
        return dims

    # Reasoning

    @property
    def known(self) -> Knowledge:
        return knowledge_of(self.env)

    def known_with_elements(self, sizes: Dims) -> Knowledge | None:
        """The facts where a tensor of these sizes is not empty. None if it always is."""
        known = self.known
        return known.given(known.settle(~is_empty(sizes)))

    def holds(self, condition: Condition) -> bool:
        """By the whole prover, and with the scoped facts."""
        if condition is TRUE or condition is FALSE or self.env is None:
            return condition is TRUE
        return self.known.proves(condition) or self.env._holds(condition)

    @property
    def example(self) -> Point:
        """An admissible point, which has the hints if the current scope allows them."""
        if self.env is None:
            return Point()
        facts = self.env._current()
        return admissible_point(facts, self.env._budget()).point or facts.guess

    def hint(self, condition: Condition) -> bool | None:
        return self.env._hints.truth(condition) if self.env else condition is TRUE

    def require(
        self, condition: Condition, problem: str, *values: Poly, kind: type[ShapeError] = ShapeError
    ) -> None:
        """PyTorch refuses the call unless this holds. So prove it, or guard it, hinted or not.

        `problem` has a `{}` for each of the values.
        """
        if not self.known.proves(condition):
            for part in conjuncts(condition):
                if self.env is None or not self.env._require(self.known.simplified(part)):
                    raise self.error(problem, *values, failed=part, kind=kind)

    def require_equal(self, a: Poly, b: Poly, problem: str) -> None:
        if a != b:
            self.require(compare(a, "==", b), problem, a, b)

    def branch(self, condition: Condition) -> bool:
        """For what no expression can hold, such as a rank: a proof, or the hint with a guard."""
        if condition is TRUE or condition is FALSE or self.env is None:
            return condition is TRUE
        try:
            return self.env._branch(self.known.simplified(condition))
        except UndecidedError as error:
            message = f"{error}\n  It decides the result of {self.signature}."
            raise UndecidedError(message, error.true_at, error.false_at) from None

    def explore(self, known: Knowledge, algorithm: Callable[[Case], _T]) -> Fork[_T] | _T:
        """Its outcome in every case, or, if those are too many, in the case of the hints."""
        try:
            return explore(known, algorithm)
        except TooManyCasesError:
            return algorithm(Case(self.branch))

    # Results

    def new(
        self,
        geometry: Geometry,
        dtype: str | None = None,
        keys: DispatchKeySet | None = None,
        *,
        storage: Storage | None = None,
    ) -> SymTensor:
        """By default it has storage of its own, and the first argument's dtype."""
        if geometry.recipe is not None:
            geometry = self._without_needless_recipe(geometry)
        dtype = str(dtype or self.tensors[0]._dtype)
        storage = storage or Storage._holding(geometry, item_size(dtype), self.device_index)
        return SymTensor._make(self.env, geometry, dtype, storage, keys or self.keys)

    def _without_needless_recipe(self, geometry: Geometry) -> Geometry:
        sizes, strides, known = geometry.sizes, geometry.strides, self.known
        if self.env is None and ZERO not in sizes:  # constants leave just one case
            strides = Case(self.branch).exact(geometry)
        elif not all(known.proves(is_not_one(size)) for size in sizes):
            return geometry
        return Geometry(sizes, strides, geometry.offset, None, geometry.positive)

    def error(
        self,
        problem: str,
        *values: Poly,
        failed: Condition = FALSE,
        kind: type[ShapeError] = ShapeError,
    ) -> ShapeError:
        problem = problem.format(*map(show, values)) if values else problem
        lines = [f"{caller()}: {self.signature}: {problem}"]
        if self.env and (symbols := failed.symbols.union(*[value.symbols for value in values])):
            hinted = symbols <= self.env._hints.values.keys()
            facts = self.env._current().assuming((~failed,))
            point = facts.guess if hinted else smallest_point(facts, self.env._budget()).point
            if point is not None:
                shown = [f"{show(v)} is {v.evaluate(point)}" for v in values if _is_compound(v)]
                place = show_point(facts.values_at(point), symbols)
                lines.append(f"  It fails at {', where '.join([place, *shown[:1]])}")
                lines[-1] += "".join(f" and {text}" for text in shown[1:])
        return kind("\n".join(lines))

    @property
    def signature(self) -> str:
        shapes = [tensor._geometry.sizes for tensor in self.tensors]
        shapes += [] if self.requested is None else [self.requested]
        return f"{self.name}({', '.join(map(show_shape, shapes))})"


def show_shape(sizes: Iterable[Poly]) -> str:
    return f"[{', '.join(map(show, sizes))}]"


def _is_compound(value: Poly) -> bool:
    return bool(value.terms) and show(value) not in value.symbols


def unpacked(values: Any) -> Sequence[Any]:
    """PyTorch takes `f(2, 3)` and `f((2, 3))` alike."""
    if not isinstance(values, list | tuple | range):
        return (values,)
    if len(values) == 1 and isinstance(values[0], list | tuple | range):
        return values[0]
    return values
