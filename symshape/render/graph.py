"""The dependence graph, as SVG.

Accesses stand in a column, in the order of the source. Each end of an edge has a row of its own
beside its access, where the label goes, and edges run up or down in tracks beyond the labels. So no
label is ever crossed, and there is nothing to optimise.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from ..analysis.dependence.dependences import Dependence
from ..analysis.safety.findings import element_of
from ..ir import Load, Store
from ..ir.expr import Node
from ..ir.stmt import Write
from . import svg
from .dot import edge_label
from .svg import MARGIN, Canvas, Picture, clipped, text_width

MAX_EDGES = 150
_ROW, _GAP, _TRACK, _PAD, _SMALL = 17, 10, 10, 8, 11
_MAX_LABEL = 44
_DASHES = {"flow": None, "anti": "6 3", "output": "2 3"}

_End = tuple[int, bool]  # an edge's number, and whether this is its sink


def dependence_picture(
    dependences: Iterable[Dependence] | Mapping[str, Iterable[Dependence]],
) -> Picture:
    """Edges that a loop carries are red. A mapping gives a part for each kernel."""
    kernels = dependences if isinstance(dependences, Mapping) else {"": dependences}
    canvas, y, room, total = Canvas(), MARGIN, MAX_EDGES, 0
    for name, each in kernels.items():
        edges = list(each)
        total += len(edges)
        if not room:
            continue
        if name:
            canvas.text(MARGIN, y + _ROW // 2, clipped(name, _MAX_LABEL), bold=True)
            y += _ROW + _GAP // 2
        if not edges:
            canvas.text(MARGIN, y + _ROW // 2, "no dependences", svg.MUTED)
            y += _ROW + _GAP
        y = _draw(canvas, y, edges[:room]) + _GAP // 2
        room -= len(edges[:room])
    if total > MAX_EDGES:
        canvas.text(MARGIN, y + _ROW // 2, f"and {total - MAX_EDGES:,} more", svg.MUTED)
    return canvas.picture(f"graph of {total:,} dependence{'' if total == 1 else 's'}")


def _draw(canvas: Canvas, y: int, edges: Sequence[Dependence]) -> int:
    """Draw the accesses and their edges, and return the first free y."""
    if not edges:
        return y
    nodes = sorted(dict.fromkeys(n for e in edges for n in (e.source, e.sink)), key=_source_order)
    lines = {node: f"line {node.position.line}" if node.position else "" for node in nodes}
    left = MARGIN + max(text_width(line, _SMALL) + _PAD if line else 0 for line in lines.values())
    right = left + max(text_width(_access(node)) for node in nodes) + 2 * _PAD
    rows: dict[_End, int] = {}
    for node in nodes:
        ends = [(n, True) for n, e in enumerate(edges) if e.sink is node and e.source is not node]
        ends += [(n, False) for n, edge in enumerate(edges) if edge.source is node]
        rows |= {end: y + _PAD // 2 + row * _ROW + _ROW // 2 for row, end in enumerate(ends)}
        height = len(ends) * _ROW + _PAD
        reads = isinstance(node, Load)
        edge, fill = (svg.BLUE, svg.PALE_BLUE) if reads else (svg.AMBER, svg.PALE_AMBER)
        canvas.box(left, y, right - left, height, fill, edge)
        canvas.text(left + _PAD, y + height / 2, _access(node))
        canvas.text(MARGIN, y + height / 2, lines[node], svg.MUTED, size=_SMALL)
        y += height + _GAP
    _draw_edges(canvas, right, edges, rows)
    return y


def _draw_edges(canvas: Canvas, x: int, edges: Sequence[Dependence], rows: dict[_End, int]) -> None:
    labels = [clipped(edge_label(edge), _MAX_LABEL) for edge in edges]
    start = x + 3 * _PAD
    tracks = _tracks({n: sorted((rows[n, False], y)) for (n, sink), y in rows.items() if sink})
    first_track = start + max(text_width(label, _SMALL) for label in labels) + 2 * _PAD
    for n, (edge, label) in enumerate(zip(edges, labels, strict=True)):
        colour, dashes, y = svg.RED if edge.loop else svg.MUTED, _DASHES[edge.kind], rows[n, False]
        canvas.text(start, y, label, colour, size=_SMALL)
        turn = start - _PAD // 2
        if n in tracks:
            track, end = first_track + tracks[n] * _TRACK, rows[n, True]
            after = start + text_width(label, _SMALL) + _PAD // 2
            canvas.line([(x, y), (turn, y)], colour, dashes)
            canvas.line([(after, y), (track, y), (track, end), (x + _PAD, end)], colour, dashes)
        else:  # from an access to itself
            end = y + 3
            canvas.line([(x, y - 4), (turn, y - 4), (turn, end), (x + _PAD, end)], colour, None)
        canvas.left_arrowhead(x, end, colour)


def _tracks(spans: Mapping[int, list[int]]) -> dict[int, int]:
    """Give the shortest edge the nearest free track first, so that nested edges never cross."""
    tracks: dict[int, int] = {}
    for n, (top, bottom) in sorted(spans.items(), key=lambda item: item[1][1] - item[1][0]):
        taken = {t for m, t in tracks.items() if spans[m][0] <= bottom and top <= spans[m][1]}
        tracks[n] = next(track for track in count() if track not in taken)
    return tracks


def _source_order(node: Node) -> tuple[int, bool, int]:
    """A statement reads before it writes. Nodes with no position stay in the edges' order."""
    at = node.position
    return (at.line, isinstance(node, Write), at.column) if at else (0, False, 0)


def _access(node: Node) -> str:
    verb = "write" if isinstance(node, Store) else "update" if isinstance(node, Write) else "read"
    return clipped(f"{verb} {element_of(node)}", _MAX_LABEL)
