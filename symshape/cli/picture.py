"""`--picture FILE`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def _svg_only(path: Path | None) -> Path | None:
    """This also keeps a slip from overwriting the kernel's source."""
    if path and path.suffix.lower() != ".svg":
        raise typer.BadParameter(f"pictures are SVG, so name the file {path.stem or 'picture'}.svg")
    return path


PictureFile = Annotated[
    Path | None,
    typer.Option("--picture", metavar="FILE.svg", callback=_svg_only, help="Draw the answer."),
]


def save_picture(path: Path, svg: str | None) -> None:
    if svg is None:
        print(f"symshape: there is nothing to draw, so {path} is not written", file=sys.stderr)
    else:
        path.write_text(svg, encoding="utf-8")
