"""A memory map: a column for each address, and in it each view's elements there."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

from . import svg
from .addresses import ConcreteView, Index, Occupants, shown_addresses
from .svg import MARGIN, Canvas, Picture, clipped, text_width

_WIDTH = 680
_MAX_COLUMNS = 16
_STACK = 3  # elements that are listed at one address
_LINE, _CELL, _PAD, _SMALL = 18, 20, 4, 10
_MAX_TEXT = 90
_COLOURS = ((svg.BLUE, svg.PALE_BLUE), (svg.AMBER, svg.PALE_AMBER))


class _Column(NamedTuple):
    """A column that stands for omitted addresses has no `stacks`."""

    label: str
    stacks: Sequence[list[str]] = ()
    collides: bool = False


def draw_memory(
    views: Mapping[str, ConcreteView],
    at: Mapping[str, int],
    collision: tuple[Index, Index] | None,
    remark: str,
) -> Picture:
    """`collision` has an index into the first view and one into the last. It is always shown."""
    names, shapes = list(views), list(views.values())
    shared, known = None, [list[Index]() for _ in shapes]
    if collision:
        shared = shapes[0].address(collision[0])
        known[0].append(collision[0])
        known[-1].append(collision[1])
        first, second = (_listed(index) for index in collision)
        remark = f"{names[0]}{first} and {names[-1]}{second} share address {_number(shared)}"
    columns = [
        _column(address, shapes, known if address == shared else [[] for _ in shapes])
        for address in shown_addresses(shapes, shared)
    ]
    sizes = " ".join(f"{name}={_number(value)}" for name, value in at.items())
    caption = f"at {clipped(sizes, _MAX_TEXT)}, {remark}" if sizes else remark

    canvas, y = Canvas(), MARGIN + _LINE // 2
    for line in wrap(caption, _MAX_TEXT, max_lines=4):
        canvas.text(MARGIN, y, line, svg.RED if collision else svg.INK, bold=True)
        y += _LINE
    for (name, view), (colour, _) in zip(views.items(), _COLOURS, strict=False):
        shape = f"sizes {_listed(view.sizes)}, strides {_listed(view.strides)}"
        for line in wrap(f"{name}: {shape}, offset {_number(view.offset)}", _MAX_TEXT, max_lines=3):
            canvas.text(MARGIN, y, line, colour)
            y += _LINE
    if not columns:
        canvas.text(MARGIN, y, "no elements", svg.MUTED)
    _draw_rows(canvas, y, names, columns)
    return canvas.picture(f"memory map: {caption}")


def _column(address: int | None, views: list[ConcreteView], known: list[list[Index]]) -> _Column:
    if address is None:
        return _Column("…")
    found = []
    for view, first in zip(views, known, strict=True):
        indices, complete = view.occupants(address, _STACK)
        found.append(
            Occupants(sorted({*first, *indices}, key=lambda i: (i not in first, i)), complete)
        )
    counts = [len(occupants.indices) for occupants in found]
    collides = all(counts) if len(views) > 1 else counts[0] > 1
    return _Column(_number(address), [_stack(occupants) for occupants in found], collides)


def _stack(occupants: Occupants) -> list[str]:
    indices, complete = occupants
    labels = [clipped(",".join(map(_number, index)), 24) or "()" for index in indices[:_STACK]]
    return labels if complete else [*labels, "…" if len(indices) >= _STACK else "?"]


def _draw_rows(canvas: Canvas, y: int, names: list[str], columns: list[_Column]) -> None:
    widths = [text_width(column.label, _SMALL) for column in columns]
    widths += [text_width(text) for c in columns for stack in c.stacks for text in stack]
    width = max([22, *widths]) + 3 * _PAD
    left = MARGIN + max(text_width("address", _SMALL), *map(text_width, names)) + 2 * _PAD
    fitting = max(1, min(_MAX_COLUMNS, (_WIDTH - left - MARGIN) // width))
    count = fitting - fitting % 4 or fitting  # tensors' rows tend to be multiples of 4
    for start in range(0, len(columns), count):
        row = columns[start : start + count]
        depths = [max([1, *(len(c.stacks[n]) for c in row if c.stacks)]) for n in range(len(names))]
        tops = [y + _LINE + sum(depths[:n]) * _CELL + n * _PAD for n in range(len(names) + 1)]
        canvas.text(MARGIN, y + _LINE // 2, "address", svg.MUTED, size=_SMALL)
        for name, top, (colour, _) in zip(names, tops, _COLOURS, strict=False):
            canvas.text(MARGIN, top + _CELL // 2, name, colour)
        for at, column in enumerate(row):
            _draw_column(canvas, left + at * width, width - _PAD, tops, column)
        y = tops[-1] + _PAD


def _draw_column(canvas: Canvas, x: int, width: int, tops: list[int], column: _Column) -> None:
    middle, collides = x + width / 2, column.collides
    ink = svg.RED if collides else svg.MUTED
    canvas.text(
        middle, tops[0] - _LINE // 2, column.label, ink, size=_SMALL, centred=True, bold=collides
    )
    if collides:  # one heavy box across the views, which shows without colour too
        canvas.box(x, tops[0], width, tops[-1] - tops[0] - _PAD, svg.PALE_RED, svg.RED, 2)
    for lane, stack in enumerate(column.stacks):
        top, height = tops[lane], tops[lane + 1] - tops[lane] - _PAD
        edge, fill = _COLOURS[lane] if stack and stack != ["?"] else (svg.RULE, svg.PAPER)
        if not collides:
            canvas.box(x, top, width, height, fill, edge)
        for depth, label in enumerate(stack):
            canvas.text(middle, top + depth * _CELL + _CELL // 2, label, centred=True)


def _listed(values: Iterable[int]) -> str:
    return f"[{', '.join(map(_number, values))}]"


def _number(value: int) -> str:
    if value.bit_length() <= 70:
        return str(value)
    return f"≈{'-' if value < 0 else ''}2**{value.bit_length() - 1}"
