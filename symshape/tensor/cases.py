"""Running one of PyTorch's branching algorithms for every size at once.

The algorithm asks `case.holds(condition)`. Where the facts leave that open, it is run again for
each answer. The outcomes make a decision tree, which folds back into one exact expression.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from symshape_solver import (
    FALSE,
    TRUE,
    Atom,
    Choice,
    Condition,
    Poly,
    all_of,
    any_of,
    compare,
    truth,
)

from .geometry import Dims, Geometry
from .knowledge import Knowledge

MAX_FORKS = 48

_T = TypeVar("_T")


class Case:
    """One path through an algorithm. `decide` answers each question the first time it is asked."""

    def __init__(self, decide: Callable[[Condition], bool]) -> None:
        self._decide = decide
        self._exact: dict[Geometry, Dims] = {}

    def holds(self, condition: Condition) -> bool:
        if condition is TRUE or condition is FALSE:
            return condition is TRUE
        return self._decide(condition)

    def test(self, left: Poly, op: str, right: Poly | int) -> bool:
        return self.holds(compare(left, op, right))

    def exact(self, geometry: Geometry) -> Dims:
        """PyTorch's strides on every dimension, if the tensor is not empty."""
        known, pending = self._exact, [geometry]
        while pending:  # a residual stream is too long a chain to recurse on
            top = pending.pop()
            if top in known:
                continue
            if top.recipe is None:
                known[top] = tuple(map(self.resolved, top.strides))
            elif missing := [source for source in top.recipe.inputs if source not in known]:
                pending += [top, *missing]
            else:
                known[top] = top.recipe.compute(self, *map(known.__getitem__, top.recipe.inputs))
        return known[geometry]

    def resolved(self, poly: Poly) -> Poly:
        return poly.replace(self._branch_of)

    def _branch_of(self, atom: Atom) -> Poly | None:
        if isinstance(atom, Choice):
            return self.resolved(atom.then if self.holds(atom.condition) else atom.otherwise)
        return None


@dataclass(frozen=True)
class Fork(Generic[_T]):
    known: Knowledge
    condition: Condition
    then: Fork[_T] | _T
    otherwise: Fork[_T] | _T


class TooManyCasesError(Exception):
    pass


class _OpenQuestionError(Exception):
    def __init__(self, condition: Condition, then: Knowledge, otherwise: Knowledge) -> None:
        self.condition, self.then, self.otherwise = condition, then, otherwise


def explore(known: Knowledge, algorithm: Callable[[Case], _T]) -> Fork[_T] | _T:
    root, forks = known, 0

    def grow(known: Knowledge, answers: dict[Condition, bool]) -> Fork[_T] | _T:
        nonlocal forks

        def decide(condition: Condition) -> bool:
            if condition not in answers:
                answers[condition] = _answer(root, known, condition)
            return answers[condition]

        try:
            return algorithm(Case(decide))
        except _OpenQuestionError as question:
            condition, then, otherwise = question.condition, question.then, question.otherwise
        forks += 1
        if forks > MAX_FORKS:
            raise TooManyCasesError
        return Fork(
            known,
            root.settle(condition),
            grow(then, answers | {condition: True}),
            grow(otherwise, answers | {condition: False}),
        )

    return grow(known, {})


def _answer(root: Knowledge, known: Knowledge, condition: Condition) -> bool:
    likely = condition.evaluate(known.facts.guess)
    expected = condition if likely else ~condition
    if root.proves(expected) or (unlikely := known.given(~expected)) is None:
        return likely
    if (usual := known.given(expected)) is None:
        return not likely
    raise _OpenQuestionError(condition, *((usual, unlikely) if likely else (unlikely, usual)))


def fold_condition(tree: Fork[bool] | bool) -> Condition:
    if not isinstance(tree, Fork):
        return truth(tree)
    test, then, otherwise = tree.condition, *map(fold_condition, (tree.then, tree.otherwise))
    if then == otherwise:
        return then
    if then is TRUE or otherwise is TRUE:
        return any_of((test, otherwise) if then is TRUE else (~test, then))
    return any_of((all_of((test, then)), all_of((~test, otherwise))))


def fold_strides(tree: Fork[Dims] | Dims, sizes: Dims) -> Dims:
    """Strides that are right in each case, on the dimensions that are longer than 1 there."""
    if not isinstance(tree, Fork):
        return tree
    then, otherwise = fold_strides(tree.then, sizes), fold_strides(tree.otherwise, sizes)
    return merge_strides(tree.known, tree.condition, sizes, then, otherwise)


def merge_strides(
    known: Knowledge, test: Condition, sizes: Dims, then: Dims, otherwise: Dims
) -> Dims:
    return tuple(
        known.choose(test, a, b, unless=compare(size, "==", 1))
        for size, a, b in zip(sizes, then, otherwise, strict=True)
    )
