"""`einsum`, whose result is laid out by the way in which PyTorch computes it.

PyTorch lines the operands up, with one dimension for each label: the result's first, and then those
that are summed. It multiplies them in pairs from the left. A pair that sums over a long dimension
is a `bmm`, and any other is an elementwise product.
"""

from collections import Counter
from collections.abc import Collection
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import Any

from symshape_solver import FALSE, ONE, TRUE, Condition, all_of, any_of, compare

from ...errors import LimitError
from ...layout.meta import MAX_RANK
from .. import dtypes
from ..call import Call
from ..geometry import Dims, Geometry, Recipe, is_not_one, packed, replaced
from ..reasoning.cases import SizeCase, merge_strides
from ..registry import shape_rule
from ..strides.broadcasting import broadcast
from ..strides.formats import either_layout
from ..strides.ordering import elementwise_geometry, preserved_geometry
from ..strides.regrouping import viewed_strides
from ..tensor import SymTensor
from .reductions import accumulator
from .views import picked, unsqueezed

# A letter, or one of the dimensions that `...` stands for, of which the last is "-1".
Labels = list[str]
_Operand = tuple[Geometry, str]  # with its dtype

_LETTERS = ascii_uppercase + ascii_lowercase
_MAX_OPEN_BROADCASTS = 4  # each doubles the work


@shape_rule
def einsum(equation: Any, *operands: Any) -> Any:
    """As in PyTorch, the operands may be one list, or each be followed by its labels as numbers."""
    if isinstance(equation, SymTensor):
        equation, operands = _from_sublists((equation, *operands))
    elif len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    if not isinstance(equation, str):
        raise TypeError(f"einsum: the equation must be a str, not {type(equation).__name__}")
    call = Call("einsum", *operands)
    inputs, output = _read_equation(call, equation)
    summed = {label for labels in inputs for label in labels}.difference(output)
    order = [*output, *sorted(summed, key=lambda label: (label.isalpha(), _place(label)))]
    if len(order) > MAX_RANK:
        raise LimitError(f"einsum: there are {len(order)} labels; the limit is {MAX_RANK}")
    lined_up = [_lined_up(call, *pair, order) for pair in zip(operands, inputs, strict=True)]
    if len(operands) == 1:
        alone = call.new(lined_up[0], storage=operands[0]._storage)
        return alone.sum(range(len(output), len(order))) if summed else alone
    if len(operands) > 2 and call.env is not None:
        call.env._take_for_granted("einsum multiplies from the left, as without opt_einsum")

    sizes = _label_sizes(call, lined_up, order)
    geometry, dtype = _in_each_broadcast(call, lined_up, sizes, len(output), _MAX_OPEN_BROADCASTS)
    return call.new(_without_summed(geometry, sizes[: len(output)]), dtype)


