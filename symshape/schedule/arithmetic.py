"""Index arithmetic: polynomials over the loop variables, the prover's help, and the way to the IR.

A loop's variable is named by its position in the domain, or by its dimension of the launch. So
tensors that are scheduled alike ask the same questions, and each is answered once.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from symshape_solver import (
    INTERNAL,
    TRUE,
    Condition,
    Facts,
    Poly,
    all_of,
    compare,
    defined,
    entails,
    simplify,
    symbol,
)

from ..ir.expr import CompareSelect, Expr, Node, Size, Var, as_expr
from ..ir.traversal import rewrite
from ..symbolic.env import ShapeEnv
from ..symbolic.values import SymInt, sym_int
from .parallel import LAUNCH_TYPES, ParallelType

Premises = tuple[Condition, ...]


def loop_variable(position: int) -> Poly:
    return symbol(f"{INTERNAL}i{position}")


def launch_variable(kind: ParallelType) -> Poly:
    return symbol(INTERNAL + kind.name.lower().replace("id", ""))  # bx for BIDx


class Predicate(NamedTuple):
    """A comparison that keeps its two sides, to be printed as it was meant."""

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
        """Where it can be evaluated."""
        return all_of((defined(self.left), defined(self.right)))


class Arithmetic:
    """Unless `simplifying`, the prover only decides what is legal."""

    def __init__(self, env: ShapeEnv, depth: int, simplifying: bool) -> None:
        self.env, self.simplifying = env, simplifying
        variables = [*map(launch_variable, LAUNCH_TYPES), *map(loop_variable, range(depth))]
        names = [str(variable.lone_atom) for variable in variables]
        self._vars = {name: Var(name.removeprefix(INTERNAL)) for name in names}
        # The permanent facts, since the kernel outlives any `env.assuming`.
        self._facts: dict[Premises, Facts] = {
            (): env._facts.declaring(dict.fromkeys(names, (0, inf)))
        }
        self._proved: dict[tuple[Premises, Condition, bool], bool] = {}
        self._simplified: dict[tuple[Premises, Poly], Poly] = {}
        self._needed: dict[tuple[Premises, tuple[Predicate, ...]], tuple[Predicate, ...]] = {}
        self._exprs: dict[Poly, Expr] = {}

    def proves(self, claim: Condition, premises: Premises = (), *, cheaply: bool = False) -> bool:
        key = premises, claim, cheaply
        if claim is not TRUE and key not in self._proved:
            facts = self._assuming(premises)
            self._proved[key] = entails(facts, claim, self.env._budget(), cheaply=cheaply)
        return claim is TRUE or self._proved[key]

    def simplified(self, value: Poly, premises: Premises = ()) -> Poly:
        if not self.simplifying or not any(atom.depth for atom in value.atoms()):
            return value
        if (premises, value) not in self._simplified:
            facts, budget = self._assuming(premises), self.env._budget()
            self._simplified[premises, value] = simplify(facts, value, budget, cheaply=True)
        return self._simplified[premises, value]

    def needed(self, predicates: Sequence[Predicate], premises: Premises) -> tuple[Predicate, ...]:
        """Fewer and simpler ones that hold at the same points. They are evaluated in order."""
        key = premises, tuple(dict.fromkeys(p for p in predicates if p.condition is not TRUE))
        if self.simplifying and key not in self._needed:
            kept = list(key[1])
            # Of two that say the same, the simpler stays.
            for predicate in sorted(kept, key=lambda p: p.divisions, reverse=True):
                if self._is_needless(predicate, kept, premises):
                    kept.remove(predicate)
            simpler = []
            for left, op, right in kept:
                simpler.append(
                    Predicate(self.simplified(left, premises), op, self.simplified(right))
                )
                premises += (simpler[-1].condition,)
            self._needed[key] = tuple(simpler)
        return self._needed.get(key, key[1])

    def _is_needless(self, predicate: Predicate, every: list[Predicate], given: Premises) -> bool:
        """The others imply it, and none of them relies on it to keep a divisor from being 0."""
        others = [other for other in every if other != predicate]
        conditions = tuple([other.condition for other in others])
        return self.proves(predicate.condition, given + conditions) and all(
            self.proves(other.needs, given + conditions[:at]) for at, other in enumerate(others)
        )

    def _assuming(self, premises: Premises) -> Facts:
        if premises not in self._facts:
            self._facts[premises] = self._facts[()].assuming(premises)
        return self._facts[premises]

    def size(self, extent: Poly) -> SymInt:
        return sym_int(self.simplified(extent), self.env)

    def var(self, variable: Poly) -> Var:
        return self._vars[str(variable.lone_atom)]

    def expr(self, value: Poly) -> Expr:
        def as_var(node: Node) -> Var | None:
            return self._vars.get(node.name) if isinstance(node, Size) else None

        if value not in self._exprs:
            self._exprs[value] = rewrite(as_expr(sym_int(value, self.env)), as_var)
        return self._exprs[value]

    def test(self, predicate: Predicate) -> Expr:
        return CompareSelect(predicate.op, self.expr(predicate.left), self.expr(predicate.right))

    def vars_in(self, predicate: Predicate) -> set[Var]:
        names = predicate.left.symbols | predicate.right.symbols
        return {self._vars[name] for name in names if name in self._vars}
