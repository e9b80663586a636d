"""A question may be about two instances, which share the locals of their first `shared` loops.

The other locals of the second are primed. With `shared == 1`, `A[i, j]` is `A[i, j']` there.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

from symshape_solver import (
    Condition,
    Interval,
    Poly,
    all_of,
    compare,
    implies,
    substitute,
    substitute_in,
    symbol,
)

from ...ir.buffer import Buf
from ..trace.sites import LOCAL_PREFIX, Loaded, Program, UnknownInteger, counter_name

PRIME = "'"

_Term = TypeVar("_Term", Poly, Condition)


class Instances:
    """No two elements of a `distinct` buffer are equal, and an `ascending` one never falls."""

    distinct: Collection[Buf] = ()
    ascending: Collection[Buf] = ()

    def __init__(self, program: Program) -> None:
        self.program = program
        self.depths = {counter_name(loop.depth): loop.depth for loop in program.loops}
        self.counters = sorted(self.depths, key=self.depths.__getitem__)
        self.depths.update((name, unknown.depth) for name, unknown in program.unknowns.items())
        self._renamed: dict[object, Any] = {}

    def new_unknown(self, span: Interval, depth: int) -> Poly:
        """Two instances that share fewer than `depth` loops each have their own value of it."""
        name = f"{LOCAL_PREFIX}number {len(self.depths):06}"
        self.program.unknowns[name], self.depths[name] = UnknownInteger(depth, span), depth
        return symbol(name)

    def second(self, term: _Term, shared: int) -> _Term:
        """Return the term as the second instance has it."""
        found: _Term | None = self._renamed.get((term, shared))
        if found is None:
            primes = {n: symbol(n + PRIME) for n in term.symbols if self.depths.get(n, 0) > shared}
            rename = substitute if isinstance(term, Poly) else substitute_in
            found = self._renamed[term, shared] = rename(term, primes) if primes else term
        return found

    def unknowns_in(self, shared: int, *terms: Condition | Poly) -> list[str]:
        """List the unknowns in the terms, and those in the indices of their loads."""
        if not self.program.unknowns:
            return []
        found: dict[str, None] = {}
        pending = [name for term in terms for name in term.symbols]
        while pending:
            name = pending.pop()
            if name not in found and name.removesuffix(PRIME) in self.program.unknowns:
                found[name] = None
                if loaded := self.loaded(name, shared):
                    pending += [inner for index in loaded.indices for inner in index.symbols]
        return sorted(found)

    def loaded(self, name: str, shared: int) -> Loaded | None:
        """Return the load that an unknown stands for, as its own instance has it."""
        loaded = self.program.unknowns[name.removesuffix(PRIME)].loaded
        if loaded is None or not name.endswith(PRIME):
            return loaded
        element, indices = (
            tuple(self.second(poly, shared) for poly in polys)
            for polys in (loaded.element, loaded.indices)
        )
        return replace(loaded, element=element, indices=indices)

    def congruences(self, names: list[str], shared: int) -> Iterator[Condition]:
        """Yield what relates these unknowns: two loads of one element are equal, for example."""
        loads = [(name, loaded) for name in names if (loaded := self.loaded(name, shared))]
        for (x, a), (y, b) in combinations(loads, 2):
            is_unchanged = x.endswith(PRIME) == y.endswith(PRIME) or a.stable_depth <= shared
            if is_unchanged and a.version == b.version and a.source == b.source:
                pairs = zip(a.element, b.element, strict=True)
                same = all_of(compare(i, "==", j) for i, j in pairs)
                equal = compare(symbol(x), "==", symbol(y))
                yield implies(same, equal)
                if a.buf in self.distinct:
                    yield implies(equal, same)
                for op in ("<=", ">=") if a.buf in self.ascending else ():
                    in_order = compare(a.element[0], op, b.element[0])
                    yield implies(in_order, compare(symbol(x), op, symbol(y)))
