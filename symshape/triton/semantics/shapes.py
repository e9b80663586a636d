"""The shapes of blocks: how they broadcast, and which ones Triton takes."""

from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from operator import mul

from symshape_solver import (
    ONE,
    Atom,
    Choice,
    Condition,
    Maximum,
    Poly,
    Power,
    Quotient,
    any_of,
    compare,
)

from ...errors import InvalidError
from ...syntax.printer import show
from .reading import Reading
from .values import Shape

_MAX_POWER = 20
MAX_LANES = 2**_MAX_POWER


def numel(shape: Sequence[Poly]) -> Poly:
    return reduce(mul, shape, ONE)


def broadcast(r: Reading, *shapes: Shape) -> Shape:
    blocks = list(dict.fromkeys(shape for shape in shapes if shape))
    if len(blocks) < 2:
        return blocks[0] if blocks else ()
    sizes = []
    for column in zip_longest(*map(reversed, blocks), fillvalue=ONE):
        longer = list(dict.fromkeys(size for size in column if size != ONE))
        if len(longer) > 1:
            if any(size.terms for size in longer):
                raise r.unmodelled("broadcasting between sizes that agree only in some cases")
            listed = (f"[{', '.join(map(show, shape))}]" for shape in blocks)
            raise InvalidError(f"blocks of shapes {' and '.join(listed)} do not broadcast")
        sizes.append(longer[0] if longer else ONE)
    shape = tuple(reversed(sizes))
    if shape not in blocks:
        _check_lanes(r, shape)
    return shape


def check_shape(r: Reading, shape: Shape, what: str) -> None:
    """Each size must be a power of two. What follows has a meaning as long as it is positive."""
    for size in shape:
        complaint = f"{what} is {{}}, which is not a power of two"
        r.require(compare(size, ">=", 1), complaint, size)
        if not is_power_or_zero(size, r.case.powers):
            r.forbid(~_is_small_power(size), f"{complaint} up to {MAX_LANES}", size)
    _check_lanes(r, shape)


def _check_lanes(r: Reading, shape: Shape) -> None:
    lanes = numel(shape)
    complaint = f"a block has {{}} lanes, but Triton takes at most {MAX_LANES}"
    r.forbid(compare(lanes, ">", MAX_LANES), complaint, lanes)


def _is_small_power(size: Poly) -> Condition:
    return any_of(compare(size, "==", 2**power) for power in range(_MAX_POWER + 1))


def is_power_or_zero(size: Poly, powers: frozenset[str]) -> bool:
    """Judge by its form alone, and up to its sign, since a minimum is written `-max(-a, -b)`."""

    def holds(atom: Atom) -> bool:
        if isinstance(atom, Choice):
            parts: Sequence[Poly] = atom.then, atom.otherwise
        elif isinstance(atom, Maximum | Quotient):
            parts = atom.operands
        else:
            return isinstance(atom, Power) or atom in powers
        return all(is_power_or_zero(part, powers) for part in parts)

    terms = list(size.all_terms())
    return len(terms) < 2 and all(
        abs(factor).bit_count() <= 1 and all(map(holds, atoms)) for atoms, factor in terms
    )
