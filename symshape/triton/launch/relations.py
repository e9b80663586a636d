"""Reads a relation between elements, such as `start[i] + length[i] <= start[i + 1]`."""

import ast
from collections.abc import Callable, Mapping

import symshape_solver as solver
from symshape_solver import EVERYTHING, INTERNAL, Condition, Interval, Poly, all_of, implies

from ...errors import InvalidError
from ...ir.source import Source
from ...syntax import normalise
from ...syntax.parser import parsed
from ..semantics.promises import Element, ElementRelation, Table

_MAX_LENGTH = 2000
_MAX_VARIABLES = 4


def read_relation(
    text: str,
    table_named: Callable[[str], Table],
    symbols: Mapping[str, Interval],
    numbers: Mapping[str, Poly],
) -> ElementRelation:
    """A name is a table if it is indexed, or else one of the `numbers`, a symbol or a variable."""
    if len(text) > _MAX_LENGTH:
        raise InvalidError(f"a relation may have {_MAX_LENGTH} characters")
    match Source(text.strip(), "where").statements():
        case [ast.Expr(whole)]:
            finder = _ElementFinder(text)
            claim = finder.visit(whole)
        case _:
            raise InvalidError(f"`{text[:80]}` is not a condition, such as `x[i] <= x[i + 1]`")
    if not finder.found:
        raise InvalidError(f"`{text[:80]}` names no element; state it as an assumption")
    places = [index for _, _, indices in finder.found.values() for index in indices]
    free = {name for index in places for name in _names(index)} - {*symbols, *numbers}
    variables = sorted(free - {name for name, _, _ in finder.found.values()})
    if len(variables) > _MAX_VARIABLES:
        raise InvalidError(f"a relation may have {_MAX_VARIABLES} index variables")
    own = [*variables, *(name for name, _, _ in finder.found.values())]
    declared = {**symbols, **dict.fromkeys((*numbers, *own), EVERYTHING)}
    hidden = {name: f"{INTERNAL}relation {name}" for name in own}
    values = {**numbers, **{name: solver.symbol(new) for name, new in hidden.items()}}

    elements, defined = list[Element](), list[Condition]()
    for name, tensor, indices in finder.found.values():
        table = table_named(tensor)
        if len(indices) != len(table.sizes):
            raise InvalidError(
                f"`{tensor}` has {len(table.sizes)} dimensions, but is given {len(indices)} indices"
            )
        read = [normalise.integer(parsed(ast.unparse(i), declared).tree) for i in indices]
        defined += (needs for _, needs in read)
        polys = tuple(solver.substitute(index, values) for index, _ in read)
        elements.append(Element(hidden[name], table, polys))
    for name in variables:
        gaps = (i - values[name] for element in elements for i in element.indices)
        if all(gap.terms for gap in gaps):
            raise InvalidError(
                f"`{name}` is not a declared symbol, and no index is `{name}` plus a constant"
            )
    holds, needs = normalise.claim(parsed(ast.unparse(claim), declared).tree)
    holds = solver.substitute_in(implies(all_of((*defined, needs)), holds), values)
    return ElementRelation(tuple(hidden[name] for name in variables), tuple(elements), holds)


class _ElementFinder(ast.NodeTransformer):
    """It puts a new name in the place of each element, and lists it with its tensor and indices."""

    def __init__(self, text: str) -> None:
        self.found: dict[str, tuple[str, str, list[ast.expr]]] = {}
        self._stem = "element"
        while self._stem in text:
            self._stem += "_"

    def visit_Subscript(self, node: ast.Subscript) -> ast.Name:
        given = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if not isinstance(node.value, ast.Name) or any(isinstance(i, ast.Slice) for i in given):
            raise InvalidError(f"`{ast.unparse(node)[:60]}` is not an element, such as `x[i, 0]`")
        if any(isinstance(i, ast.UnaryOp) and isinstance(i.operand, ast.Constant) for i in given):
            raise InvalidError(
                f"`{ast.unparse(node)[:60]}`: count from the start, as in `x[n - 1]`"
            )
        key = ast.unparse(node)
        indices = [self.visit(index) for index in given]
        name = f"{self._stem}{len(self.found)}"
        return ast.Name(self.found.setdefault(key, (name, node.value.id, indices))[0])


def _names(node: ast.expr) -> set[str]:
    called = {id(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and id(n) not in called}
