"""Replaces atoms by values, and builds what contains them again in normal form."""

from collections.abc import Mapping
from typing import Any

from .arithmetic import choose, floor_divide, maximum
from .atoms import Choice, Compound, Maximum, Quotient
from .bit_atoms import BitAtom
from .bits import rebuilt
from .conditions import Condition, compare, map_relations
from .poly import Atom, Poly


def substitute(poly: Poly, values: Mapping[Any, Poly]) -> Poly:
    """Replace atoms at any depth, all at once. The value is kept where no divisor is zero."""
    done: dict[Atom, Poly | None] = {}

    def inside(operand: Poly) -> Poly:
        return operand.replace(changed)

    def changed(atom: Atom) -> Poly | None:
        if not atom.depth or atom in values:
            return values.get(atom)
        if atom not in done:
            assert isinstance(atom, Compound)
            affected = any(inside(operand) is not operand for operand in atom.operands)
            done[atom] = built_again(atom) if affected else None
        return done[atom]

    def built_again(atom: Compound) -> Poly:
        if isinstance(atom, Quotient):
            return floor_divide(inside(atom.numerator), inside(atom.divisor))
        if isinstance(atom, Maximum):
            return maximum(map(inside, atom.operands))
        if isinstance(atom, BitAtom):
            return rebuilt(atom, [inside(operand) for operand in atom.operands])
        assert isinstance(atom, Choice)
        test = substitute_in(atom.condition, values)
        return choose(test, inside(atom.then), inside(atom.otherwise))

    return inside(poly)


def substitute_in(condition: Condition, values: Mapping[Any, Poly]) -> Condition:
    return map_relations(condition, lambda r: compare(substitute(r.poly, values), r.op, 0))
