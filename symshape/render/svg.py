"""A canvas that grows with what is drawn on it.

It uses no style sheet, script, id or link, so that a picture looks the same inline, as a file and
on sites that sanitise it. All text is monospaced, which lets us measure it without a font.
"""

from dataclasses import dataclass
from math import ceil
from os import PathLike
from pathlib import Path
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

INK, MUTED, RULE, PAPER = "#1f2328", "#59636e", "#c8d1da", "#ffffff"
RED, PALE_RED = "#c4252f", "#ffe3e1"
BLUE, PALE_BLUE = "#0b5cad", "#dcecff"
AMBER, PALE_AMBER = "#845500", "#fff0c7"

MARGIN = 14
_FONT_SIZE = 12
_ADVANCE = 0.61  # of a character, in ems
_FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


@dataclass(frozen=True, repr=False)
class Picture:
    """A notebook shows it. `description` says in words what it shows."""

    svg: str
    description: str

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"

    def _repr_svg_(self) -> str:
        return self.svg


def text_width(text: str, size: int = _FONT_SIZE) -> int:
    return ceil(sum(2 if east_asian_width(c) in "WF" else 1 for c in text) * size * _ADVANCE)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


class Canvas:
    def __init__(self) -> None:
        self._shapes = Element("g")
        self._right = self._bottom = 0.0

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str = INK,
        *,
        size: int = _FONT_SIZE,
        centred: bool = False,
        bold: bool = False,
    ) -> None:
        """`y` is the middle of the line."""
        element = self._add(
            "text",
            x=x,
            y=y + size // 3,
            fill=colour,
            font_size=size if size != _FONT_SIZE else None,
            text_anchor="middle" if centred else None,
            font_weight="bold" if bold else None,
        )
        element.text = _printable(text)
        self._cover(x + text_width(text, size) / (2 if centred else 1), y + size / 2)

    def box(
        self, x: float, y: float, width: float, height: float, fill: str, edge: str, line: float = 1
    ) -> None:
        paint = {"fill": fill, "stroke": edge, "stroke_width": line}
        self._add("rect", x=x, y=y, width=width, height=height, rx=3, **paint)
        self._cover(x + width, y + height)

    def line(self, points: list[tuple[float, float]], colour: str, dashes: str | None) -> None:
        paint = {"stroke": colour, "stroke_width": 1.3, "stroke_dasharray": dashes}
        self._add("polyline", points=_listed(points), fill="none", **paint)
        self._cover(max(x for x, _ in points), max(y for _, y in points))

    def left_arrowhead(self, x: float, y: float, colour: str) -> None:
        self._add("polygon", points=_listed([(x, y), (x + 8, y - 4), (x + 8, y + 4)]), fill=colour)

    def picture(self, description: str) -> Picture:
        width, height = str(ceil(self._right + MARGIN)), str(ceil(self._bottom + MARGIN))
        root = Element(
            "svg",
            {"font-family": _FONTS, "font-size": str(_FONT_SIZE)},
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            role="img",
        )
        SubElement(root, "title").text = _printable(description)
        SubElement(root, "rect", width=width, height=height, rx="6", fill=PAPER)
        root.extend(self._shapes)
        for element in root:
            element.tail = "\n"
        return Picture(tostring(root, encoding="unicode") + "\n", description)

    def _add(self, tag: str, **attributes: object) -> Element:
        spelled = {
            name.replace("_", "-"): f"{value:g}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
            if value is not None
        }
        return SubElement(self._shapes, tag, spelled)

    def _cover(self, x: float, y: float) -> None:
        self._right, self._bottom = max(self._right, x), max(self._bottom, y)


def _listed(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _printable(text: str) -> str:
    """XML has no way to write a control character."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text)
