"""`CallContext`: reads an operator's integer arguments, and proves or guards what it requires."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeVar

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Condition, Point, Poly, compare

from ...errors import InvalidError, LimitError, UndecidedError
from ...guards.guard import caller
from ...layout.meta import MAX_RANK
from ...symbolic.env import ShapeEnv
from ...symbolic.results import show_point
from ...symbolic.values import SymInt
from ...syntax.printer import show
from ..errors import OutOfRangeError, ShapeError
from ..geometry import Dims, Geometry, is_empty
from .cases import CaseSplit, SizeCase, TooManyCasesError, explore
from .known import KnownFacts, known_facts

_T = TypeVar("_T")


class Operand(Protocol):
    """This is all that the reasoning needs of a `SymTensor`."""

    _env: ShapeEnv | None
    _geometry: Geometry


class CallContext:
    """It stands for one call of an operator. A rule uses `Call`, which also builds results."""

    __slots__ = ("env", "name", "requested", "tensors")

    def __init__(self, name: str, tensors: Sequence[Operand] = ()) -> None:
        self.name, self.tensors = name, tensors
        self.env: ShapeEnv | None = None
        self.requested: Dims | None = None  # a shape among the arguments, for errors to show
        for tensor in tensors:
            self._join(tensor._env)

    def _join(self, env: ShapeEnv | None) -> None:
        if env is not None and env is not self.env:
            if self.env is not None:
                raise InvalidError(f"{self.name}: the arguments belong to two ShapeEnvs")
            self.env = env

    # Reading arguments

    def integer(self, value: Any, role: str) -> Poly:
        if isinstance(value, SymInt):
            self._join(value._env)
            return value._poly
        if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
            return solver.constant(int(value)).checked()
        raise TypeError(
            f"{self.name}: {role} must be an int or a SymInt, not {type(value).__name__}"
        )

    def at_least(self, low: int, value: Any, role: str) -> Poly:
        poly = self.integer(value, role)
        self.require(compare(poly, ">=", low), f"{role} is {{}}, and must be at least {low}", poly)
        return poly

    def shape(self, values: Any, role: str = "a size") -> Dims:
        """Read one integer or a sequence of them, or `*args` that hold either."""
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
            self.require(solver.nonnegative(size), "the size {} is negative", size)

    def dim(self, value: Any, rank: int) -> int:
        """Count from the front. As in PyTorch, rank 0 admits the dimensions 0 and -1."""
        if type(value) is not int:
            poly = self.integer(value, "a dimension")
            value = int(value) if poly.terms else poly.constant
        rank = max(rank, 1)
        if not -rank <= value < rank:
            problem = f"dimension {value} is not in {-rank}..{rank - 1}"
            raise self.error(problem, kind=OutOfRangeError)
        return int(value % rank)

    def existing_dim(self, value: Any) -> int:
        """Read a dimension of the first tensor, which must have one."""
        if not (rank := self.tensors[0]._geometry.rank):
            raise self.error("a tensor of rank 0 has no dimension", kind=OutOfRangeError)
        return self.dim(value, rank)

    def dims(self, values: Any, rank: int) -> list[int]:
        dims = [self.dim(value, rank) for value in unpacked(values)]
        if len(set(dims)) < len(dims):
            raise self.error(f"a dimension is repeated in {dims}")
        return dims

    # Reasoning

    @property
    def known(self) -> KnownFacts:
        return known_facts(self.env)

    def known_with_elements(self, sizes: Dims) -> KnownFacts | None:
        """Add the fact that a tensor of these sizes is not empty. Return None if it always is."""
        known = self.known
        return known.given(known.settle(~is_empty(sizes)))

    def holds(self, condition: Condition) -> bool:
        """True is a proof by the whole prover, which may use the scoped facts."""
        if condition is TRUE or condition is FALSE or self.env is None:
            return condition is TRUE
        return self.known.proves(condition) or self.env._holds(condition)

    @property
    def example(self) -> Point:
        """Find an admissible point, which has the hints if the current scope allows them."""
        if self.env is None:
            return Point()
        facts = self.env._current()
        return solver.admissible_point(facts, self.env._budget()).point or facts.guess

    def hint(self, condition: Condition) -> bool | None:
        return self.env._hints.truth(condition) if self.env else condition is TRUE

    def require(
        self, condition: Condition, problem: str, *values: Poly, kind: type[ShapeError] = ShapeError
    ) -> None:
        """PyTorch refuses the call unless this holds. So prove it, or guard it, hinted or not.

        `problem` has a `{}` for each of the values.
        """
        if not self.known.proves(condition):
            for part in solver.conjuncts(condition):
                if self.env is None or not self.env._require(self.known.simplified(part)):
                    raise self.error(problem, *values, failed=part, kind=kind)

    def require_equal(self, a: Poly, b: Poly, problem: str) -> None:
        if a != b:
            self.require(compare(a, "==", b), problem, a, b)

    def branch(self, condition: Condition) -> bool:
        """Decide what no expression can hold, such as a rank: prove it, or guard the hint."""
        if condition is TRUE or condition is FALSE or self.env is None:
            return condition is TRUE
        try:
            return self.env._branch(self.known.simplified(condition))
        except UndecidedError as error:
            message = f"{error}\n  It decides the result of {self.signature}."
            raise UndecidedError(message, error.true_at, error.false_at) from None

    def explore(self, known: KnownFacts, algorithm: Callable[[SizeCase], _T]) -> CaseSplit[_T] | _T:
        """Run it in every case, or, if those are too many, in the case of the hints."""
        try:
            return explore(known, algorithm)
        except TooManyCasesError:
            return algorithm(SizeCase(self.branch))

    # Errors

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
            point = (
                facts.guess if hinted else solver.smallest_point(facts, self.env._budget()).point
            )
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
        return f"{self.name}({', '.join(map(_show_shape, shapes))})"


def _show_shape(sizes: Iterable[Poly]) -> str:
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
