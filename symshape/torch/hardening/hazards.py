"""Lists the questions that a later trace answers by its example, and whose answers matter.

No form of the operator avoids these. A program that was traced again must refuse the other side.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import torch
from torch.fx import Graph, Node

from symshape_solver import Condition, Point, all_of, any_of, compare

from ..programs.domain import Domain, only_at
from .aliasing import sharing_questions
from .hints import Numbers
from .operators import ADAPTIVE_POOLS, SQUEEZES, squeezed_axes
from .steps import arguments, traced

_aten = torch.ops.aten
_LINEAR_INTERPOLATIONS = tuple(
    getattr(_aten, f"upsample_{mode}").vec for mode in ("linear1d", "bilinear2d", "trilinear3d")
)
_BROADCASTS = (_aten.expand.default, _aten.expand_as.default, _aten.copy_.default)


def hazards(
    graphs: Sequence[Graph],
    numbers: Numbers,
    domain: Domain,
    example: Point,
    asked: Iterable[Condition],
) -> list[Condition]:
    """Give the example's side of each open question. `asked` are those that are known already."""
    questions = list(asked)
    questions += [each for each in numbers.shortcuts if each.evaluate(example)]
    for size in numbers.sizes:
        if size.symbols and (value := size.evaluate(example)) < 2:
            questions.append(compare(size, "==", value))
    for graph in graphs:
        questions += sharing_questions(graph, domain)
    for node in (node for graph in graphs for node in graph.nodes):
        if isinstance(node.target, torch._ops.OpOverload):
            questions += _questions(domain, example, node)
    sides = (example_side(domain, example, question) for question in dict.fromkeys(questions))
    needed = (*sides, *(each for graph in graphs for each in real_rescalings(graph, domain)))
    return [side for side in dict.fromkeys(needed) if not domain.proves(side)]


def real_rescalings(graph: Graph, domain: Domain) -> Iterator[Condition]:
    """Eager mode copies an axis that a scale leaves as long as it was. A decomposition does not."""
    for node in (node for node in graph.nodes if node.target in _LINEAR_INTERPOLATIONS):
        given = arguments(node)
        scales = [] if given["align_corners"] else given["scale_factors"] or []
        for scale, size in zip(scales, traced(given["input"]).shape[2:], strict=False):
            length = domain.poly(size) if isinstance(size, torch.SymInt) else None
            if length is not None and isinstance(scale, float) and 1 < scale < 2:
                grows = compare(length, ">=", _first_to_grow(scale))
                yield any_of((compare(length, "<", 2), grows))


def _first_to_grow(scale: float) -> int:
    near = int(1 / (scale - 1))
    return next(n for n in count(max(near - 2, 1)) if int(n * scale) > n)


def example_side(domain: Domain, example: Point, question: Condition) -> Condition:
    """For a question that is not modelled, only the example is known to be on its side."""
    if domain.is_modelled(question):
        return question if question.evaluate(example) else ~question
    if domain.proves(question) or domain.proves(~question):
        return all_of(())
    return only_at(domain.sizes_at(example))


def _questions(domain: Domain, example: Point, node: Any) -> Iterator[Condition]:
    if node.target in SQUEEZES and node.users:
        for axis in squeezed_axes(node):
            yield from _equal(domain, traced(node.args[0]).shape[axis], 1)
    elif node.target in ADAPTIVE_POOLS and set(arguments(node)["output_size"]) != {1}:
        pooled = traced(arguments(node)["output_size"])
        yield from _frozen(domain, example, *traced(node.args[0]).shape[-len(pooled) :], *pooled)
    elif node.target is _aten.affine_grid_generator.default:
        yield from _frozen(domain, example, *traced(arguments(node)["size"])[2:])
    elif node.target is _aten.pad.default and arguments(node)["mode"] == "circular":
        for amount in map(domain.poly, traced(arguments(node)["pad"])):
            if amount is not None:
                yield from (compare(amount, op, 0) for op in "<>")
    elif node.target is _aten.cross.default and arguments(node)["dim"] is None:
        for size in traced(node.args[0]).shape:  # it takes the first axis that has 3
            yield from _equal(domain, size, 3)
    elif node.target.__name__.startswith("fft_"):
        yield from _resizing(domain, node)
    elif node.target is _aten.roll.default:
        yield from _rolling(domain, node)
    elif node.target in _BROADCASTS or torch.Tag.pointwise in node.target.tags:
        yield from _broadcasts(domain, node)


def _frozen(domain: Domain, example: Point, *sizes: Any) -> Iterator[Condition]:
    for size in map(domain.poly, sizes):
        if size is not None and domain.is_modelled(size):
            yield compare(size, "==", size.evaluate(example))


def _rolling(domain: Domain, node: Node) -> Iterator[Condition]:
    """It starts at `(size - shift) % size`, which C gets wrong if that is of a negative number."""
    tensor, shifts, axes = traced(list(arguments(node).values()))
    yield from _equal(domain, tensor.numel(), 0)
    sizes = [tensor.shape[axis] for axis in axes] or [tensor.numel()]
    for size, shift in zip(map(domain.poly, sizes), map(domain.poly, shifts), strict=False):
        if size is not None and shift is not None:
            yield compare(size, ">=", shift)


def _resizing(domain: Domain, node: Node) -> Iterator[Condition]:
    """A transform of a given length pads its input or trims it. A real one needs only half."""
    given = arguments(node)
    lengths = traced(given.get("s") or ([given["n"]] if given.get("n") else []))
    if not lengths or "self" not in given:
        return
    axes = given["dim"] if given["dim"] is not None else range(-len(lengths), 0)
    for axis, length in zip([axes] if isinstance(axes, int) else axes, lengths, strict=False):
        size = domain.poly(traced(given["self"]).shape[axis])
        is_halved = node.target.__name__.startswith(("fft_irfft", "fft_hfft"))  # type: ignore[union-attr]
        for wanted in map(domain.poly, (length, length // 2 + 1) if is_halved else (length,)):
            if size is not None and wanted is not None:
                yield from (compare(size, op, wanted) for op in "<>")


def _broadcasts(domain: Domain, node: Node) -> Iterator[Condition]:
    """A size that is broadcast at some points only is equal to the result's at the others."""
    result, operands = traced(node), traced(node.all_input_nodes)
    tensors = [each for each in operands if isinstance(each, torch.Tensor)]
    if isinstance(result, torch.Tensor) and (len(tensors) > 1 or node.target in _BROADCASTS):
        wholes = result.shape[::-1]
        for tensor in tensors:
            for size, whole in zip(tensor.shape[::-1], wholes, strict=False):
                poly = domain.poly(size) if isinstance(size, torch.SymInt) else None
                differs = poly is not None and poly != domain.poly(whole)
                if differs and not domain.always(poly, "==", 1):  # type: ignore[arg-type]
                    yield from _equal(domain, size, whole)


def _equal(domain: Domain, a: Any, b: Any) -> Iterator[Condition]:
    left, right = domain.poly(a), domain.poly(b)
    if left is not None and right is not None:
        yield compare(left, "==", right)
