"""isl, used as a polyhedral compiler does: one relation for each access, composed in pairs.

`verdicts` stops at a loop's first conflict. `answer` does the query's other work too: a point
for each counterexample, and each dependence with its loop and distance.
"""

import ast
from collections.abc import Iterator
from functools import cache
from itertools import islice

import islpy as isl

from benchmarks.peers.expressions import Query, Walker
from benchmarks.peers.loop_nests import Access, Nest, checks


def _infix(sign: str):
    return lambda a, b: f"({a} {sign} {b})"


def _times(a: str, b: str) -> str:
    return f"({b} * {a})" if b.lstrip("-").isdigit() else f"({a} * {b})"


_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mod: "mod", ast.And: "and", ast.Or: "or", ast.Eq: "="}
_SIGNS |= {ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SYNTAX = {
    **{kind: _infix(sign) for kind, sign in _SIGNS.items()},
    ast.Name: lambda name: f"v{name}",  # clear of isl's keywords
    ast.Constant: str,
    ast.Mult: _times,
    ast.FloorDiv: lambda a, b: f"floor({a}/{b})",
    ast.USub: lambda a: f"(-{a})",
    ast.Not: lambda a: f"(not {a})",
    "min": lambda a, b: f"min({a}, {b})",
    "max": lambda a, b: f"max({a}, {b})",
}


def answer(query: Query) -> dict[str, object]:
    return verdicts(query, whole=True)


def verdicts(query: Query, *, whole: bool = False) -> dict[str, object]:
    """Raises `isl.Error` on a kernel that is not affine."""
    nest, spell = Nest(query), Walker(_SYNTAX)
    parameters = f"[{', '.join(map(spell, query['symbols']))}]"
    facts = isl.Set(f"{parameters} -> {{ : {' and '.join(map(spell, nest.facts))} }}")

    def relation(access: Access) -> isl.Map:
        elements = [f"e{at}" for at in range(len(access.indices))]
        equal = (f"{e} = {spell(index)}" for e, index in zip(elements, access.indices, strict=True))
        tuples = f"[{', '.join(map(spell, access.variables))}] -> [{', '.join(elements)}]"
        conditions = " and ".join((*equal, *map(spell, access.domain)))
        return isl.Map(f"{parameters} -> {{ {tuples} : {conditions} }}").intersect_params(facts)

    def box(shape: list[str]) -> isl.Set:
        ends = (f"0 <= e{at} < {spell(size)}" for at, size in enumerate(shape))
        elements = ", ".join(f"e{at}" for at in range(len(shape)))
        return isl.Set(f"{parameters} -> {{ [{elements}] : {' and '.join(ends)} }}")

    relations = {access: relation(access) for access in nest.accesses}
    boxes = {name: box(shape) for name, shape in nest.shapes.items()}

    first, second = isl.dim_type.in_, isl.dim_type.out

    @cache
    def meeting(a: Access, b: Access, depth: int) -> isl.Map:
        """The instances with one element, in the same iteration of the outer loops."""
        if depth == 0:
            return relations[a].apply_range(relations[b].reverse())
        return meeting(a, b, depth - 1).equate(first, depth - 1, second, depth - 1)

    def carried(loop: str) -> Iterator[isl.Map]:
        for a, b in nest.pairs(loop):
            depth = a.loops.index(loop)
            same = meeting(a, b, depth)
            for order in (same.order_lt, same.order_gt)[: 1 + (a is not b)]:
                if not (found := order(first, depth, second, depth)).is_empty():
                    yield found

    def distance(found: isl.Map, depth: int) -> isl.Point | None:
        for side in (first, second):
            found = found.project_out(side, depth + 1, found.dim(side) - depth - 1)
        gaps = found.deltas()
        gaps = gaps.project_out(isl.dim_type.param, 0, gaps.dim(isl.dim_type.param))
        return gaps.sample_point() if gaps.is_singleton() else None

    parallel, details = {}, []
    for loop in nest.loops:
        found = list(islice(carried(loop), None if whole else 1))
        parallel[loop] = "refuted" if found else "proved"
        if whole and found:
            depth = next(a.loops.index(loop) for a in relations if loop in a.loops)
            details += [found[0].wrap().sample_point(), *(distance(f, depth) for f in found)]
    for a, b in nest.pairs(None) if whole else ():
        common = sum(x == y for x, y in zip(a.loops, b.loops, strict=False))
        details.append(a is b or meeting(a, b, common).is_empty())
    inside = all(r.range().is_subset(boxes[access.buffer]) for access, r in relations.items())
    return checks(parallel, "proved" if inside else "refuted") | {"details": len(details)}
