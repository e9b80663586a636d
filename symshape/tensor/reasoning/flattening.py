"""Keeps conditionals from piling up along a chain of operators.

A reshape tests the strides of its input, and chooses among them. If those are conditionals, each
reshape multiplies their length. But however long the chain, it compares the sizes in only a few
ways. So the result is rebuilt as a decision tree on those plain comparisons.
"""

from collections.abc import Callable, Iterable
from functools import cache

import symshape_solver as solver
from symshape_solver import Choice, Condition, Poly, Relation, compare

from ..geometry import Dims
from .cases import SizeCase, TooManyCasesError, explore, fold_condition, fold_strides, resolved
from .known import KnownFacts


def flat_condition(known: KnownFacts, condition: Condition) -> Condition:
    """Return an equivalent that compares no conditionals."""
    if not _choices(relation.poly for relation in solver.relations(condition)):
        return condition
    try:
        tree = explore(known, lambda case: _decider(case)(condition))
    except TooManyCasesError:
        return condition
    return known.simplified(fold_condition(tree))


def flat_strides(known: KnownFacts, sizes: Dims, strides: Dims) -> Dims:
    """Return strides that are the same on each dimension that is longer than 1."""
    return tuple(
        _flat_stride(known, size, stride) for size, stride in zip(sizes, strides, strict=True)
    )


def _flat_stride(known: KnownFacts, size: Poly, stride: Poly) -> Poly:
    if not any(_choices(choice.operands) for choice in _choices([stride])):
        return stride
    long = known.given(compare(size, "!=", 1))
    if long is None:
        return solver.ONE

    def in_case(case: SizeCase) -> Dims:
        return (resolved(stride, _decider(case)),)

    try:
        tree = explore(long, in_case)
    except TooManyCasesError:
        return stride
    return fold_strides(tree, (size,))[0]


def _decider(case: SizeCase) -> Callable[[Condition], bool]:
    """Decide a condition one comparison at a time, each with its own conditionals resolved."""

    @cache
    def holds(condition: Condition) -> bool:
        if isinstance(condition, Relation):
            return case.test(resolved(condition.poly, holds), condition.op, 0)
        return (all if condition.op == "and" else any)(map(holds, condition.parts))

    return holds


def _choices(polys: Iterable[Poly]) -> list[Choice]:
    return [atom for atom in solver.compounds(polys) if isinstance(atom, Choice)]
