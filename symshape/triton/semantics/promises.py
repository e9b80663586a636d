"""What the user promises of the integers in a tensor.

A promise speaks of a `Table`, by its indices. A `Placement` says where a table lies in a storage.
So a view of a promised tensor has the same placement, and a copy has another of the same table.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import ONE, TRUE, ZERO, Condition, Poly, all_of, any_of, compare, constant

from ...errors import InvalidError
from .dtypes import INT64, IntType

MAX_COLUMNS = 32

Ends = Poly | tuple[Poly | None, ...] | None  # a tuple has one for each column


class Element(NamedTuple):
    """In a relation, the symbol `name` stands for `table[indices]`."""

    name: str
    table: Table
    indices: tuple[Poly, ...]


class ElementRelation(NamedTuple):
    """It `holds` at all values of the `variables` for which each of the `elements` exists.

    An element comes after those that its indices use.
    """

    variables: tuple[str, ...]
    elements: tuple[Element, ...]
    holds: Condition


@dataclass(frozen=True, eq=False)
class Table:
    """A row runs along the last dimension, and `sorted` is said of each row."""

    sizes: tuple[Poly, ...]
    dtype: IntType | None = None
    low: Ends = None
    high: Ends = None
    unique: bool = False
    sorted: bool = False
    unique_rows: bool = False
    relations: list[ElementRelation] = field(default_factory=list)  # two may name each other

    def __post_init__(self) -> None:
        if self.sorted and not self.sizes:
            raise InvalidError("`sorted` is for a tensor with at least one dimension")
        if self.unique_rows and (len(self.sizes) < 2 or self.columns is None):
            raise InvalidError(
                "`unique_rows` is for a tensor with two dimensions or more, of which the last is a"
                f" constant up to {MAX_COLUMNS}"
            )
        for key, ends in (("min", self.low), ("max", self.high)):
            if _is_by_column(ends) and len(ends or ()) != self.columns:
                raise InvalidError(
                    f"`{key}` lists {len(ends or ())} columns, so that must be the size of the last"
                    f" dimension, and at most {MAX_COLUMNS}"
                )

    @property
    def columns(self) -> int | None:
        """This is the length of a row, if that is a small constant."""
        if not self.sizes or self.sizes[-1].terms or self.sizes[-1].constant > MAX_COLUMNS:
            return None
        return self.sizes[-1].constant

    @property
    def has_column_ranges(self) -> bool:
        return _is_by_column(self.low) or _is_by_column(self.high)

    @property
    def is_plain(self) -> bool:
        """Then whatever values keep its promises among themselves are part of a whole table."""
        is_ordered_simply = not self.sorted or (len(self.sizes) == 1 and not self.unique)
        is_more = self.has_column_ranges or self.unique_rows or self.relations
        return is_ordered_simply and not is_more

    def stated_ends(self, column: int | None) -> tuple[Poly | None, Poly | None]:
        """Return the range of that column, or else one that holds in all of them."""
        low, high = (
            _end(ends, column, is_low) for ends, is_low in ((self.low, True), (self.high, False))
        )
        return low, high

    def ends(self, column: int | None) -> tuple[Poly, Poly]:
        """Return the stated range, within that of the type."""
        least, most = map(constant, (self.dtype or INT64).span)
        low, high = self.stated_ends(column)
        return (
            least if low is None else solver.maximum((low, least)),
            most if high is None else solver.minimum((high, most)),
        )

    def has(self, indices: Sequence[Poly]) -> Condition:
        pairs = zip(indices, self.sizes, strict=True)
        return all_of(c for i, n in pairs for c in (compare(i, ">=", 0), compare(i, "<", n)))

    def has_room(self) -> Condition:
        """Where this fails, the ranges have too few values for the table."""
        needs: list[Condition] = []
        needed = reduce(solver.product, self.sizes, ONE) if self.unique else ONE
        for column in (None, *range((self.columns or 0) if self.has_column_ranges else 0)):
            low, high = self.stated_ends(column)
            if low is not None and high is not None:
                needs.append(compare(high - low + 1, ">=", needed if column is None else ONE))
            if self.dtype is not None:
                least, most = self.dtype.span
                needs.append(TRUE if high is None else compare(high, ">=", least))
                needs.append(TRUE if low is None else compare(low, "<=", most))
        if self.unique and self.dtype is not None and self.dtype.bits < 32:
            low, high = self.ends(None)
            needs.append(compare(high - low + 1, ">=", needed))
        return any_of((all_of(needs), *(compare(size, "==", 0) for size in self.sizes)))


def _is_by_column(ends: Ends) -> bool:
    return ends is not None and not isinstance(ends, Poly)


def _end(ends: Ends, column: int | None, is_low: bool) -> Poly | None:
    if ends is None or isinstance(ends, Poly):
        return ends
    if column is not None:
        return ends[column]
    stated = [end for end in ends if end is not None]
    if not stated or len(stated) < len(ends):
        return None
    return solver.minimum(stated) if is_low else solver.maximum(stated)


@dataclass(frozen=True)
class Placement:
    table: Table
    strides: tuple[Poly, ...]
    offset: Poly

    def located(self, address: Poly) -> tuple[tuple[Poly, ...], Condition]:
        """Guess the indices of the element at an address, and say where the guess is right."""
        sizes, rest = self.table.sizes, address - self.offset
        indices = [ZERO] * len(sizes)
        axes = [at for at, size in enumerate(sizes) if size != ONE and self.strides[at] != ZERO]
        for at in sorted(axes, key=lambda at: _magnitude(self.strides[at]), reverse=True):
            stride = self.strides[at]
            whole = solver.divide(rest, stride)[0] if stride.terms else ZERO
            indices[at] = solver.floor_divide(rest, stride) if whole == ZERO else whole
            rest -= indices[at] * stride
        return tuple(indices), all_of((self.table.has(indices), compare(rest, "==", 0)))

    def column(self, address: Poly) -> int | None:
        """Return the column of the element at an address, if its form alone settles that."""
        columns = self.table.columns
        if not columns or (step := self.strides[-1]).terms or step.constant < 1:
            return None
        row = step * columns
        if any(s != ZERO and solver.exact_quotient(s, row) is None for s in self.strides[:-1]):
            return None
        place = solver.remainder(address - self.offset, row)
        return None if place.terms else place.constant // step.constant


def _magnitude(stride: Poly) -> tuple[int, int]:
    return stride.degree, sum(abs(c) for _, c in stride.all_terms())


def related(tables: Iterable[Table]) -> list[Table]:
    """List these, and those that their relations name."""
    found = list(dict.fromkeys(tables))
    for table in found:
        named = (element.table for relation in table.relations for element in relation.elements)
        found += [other for other in dict.fromkeys(named) if other not in found]
    return found
