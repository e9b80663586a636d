"""A memory map: a column for each address, and in it each view's elements there."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

from . import svg
from .addresses import ConcreteView, Index, Occupants, shown_addresses
from .svg import MARGIN, Canvas, Picture, clipped, text_width

_WIDTH = 680
_MAX_COLUMNS = 16
_NARROW, _NARROW_ROWS = 450, 4  # A map this narrow is cut to the rows that fit a phone's screen.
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
    width: int | None = None,
) -> Picture:
    """`collision` has an index into the first view and one into the last. It is always shown."""
    width = min(width or _WIDTH, _WIDTH)
    length = min(_MAX_TEXT, (width - 2 * MARGIN) * 100 // text_width("x" * 100))
    names, shapes = list(views), list(views.values())
    shared, known = None, [list[Index]() for _ in shapes]
    if collision:
        shared = shapes[0].address(collision[0])
        known[0].append(collision[0])
        known[-1].append(collision[1])
        first, second = (_listed(index) for index in collision)
        remark = f"{names[0]}{first} and {names[-1]}{second} share address {_number(shared)}"
    addresses = shown_addresses(shapes, shared)
    columns = [
        _column(address, shapes, known if address == shared else [[] for _ in shapes])
        for address in addresses
    ]
    sizes = " ".join(f"{name}={_number(value)}" for name, value in at.items())
    caption = f"at {clipped(sizes, _MAX_TEXT)}, {remark}" if sizes else remark

    canvas, y = Canvas(), MARGIN + _LINE // 2
    for line in wrap(caption, length, max_lines=4 * _MAX_TEXT // length):
        canvas.text(MARGIN, y, line, svg.RED if collision else svg.INK, bold=True)
        y += _LINE
    for (name, view), (colour, _) in zip(views.items(), _COLOURS, strict=False):
        shape = f"sizes {_listed(view.sizes)}, strides {_listed(view.strides)}"
        legend = f"{name}: {shape}, offset {_number(view.offset)}"
        for line in wrap(legend, length, max_lines=3 * _MAX_TEXT // length):
            canvas.text(MARGIN, y, line, colour)
            y += _LINE
    if not columns:
        canvas.text(MARGIN, y, "no elements", svg.MUTED)
    _draw_rows(canvas, y, names, columns, width, addresses.index(shared) if collision else 0)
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


def _draw_rows(
    canvas: Canvas, y: int, names: list[str], columns: list[_Column], room: int, focus: int
) -> None:
    """If not all the columns fit, those around the one at `focus` are drawn."""
    widths = [text_width(column.label, _SMALL) for column in columns]
    widths += [text_width(text) for c in columns for stack in c.stacks for text in stack]
    width = max([22, *widths]) + 3 * _PAD
    left = MARGIN + max(text_width("address", _SMALL), *map(text_width, names)) + 2 * _PAD
    fitting = max(1, min(_MAX_COLUMNS, (room - left - MARGIN) // width))
    # Tensors' rows tend to be multiples of 4.
    count = fitting if fitting < 8 else fitting - fitting % 4
    if room <= _NARROW:
        columns = _around(columns, focus, count * _NARROW_ROWS)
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


def _around(columns: list[_Column], focus: int, most: int) -> list[_Column]:
    start = max(0, min(focus - most // 2, len(columns) - most))
    kept = columns[start : start + most]
    if start:
        kept[0] = _Column("…")
    if start + most < len(columns):
        kept[-1] = _Column("…")
    return kept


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
