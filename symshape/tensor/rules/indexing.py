"""Views of part of a tensor. A clamped end is a `min` or a `max`, never a guard."""

from functools import reduce
from typing import Any

import symshape_solver as solver
from symshape_solver import FALSE, ONE, TRUE, ZERO, Poly, all_of, any_of, compare

from ...errors import LimitError
from ...symbolic.values import SymInt, sym_int
from ..call import Call
from ..errors import OutOfRangeError
from ..geometry import Dims, Geometry, replaced
from ..reasoning.known import KnownFacts
from ..registry import decomposition, view_rule
from ..tensor import SymTensor

MAX_PIECES = 10_000


def window(source: Geometry, dim: int, start: Poly, length: Poly, step: Poly = ONE) -> Geometry:
    return source.restrided(
        replaced(source.sizes, dim, length),
        lambda strides: replaced(strides, dim, solver.product(strides[dim], step)),
        solver.product(start, source.strides[dim]),
    )


def _from_front(known: KnownFacts, index: Poly, size: Poly) -> Poly:
    return known.choose(known.settle(solver.nonnegative(index)), index, index + size)


def require_inside(call: Call, position: Poly, size: Poly, dim: int) -> None:
    call.require(
        all_of((compare(position, "<", size), compare(position, ">=", -size))),
        f"the index {{}} is outside dimension {dim}, of size {{}}",
        position,
        size,
        kind=OutOfRangeError,
    )


@view_rule
def select(input: SymTensor, dim: int, index: Any) -> SymTensor:
    call, source = Call("select", input), input._geometry
    at, position = call.existing_dim(dim), call.integer(index, "the index")
    size = source.sizes[at]
    require_inside(call, position, size, at)
    shift = solver.product(_from_front(call.known, position, size), source.strides[at])
    return call.new(source.restrided(replaced(source.sizes, at), lambda s: replaced(s, at), shift))


@view_rule
def rule_slice(
    input: SymTensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> SymTensor:
    call, source = Call("slice", input), input._geometry
    at = call.existing_dim(dim)
    size, hop = source.sizes[at], call.at_least(1, 1 if step is None else step, "the step")
    low = ZERO if start is None else call.integer(start, "the start")
    high = size if end is None else call.integer(end, "the end")
    known = call.known
    # A start past the end, or an end before the start, leaves nothing: they need no clamp.
    from_front, to_front = (
        known.settle(solver.nonnegative(low)),
        known.settle(solver.nonnegative(high)),
    )
    first = known.choose(from_front, low, known.max(low + size, ZERO))
    stop = known.choose(to_front, known.min(high, size), high + size)
    # min(a, b) - max(c, d) is the least of four differences, in which the size often cancels.
    starts = (low + size, ZERO) if from_front is FALSE and first != low + size else (first,)
    stops = (high, size) if to_front is TRUE and stop not in (high, size) else (stop,)
    extent = reduce(known.min, [known.max(b - a, ZERO) for a in starts for b in stops])
    length = solver.floor_divide(extent + hop - 1, hop)
    return call.new(
        window(source, at, size if known.proves(compare(first, ">", size)) else first, length, hop)
    )


@view_rule
def narrow(input: SymTensor, dim: int, start: Any, length: Any) -> SymTensor:
    call, source = Call("narrow", input), input._geometry
    at, low = call.existing_dim(dim), call.integer(start, "the start")
    size, count = source.sizes[at], call.at_least(0, length, "the length")
    problem = f"the start {{}} is outside dimension {at}, of size {{}}"
    call.require(compare(low, ">=", -size), problem, low, size, kind=OutOfRangeError)
    first = _from_front(call.known, low, size)
    problem = f"the end {{}} is past dimension {at}, of size {{}}"
    call.require(compare(first + count, "<=", size), problem, first + count, size)
    return call.new(window(source, at, first, count))


@view_rule
def split_with_sizes(input: SymTensor, split_sizes: Any, dim: int = 0) -> tuple[SymTensor, ...]:
    call, source = Call("split", input), input._geometry
    at, lengths = call.existing_dim(dim), tuple(call.integer(n, "a size") for n in split_sizes)
    call.requested = lengths
    call.require_sizes(lengths)
    call.require_equal(solver.total(lengths), source.sizes[at], "the pieces add up to {}, not {}")
    pieces, start = [], ZERO
    for length in lengths:
        pieces.append(call.new(window(source, at, start, length)))
        start += length
    return tuple(pieces)


@decomposition
def split(
    input: SymTensor, split_size: Any = None, dim: int = 0, *, split_size_or_sections: Any = None
) -> Any:
    """The number of pieces cannot be symbolic, so it is a branch."""
    wanted = split_size_or_sections if split_size is None else split_size
    if isinstance(wanted, list | tuple):
        return input.split_with_sizes(wanted, dim)
    call = Call("split", input)
    size = input._geometry.sizes[call.existing_dim(dim)]
    piece = call.at_least(0, wanted, "the size of a piece")
    call.require(
        any_of((~solver.zero(piece), solver.zero(size))), "pieces of size 0 do not make up {}", size
    )
    return input.split_with_sizes(_pieces(call, size, piece, if_empty=1), dim)


@decomposition
def chunk(input: SymTensor, chunks: Any, dim: int = 0) -> Any:
    """As in PyTorch, there may be fewer pieces than asked for. Their number is a branch."""
    call = Call("chunk", input)
    size = input._geometry.sizes[call.existing_dim(dim)]
    wanted = call.at_least(1, chunks, "the number of chunks")
    piece = solver.floor_divide(size + wanted - 1, wanted)
    return input.split_with_sizes(_pieces(call, size, piece, if_empty=int(chunks)), dim)


def _pieces(call: Call, size: Poly, piece: Poly, if_empty: int) -> list[SymInt]:
    point = call.example
    length, each = size.evaluate(point), piece.evaluate(point)
    count = -(-length // each) if length > 0 and each > 0 else if_empty
    if count > MAX_PIECES:
        raise LimitError(f"{call.name}: there are {count:,} pieces; the limit is {MAX_PIECES:,}")
    last = size - piece * (count - 1)
    usual = all_of((compare(last, ">", 0), compare(last, "<=", piece)))
    if not call.branch(any_of((usual, solver.zero(size) if count == if_empty else FALSE))):
        raise call.error("cannot tell the number of pieces")
    lengths: Dims = (*[piece] * (count - 1), piece if call.known.equal(last, piece) else last)
    return [sym_int(length, call.env) for length in lengths]


@decomposition
def unbind(input: SymTensor, dim: int = 0) -> tuple[SymTensor, ...]:
    count = int(input.size(dim))
    if count > MAX_PIECES:
        raise LimitError(f"unbind: there are {count:,} pieces; the limit is {MAX_PIECES:,}")
    return tuple(input.select(dim, at) for at in range(count))
