"""What the peers on `deps` queries share: a kernel's accesses, as text.

A scalar is replaced by its value, and a loaded integer by a new variable. That is exact for the
benchmark's kernels, which carry no scalar from one iteration to the next.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

from benchmarks.peers.expressions import Query, bounds, ranges


class Access(NamedTuple):
    buffer: str
    indices: tuple[str, ...]
    loops: tuple[str, ...]  # their keys: i, then i#2
    variables: tuple[str, ...]  # the loops' own, then the loaded ones
    domain: tuple[str, ...]  # conditions


class Nest:
    """`accesses` maps each distinct access to whether it writes."""

    def __init__(self, query: Query) -> None:
        self.shapes = {name: list(map(str, dims)) for name, dims in query["buffers"].items()}
        sizes = (f"{size} >= 0" for shape in self.shapes.values() for size in shape)
        self.facts = list(dict.fromkeys((*bounds(ranges(query)), *query.get("assume", ()), *sizes)))
        self.accesses: dict[Access, bool] = {}
        self.loops: list[str] = []
        self._uses: Counter[str] = Counter()
        self._scalars: dict[str, str] = {}
        self._loaded: list[str] = []
        self._block(ast.parse(query["source"]).body, Access("", (), (), (), ()))

    def pairs(self, loop: str | None) -> Iterator[tuple[Access, Access]]:
        """The accesses in the loop, or anywhere, that could conflict."""
        inside = [access for access in self.accesses if loop in (*access.loops, None)]
        for a, b in combinations_with_replacement(inside, 2):
            if a.buffer == b.buffer and (self.accesses[a] or self.accesses[b]):
                yield a, b

    def _block(self, body: list[ast.stmt], here: Access) -> None:
        for node in body:
            match node:
                case ast.For(ast.Name(name), ast.Call(args=limits)):
                    self._loop(name, [self._text(limit, here) for limit in limits], node.body, here)
                case ast.If(test, then, otherwise):
                    condition = self._text(test, here)
                    for holds, block in ((condition, then), (f"not ({condition})", otherwise)):
                        self._block(block, here._replace(domain=(*here.domain, holds)))
                case ast.Assign([ast.Name(name)], value):
                    self._scalars[name] = self._text(value, here)
                case ast.Assign([target], value) | ast.AugAssign(target, _, value):
                    self._text(value, here)
                    self._record(target, here, writes=True)

    def _loop(self, name: str, limits: list[str], body: list[ast.stmt], here: Access) -> None:
        start, stop, step = [*["0"] * (len(limits) == 1), *limits, "1"][:3]
        self._uses[name] += 1
        key = name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"
        self.loops.append(key)
        up = not step.lstrip("(").startswith("-")
        domain = [f"{name} {'>=' if up else '<='} {start}", f"{name} {'<' if up else '>'} {stop}"]
        if step.strip("(-)") != "1":
            domain.append(f"({name} - {start}) % {step} == 0")
        inner = Access("", (), (*here.loops, key), (*here.variables, name), (*here.domain, *domain))
        self._block(body, inner)

    def _record(self, node: ast.expr, here: Access, *, writes: bool) -> None:
        if not isinstance(node, ast.Subscript):
            raise ValueError("the peers cannot follow a scalar that is updated")
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        indices = tuple(self._text(part, here) for part in parts)
        loaded = [name for name in self._loaded if name in " ".join((*indices, *here.domain))]
        variables = (*here.variables, *loaded)
        access = Access(ast.unparse(node.value), indices, here.loops, variables, here.domain)
        self.accesses[access] = self.accesses.get(access, False) or writes

    def _text(self, node: ast.expr, here: Access) -> str:
        match node:
            case ast.Name(name):
                return self._scalars.get(name, name)
            case ast.Subscript():
                self._record(node, here, writes=False)
                self._loaded.append(f"loaded{len(self._loaded)}x")
                return self._loaded[-1]
            case ast.Constant(value):
                return str(value)
            case ast.Call(ast.Name(name), arguments):
                return f"{name}({', '.join(self._text(each, here) for each in arguments)})"
            case ast.UnaryOp(op, operand):
                return f"({_SIGNS[type(op)]}{self._text(operand, here)})"
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return f"({self._text(left, here)} {_SIGNS[type(op)]} {self._text(right, here)})"
            case ast.BoolOp(op, parts):
                return f"({_SIGNS[type(op)].join(self._text(part, here) for part in parts)})"
        raise ValueError(f"the peers cannot read {ast.unparse(node)!r}")


_SIGNS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.USub: "-",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: " and ",
    ast.Or: " or ",
    ast.Not: "not ",
}


def checks(parallel: dict[str, str], in_bounds: str) -> dict[str, object]:
    """Verdicts, in the form of symshape's answer."""
    loops = {key: {"verdict": verdict} for key, verdict in parallel.items()}
    return {"parallel": loops, "in_bounds": {"verdict": in_bounds}}