# Reading the equation


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    def letter(label: Any) -> str:
        if label is not ... and not (isinstance(label, int) and 0 <= label < len(_LETTERS)):
            raise Call("einsum").error(f"the label {label!r} is not in 0..{len(_LETTERS) - 1}")
        return "..." if label is ... else _LETTERS[label]

    def letters(labels: Any) -> str:
        if not isinstance(labels, list | tuple):
            raise TypeError(f"einsum: expected a list of labels, not {type(labels).__name__}")
        return "".join(map(letter, labels))

    equation = ",".join(map(letters, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{letters(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def _read_equation(call: Call, equation: str) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(call.tensors):
        raise call.error(f"`{equation}` is for {len(terms)} operands, not {len(call.tensors)}")
    inputs, widest = [], 0
    for term, tensor in zip(terms, call.tensors, strict=True):
        named = len(_labels(call, term, 0))
        if named > tensor.ndim or (named < tensor.ndim and "..." not in term):
            raise call.error(f"`{term}` has {named} labels, for a tensor of rank {tensor.ndim}")
        inputs.append(_labels(call, term, tensor.ndim - named))
        widest = max(widest, tensor.ndim - named)
    counts = Counter(label for labels in inputs for label in labels)
    once = sorted(label for label, count in counts.items() if count == 1 and label.isalpha())
    output = _labels(call, right if arrow else "..." + "".join(once), widest)
    for label in output:
        if label not in counts:
            raise call.error(f"the result's label `{label}` is on no operand")
        if output.count(label) > 1:
            raise call.error(f"the result has the label `{label}` twice")
    return inputs, output


def _labels(call: Call, term: str, hidden: int) -> Labels:
    """`hidden` is the number of dimensions that `...` stands for."""
    before, ellipsis, after = (part.replace(" ", "") for part in term.partition("..."))
    for character in before + after:
        if character not in ascii_letters:
            raise call.error(f"`{term}` has `{character}`, which is no letter or single `...`")
    return [*before, *(str(-n) for n in range(hidden, 0, -1) if ellipsis), *after]


def _place(label: str) -> int:
    return ord(label) if label.isalpha() else int(label)


def _lined_up(call: Call, operand: SymTensor, labels: Labels, order: Labels) -> Geometry:
    """Take the diagonal of each repeated label, and add a size of 1 for each that is missing."""
    geometry, present = operand._geometry, list[str]()
    for label in labels:
        if label in present:
            first, second = present.index(label), len(present)
            problem = f"the label `{label}` is repeated on the sizes {{}} and {{}}"
            call.require_equal(geometry.sizes[first], geometry.sizes[second], problem)
            geometry = _diagonal(geometry, first, second)
        else:
            present.append(label)
    for label in order:
        if label not in present:
            geometry = unsqueezed(geometry, len(present))
            present.append(label)
    return picked(geometry, [present.index(label) for label in order])


def _diagonal(geometry: Geometry, first: int, second: int) -> Geometry:
    return geometry.restrided(
        replaced(geometry.sizes, second),
        lambda strides: replaced(
            replaced(strides, second), first, strides[first] + strides[second]
        ),
    )


def _label_sizes(call: Call, operands: list[Geometry], order: Labels) -> Dims:
    names = [f"label `{label}`" if label.isalpha() else "`...`" for label in order]
    return broadcast(call, [operand.sizes for operand in operands], names)


# The layout of a product


def _in_each_broadcast(
    call: Call, operands: list[Geometry], sizes: Dims, rank: int, splits: int
) -> _Operand:
    """Multiply once each size is written as 1 or as its label's. Try both where that is open."""
    for at, operand in enumerate(operands):
        for dim, size in enumerate(operand.sizes):
            if size in (ONE, sizes[dim]):
                continue
            is_whole = call.known.settle(compare(size, "==", sizes[dim]))
            if not splits or len({tensor._dtype for tensor in call.tensors}) > 1:
                is_whole = TRUE if call.branch(is_whole) else FALSE
            ways = [sizes[dim]] * (is_whole is not FALSE) + [ONE] * (is_whole is not TRUE)
            results = []
            for way in ways:
                changed = [*operands]
                changed[at] = _resized(operand, replaced(operand.sizes, dim, way))
                results.append(
                    _in_each_broadcast(call, changed, sizes, rank, splits + 1 - len(ways))
                )
            return _either(call, is_whole, results[0], results[-1])
    product = operands[0], call.tensors[0]._dtype
    for at in range(1, len(operands)):
        later = operands[at + 1 :]
        done = [dim for dim in range(rank, len(sizes)) if all(g.sizes[dim] == ONE for g in later)]
        product = _pair(call, product, (operands[at], call.tensors[at]._dtype), done)
    whole = (*sizes[:rank], *[ONE] * (len(sizes) - rank))
    return _resized(product[0], whole), product[1]


def _pair(call: Call, left: _Operand, right: _Operand, done: list[int]) -> _Operand:
    """Multiply two, and sum over the dimensions that are `done`: no later operand has them."""
    shared = [dim for dim in done if ONE not in (left[0].sizes[dim], right[0].sizes[dim])]
    contracts = call.known.settle(any_of(is_not_one(left[0].sizes[dim]) for dim in shared))
    own = [dim for dim in done if dim not in shared]
    (a, a_dtype), (b, b_dtype) = _summed(call, left, own), _summed(call, right, own)
    if a_dtype != b_dtype:
        call.require(~contracts, f"the dtypes differ: {a_dtype} and {b_dtype}")
        contracts = FALSE
    if contracts is TRUE:
        return _batched_product(call, a.sizes, b.sizes, shared), a_dtype
    dtype = dtypes.promote(a_dtype, b_dtype)
    factors = [_resized(g, _with_ones(g.sizes, shared)) for g in (a, b)]
    if call.tensors[0].device == "cpu":  # an operand of another dtype is converted first
        pairs = zip(factors, (a_dtype, b_dtype), strict=True)
        factors = [
            g if own_dtype == dtype else preserved_geometry(call, g) for g, own_dtype in pairs
        ]
    sizes = _joined(factors[0].sizes, factors[1].sizes)
    elementwise = elementwise_geometry(call, sizes, factors), dtype
    if contracts is FALSE:
        return elementwise
    batched = _batched_product(call, a.sizes, b.sizes, shared), dtype
    return _either(call, contracts, batched, elementwise)


def _summed(call: Call, operand: _Operand, dims: list[int]) -> _Operand:
    """An operand is summed first over the long dimensions that it alone has."""
    geometry, dtype = operand
    if all(geometry.sizes[dim] == ONE for dim in dims):
        return operand
    sizes = _with_ones(geometry.sizes, dims)
    is_needed = any_of(is_not_one(geometry.sizes[dim]) for dim in dims)
    total = packed(sizes), accumulator(call, dtype)
    return _either(call, is_needed, total, (_resized(geometry, sizes), dtype))


def _batched_product(call: Call, left: Dims, right: Dims, shared: Collection[int]) -> Geometry:
    """The `bmm` has the dimensions of both, then the left's, and then all the others.

    But if all those others come before the left's, the two groups change places.
    """
    sizes, dims = _with_ones(_joined(left, right), shared), range(len(left))

    def laid_out(long: Collection[int], swapped: bool | None = None) -> Geometry:
        summed = [dim for dim in long if dim in shared]
        batch = [d for d in long if d not in shared and ONE not in (left[d], right[d])]
        rows = [dim for dim in long if right[dim] == ONE]
        columns = [dim for dim in dims if dim not in (*summed, *batch, *rows)]
        if swapped or (swapped is None and rows and columns and columns[-1] < rows[0]):
            rows, columns = columns, rows
        return packed(sizes, [*batch, *rows, *summed, *columns][::-1])

    def exact(case: SizeCase) -> Dims:
        return laid_out([dim for dim in on_left if case.holds(is_not_one(left[dim]))]).strides

    on_left = [dim for dim in dims if left[dim] != ONE]
    # From the first of the left's own long dimensions on, the left is long in each.
    swaps = any_of(
        all_of(
            (
                *(~is_not_one(left[dim]) for dim in range(first) if right[dim] == ONE),
                *(is_not_one(size) for size in left[first:]),
            )
        )
        for first in on_left
        if right[first] == ONE
    )
    known = call.known_with_elements(sizes) or call.known
    swapped, usual = (laid_out(on_left, way).strides for way in (True, False))
    strides = merge_strides(known, known.settle(swaps), sizes, swapped, usual)
    return Geometry(sizes, strides, recipe=Recipe(exact))


def _either(call: Call, test: Condition, then: _Operand, otherwise: _Operand) -> _Operand:
    """A dtype cannot be symbolic, so one that depends on the test is a branch."""
    if then[1] != otherwise[1]:
        return then if call.branch(test) else otherwise
    known = call.known_with_elements(then[0].sizes) or call.known
    return either_layout(known, test, then[0], otherwise[0]), then[1]


def _without_summed(geometry: Geometry, sizes: Dims) -> Geometry:
    """View it without its last dimensions, which have the size 1 by now."""
    if geometry.rank == len(sizes):
        return geometry
    recipe = Recipe(lambda case, old: viewed_strides(case, geometry.sizes, old, sizes), (geometry,))
    return Geometry(
        sizes, geometry.strides[: len(sizes)], recipe=recipe, positive=geometry.positive
    )


def _resized(geometry: Geometry, sizes: Dims) -> Geometry:
    """Write its sizes in another way, for a case in which they are the same."""
    return geometry if sizes == geometry.sizes else geometry.restrided(sizes, lambda same: same)


def _with_ones(sizes: Dims, dims: Collection[int]) -> Dims:
    return tuple([ONE if dim in dims else size for dim, size in enumerate(sizes)])


def _joined(left: Dims, right: Dims) -> Dims:
    return tuple([b if a == ONE else a for a, b in zip(left, right, strict=True)])
