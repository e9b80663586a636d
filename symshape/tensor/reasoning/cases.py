"""Running one of PyTorch's branching algorithms for every size at once.

The algorithm asks `case.holds(condition)`. Where the facts leave that open, it is run again for
each answer. The outcomes make a decision tree, which folds back into one exact expression.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import symshape_solver as solver
from symshape_solver import FALSE, TRUE, Atom, Choice, Condition, Poly, all_of, any_of, compare

from ..geometry import Dims, Geometry
from .known import KnownFacts

MAX_FORKS = 48

_T = TypeVar("_T")


class SizeCase:
    """It is one path through an algorithm, on which `decide` answers each question."""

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
        """Return PyTorch's strides on every dimension, if the tensor is not empty."""
        known, pending = self._exact, [geometry]
        while pending:  # a residual stream is too long a chain to recurse on
            top = pending.pop()
            if top in known:
                continue
            if top.recipe is None:
                known[top] = tuple(resolved(stride, self.holds) for stride in top.strides)
            elif missing := [source for source in top.recipe.inputs if source not in known]:
                pending += [top, *missing]
            else:
                known[top] = top.recipe.compute(self, *map(known.__getitem__, top.recipe.inputs))
        return known[geometry]


@dataclass(frozen=True)
class CaseSplit(Generic[_T]):
    known: KnownFacts
    condition: Condition
    then: CaseSplit[_T] | _T
    otherwise: CaseSplit[_T] | _T


class TooManyCasesError(Exception):
    pass


class _OpenQuestionError(Exception):
    def __init__(self, condition: Condition, then: KnownFacts, otherwise: KnownFacts) -> None:
        self.condition, self.then, self.otherwise = condition, then, otherwise


def resolved(poly: Poly, decide: Callable[[Condition], bool | None]) -> Poly:
    """Replace each conditional by the branch that `decide` picks. None leaves it as it is."""

    def branch(atom: Atom) -> Poly | None:
        if isinstance(atom, Choice) and (holds := decide(atom.condition)) is not None:
            return resolved(atom.then if holds else atom.otherwise, decide)
        return None

    return poly.replace(branch)


def explore(known: KnownFacts, algorithm: Callable[[SizeCase], _T]) -> CaseSplit[_T] | _T:
    root, forks = known, 0

    def grow(known: KnownFacts, answers: dict[Condition, bool]) -> CaseSplit[_T] | _T:
        nonlocal forks

        def decide(condition: Condition) -> bool:
            if condition not in answers:
                answers[condition] = _answer(root, known, condition)
            return answers[condition]

        try:
            return algorithm(SizeCase(decide))
        except _OpenQuestionError as question:
            condition, then, otherwise = question.condition, question.then, question.otherwise
        forks += 1
        if forks > MAX_FORKS:
            raise TooManyCasesError
        return CaseSplit(
            known,
            root.settle(condition),
            grow(then, answers | {condition: True}),
            grow(otherwise, answers | {condition: False}),
        )

    return grow(known, {})


def _answer(root: KnownFacts, known: KnownFacts, condition: Condition) -> bool:
    likely = condition.evaluate(known.facts.guess)
    expected = condition if likely else ~condition
    if root.proves(expected) or (unlikely := known.given(~expected)) is None:
        return likely
    if (usual := known.given(expected)) is None:
        return not likely
    raise _OpenQuestionError(condition, *((usual, unlikely) if likely else (unlikely, usual)))


def fold_condition(tree: CaseSplit[bool] | bool) -> Condition:
    if not isinstance(tree, CaseSplit):
        return solver.truth(tree)
    test, then, otherwise = tree.condition, *map(fold_condition, (tree.then, tree.otherwise))
    if then == otherwise:
        return then
    if then is TRUE or otherwise is TRUE:
        return any_of((test, otherwise) if then is TRUE else (~test, then))
    return any_of((all_of((test, then)), all_of((~test, otherwise))))


def fold_strides(tree: CaseSplit[Dims] | Dims, sizes: Dims) -> Dims:
    """Return strides that are right in each case, on the dimensions longer than 1 there."""
    if not isinstance(tree, CaseSplit):
        return tree
    then, otherwise = fold_strides(tree.then, sizes), fold_strides(tree.otherwise, sizes)
    return merge_strides(tree.known, tree.condition, sizes, then, otherwise)


def merge_strides(
    known: KnownFacts, test: Condition, sizes: Dims, then: Dims, otherwise: Dims
) -> Dims:
    return tuple(
        known.choose(test, a, b, unless=compare(size, "==", 1))
        for size, a, b in zip(sizes, then, otherwise, strict=True)
    )
