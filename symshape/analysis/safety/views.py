"""Proves that an address is that of an element of a strided view. No stride is negative.

It is if some indices, each within its size, give it. So a proof names those indices, as digits of
the address. Any way to find them is sound, and a way that fails shows nothing.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, permutations
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import FALSE, ONE, ZERO, Attempt, Condition, Poly, Reasoner, all_of, compare

from ...layout.overlap import last_address
from ..questions.analyser import Analyser
from ..questions.delinearise import Path
from ..trace.sites import on_sizes_alone

_MAX_TRIED_INDICES = 100_000


class _Dim(NamedTuple):
    size: Poly
    stride: Poly


class Addresses:
    """It has a view's addresses from its first element. `axes` is for where it has elements."""

    def __init__(self, analyser: Analyser, sizes: Sequence[Poly], strides: Sequence[Poly]) -> None:
        self.analyser, self.sizes = analyser, sizes
        self.axes = [axis for axis in map(_Dim, sizes, strides) if axis.stride != ZERO]
        not_empty = [compare(size, ">=", 1) for size in sizes]
        self._known = analyser.facts.reasoner(analyser.budget).assuming(not_empty)
        if not self._known.is_contradictory:
            self.axes = _merged(self._known, [_Dim(*map(self._plain, axis)) for axis in self.axes])
        self.axes.sort(key=_outermost, reverse=True)
        self.last = last_address([a.size for a in self.axes], [a.stride for a in self.axes])

    def _plain(self, poly: Poly) -> Poly:
        """Spell the sizes as in `axes`, so that one divides the other."""
        if not (known := self._known).is_contradictory:
            with Attempt(self.analyser.budget):
                atoms = {atom: solver.from_atom(atom) for atom in poly.atoms()}
                new = {a: known.rewritten(old) for a, old in atoms.items() if on_sizes_alone(old)}
                return solver.substitute(
                    poly, {a: value for a, value in new.items() if value != atoms[a]}
                )
        return poly

    def by_division(self, address: Poly, path: Path) -> list[Condition]:
        """List what is left to prove, if each digit is what multiplies its stride."""
        return self._unproved(self._plain(address), self.axes, path)

    def _unproved(self, address: Poly, axes: Sequence[_Dim], path: Path) -> list[Condition]:
        implies = partial(self.analyser.implies, path)
        if not axes:
            return [claim for claim in (compare(address, "==", 0),) if not implies(claim)]
        (size, stride), *inner = axes
        attempts: list[list[Condition]] = []
        for high, low in islice(solver.possible_digits(address, stride), None if inner else 1):
            digit, limit = self.analyser.digits.leading_digit(high, path, size)
            ends = compare(digit, ">=", 0), compare(digit, "<", limit)
            left = [end for end in ends if not implies(end)]
            if not (left and attempts):
                attempts.append(left + self._unproved(low, inner, path))
                if not attempts[-1]:
                    return []
        return attempts[0]

    def by_remainders(self, address: Poly) -> list[Condition]:
        """List what is to prove, if each digit is the most that the outer ones leave room for."""
        claims: list[Condition] = []
        rest = self._plain(address)
        for size, stride in self.axes:
            digit = solver.floor_divide(rest, stride)
            claims += compare(digit, ">=", 0), compare(digit, "<", size)
            rest -= digit * stride
        return [*claims, compare(rest, "==", 0)]

    def is_nested(self, slack: int = 0) -> Condition:
        """Each stride clears the inner axes by more than `slack`. Then an element has one index."""
        clear, span = [], ZERO
        for size, stride in reversed(self.axes):
            clear.append(compare(stride, ">", span if stride == ONE else span + slack))
            span += solver.product(size - 1, stride)
        return all_of(clear)

    def may_be_empty(self, path: Path) -> Iterator[Condition]:
        for size in dict.fromkeys(self.sizes):
            empty = compare(size, "<=", 0)
            if empty is not FALSE and not self.analyser.implies(path, ~empty):
                yield empty


def _merged(known: Reasoner, axes: list[_Dim]) -> list[_Dim]:
    """Give the same addresses in fewer axes: rows that touch or overlap make one long row."""
    axes = [axis for axis in axes if axis.size != ONE and axis.stride != ZERO]
    for (at, outer), (other, inner) in permutations(enumerate(axes), 2):
        pitch = solver.exact_quotient(outer.stride, inner.stride)
        if pitch is None:
            continue
        gapless = compare(pitch, ">=", 0), compare(pitch, "<=", inner.size)
        if pitch == inner.size or all(map(known.proves, gapless)):
            row = _Dim(solver.product(outer.size - 1, pitch) + inner.size, inner.stride)
            rest = [axis for n, axis in enumerate(axes) if n not in (at, other)]
            return _merged(known, [*rest[:at], row, *rest[at:]])
    return axes


def _outermost(axis: _Dim) -> tuple[int, int]:
    return axis.stride.degree, sum(abs(c) for _, c in axis.stride.all_terms())


def is_outside(address: int, sizes: Sequence[int], strides: Sequence[int]) -> bool:
    """True is certain. False is too, unless the view overlaps itself in very many ways."""
    if 0 in sizes:
        return True
    axes = sorted(((stride, size) for size, stride in zip(sizes, strides, strict=True) if stride))
    remainders, span = {address}, sum(stride * (size - 1) for stride, size in axes)
    for stride, size in reversed(axes):
        span -= stride * (size - 1)
        choices = [
            (rest, max(0, -((span - rest) // stride)), min(size - 1, rest // stride))
            for rest in remainders
        ]
        if sum(max(0, high - low + 1) for _, low, high in choices) > _MAX_TRIED_INDICES:
            return False
        remainders = {
            rest - i * stride for rest, low, high in choices for i in range(low, high + 1)
        }
    return 0 not in remainders
