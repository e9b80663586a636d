"""Index arithmetic: polynomials over the loop variables, the prover's help, and the way to the IR.

A loop's variable is named by its position in the domain, or by its dimension of the launch. So
tensors that are scheduled alike ask the same questions, and each is answered once.
"""

from collections.abc import Sequence
from functools import cache
from math import inf
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import INTERNAL, TRUE, ZERO, Condition, Poly, all_of, compare

from ..ir import CompareSelect, Expr, Size, Var, as_expr, rewrite
from ..ir.expr import Node
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt, sym_int
from .parallel import LAUNCH_TYPES, ParallelType, ParallelTypeBitmap

Premises = tuple[Condition, ...]


def loop_variable(position: int) -> Poly:
    return solver.symbol(f"{INTERNAL}i{position}")


def launch_variable(kind: ParallelType) -> Poly:
    return solver.symbol(INTERNAL + kind.name.lower().replace("id", ""))  # bx for BIDx


class Predicate(NamedTuple):
    """This comparison keeps its two sides, so that it is printed as it was meant."""

    left: Poly
    op: str
    right: Poly

    @property
    def condition(self) -> Condition:
        return compare(*self)

    @property
    def divisions(self) -> int:
        return sum(atom.depth for atom in self.left.atoms())

    @property
    def needs(self) -> Condition:
        """It can be evaluated where this holds."""
        return all_of((solver.defined(self.left), solver.defined(self.right)))


def is_first(kinds: ParallelTypeBitmap) -> list[Predicate]:
    return [Predicate(launch_variable(kind), "==", ZERO) for kind in kinds.types]


class IndexArithmetic:
    """Unless `simplifying`, the prover only decides what is legal."""

    def __init__(self, env: ShapeEnv, depth: int, simplifying: bool) -> None:
        self.env, self.simplifying = env, simplifying
        variables = [*map(launch_variable, LAUNCH_TYPES), *map(loop_variable, range(depth))]
        names = [str(variable.lone_atom) for variable in variables]
        self._vars = {name: Var(name.removeprefix(INTERNAL)) for name in names}
        # These are the permanent facts, since the kernel outlives any `env.assuming`.
        facts = env._facts.declaring(dict.fromkeys(names, (0, inf)))
        self._assuming = cache(lambda premises: facts.assuming(premises) if premises else facts)
        self._proved, self._simplified = cache(self._prove), cache(self._simplify)
        self._pruned, self.expr = cache(self._prune), cache(self._expr)

    def proves(self, claim: Condition, premises: Premises = (), *, cheaply: bool = False) -> bool:
        return claim is TRUE or self._proved(claim, premises, cheaply)

    def _prove(self, claim: Condition, premises: Premises, cheaply: bool) -> bool:
        return solver.entails(self._assuming(premises), claim, self.env._budget(), cheaply=cheaply)

    def simplified(self, value: Poly, premises: Premises = ()) -> Poly:
        if not self.simplifying or not any(atom.depth for atom in value.atoms()):
            return value
        return self._simplified(value, premises)

    def _simplify(self, value: Poly, premises: Premises) -> Poly:
        return solver.simplify(self._assuming(premises), value, self.env._budget(), cheaply=True)

    def needed(self, predicates: Sequence[Predicate], premises: Premises) -> tuple[Predicate, ...]:
        """Return fewer and simpler predicates that hold at the same points, evaluated in order."""
        distinct = tuple(dict.fromkeys(p for p in predicates if p.condition is not TRUE))
        return self._pruned(distinct, premises) if self.simplifying else distinct

    def _prune(self, every: Sequence[Predicate], premises: Premises) -> tuple[Predicate, ...]:
        kept = list(every)
        # Where two are equivalent, the simpler one stays.
        for predicate in sorted(kept, key=lambda p: p.divisions, reverse=True):
            if self._is_needless(predicate, kept, premises):
                kept.remove(predicate)
        simpler = []
        for left, op, right in kept:
            simpler.append(Predicate(self.simplified(left, premises), op, self.simplified(right)))
            premises += (simpler[-1].condition,)
        return tuple(simpler)

    def _is_needless(self, predicate: Predicate, every: list[Predicate], given: Premises) -> bool:
        """The others imply it, and none of them relies on it to keep a divisor from being 0."""
        others = [other for other in every if other != predicate]
        conditions = tuple([other.condition for other in others])
        return self.proves(predicate.condition, given + conditions) and all(
            self.proves(other.needs, given + conditions[:at]) for at, other in enumerate(others)
        )

    def size(self, extent: Poly) -> SymInt:
        return sym_int(self.simplified(extent), self.env)

    def var(self, variable: Poly) -> Var:
        return self._vars[str(variable.lone_atom)]

    def _expr(self, value: Poly) -> Expr:
        def as_var(node: Node) -> Var | None:
            return self._vars.get(node.name) if isinstance(node, Size) else None

        return rewrite(as_expr(sym_int(value, self.env)), as_var)

    def test(self, predicate: Predicate) -> Expr:
        return CompareSelect(predicate.op, self.expr(predicate.left), self.expr(predicate.right))

    def vars_in(self, predicate: Predicate) -> set[Var]:
        names = predicate.left.symbols | predicate.right.symbols
        return {self._vars[name] for name in names if name in self._vars}
