"""Read the `grid` of a `triton` query: its sizes, or the usual `lambda meta: (...)` as text.

The function is never run. Its body is a list of expressions like any other, in which
`meta["BLOCK"]` is spelled `meta.BLOCK` and stands for that argument, even if a symbol has its name.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from symshape_solver import Poly

from ..errors import InvalidError, SymshapeError, UnsupportedError
from ..syntax.lists import items
from ..syntax.places import in_field
from ..triton.semantics.values import Integer, Value
from .context import Context
from .schema import Dims

_ASSIGNMENT = re.compile(r"\A\s*\w+\s*=(?!=)")  # A pasted line starts with `grid =`.
_LAMBDA = re.compile(r"\s*lambda\b")
_FUNCTION = re.compile(r"\s*lambda\s+([^\W\d]\w*)\s*:(.*)", re.DOTALL)
_USUAL = '`lambda meta: (cdiv(n, meta["BLOCK"]),)`'


class WrittenGrid:
    """Called with a configuration's arguments, it gives the grid's sizes."""

    def __init__(self, context: Context, grid: Dims | str) -> None:
        self._context = context
        self._looked_up: dict[str, str] = {}  # the parameter behind each `meta.BLOCK`
        try:
            self._sizes = [*self._split(grid)] if isinstance(grid, str) else grid
            if not self._sizes:
                raise InvalidError(f"this is empty; a grid has 1, 2 or 3 sizes, or is {_USUAL}")
            if len(self._sizes) > 3:
                raise InvalidError(f"a grid has 1, 2 or 3 sizes, not {len(self._sizes)}")
        except SymshapeError as error:
            raise in_field(error, "grid") from None

    def __call__(self, arguments: Mapping[str, Value]) -> list[Poly]:
        context = self._context
        integers = {name: v.number for name, v in arguments.items() if isinstance(v, Integer)}
        known = {name: v for name, v in integers.items() if name not in context.facts.ranges}
        for spelling, name in self._looked_up.items():
            if name not in integers:
                close = get_close_matches(name, integers, 1)
                advice = f" (did you mean `{close[0]}`?)" if close else ""
                problem = f"`{name[:60]}` is not an integer argument of the kernel{advice}"
                raise in_field(InvalidError(problem), "grid")
            known[spelling] = integers[name]
        sizes = enumerate(self._sizes)
        return [context.integer_with(f"grid[{at}]", size, known) for at, size in sizes]

    def _split(self, text: str) -> list[str]:
        text = _ASSIGNMENT.sub("", text)
        if not _LAMBDA.match(text):
            return items(text)
        if (function := _FUNCTION.fullmatch(text)) is None:
            raise InvalidError(f"a grid's function takes one parameter, as in {_USUAL}")
        meta, body = function[1], function[2].strip()

        def spelled(use: re.Match[str]) -> str:
            if use["name"] is None:
                raise UnsupportedError(f"`{meta[:60]}` can only be indexed, as in {_USUAL}")
            self._looked_up[spelling := f"{meta}.{use['name']}"] = use["name"]
            return f"({spelling})"  # The brackets keep what follows from joining the name.

        use = rf"""(?<![\w.]){meta}\b(?:\s*\[\s*(['"])(?P<name>[^\W\d]\w*)\1\s*\])?"""
        sizes = items(body)
        is_tuple = body.startswith("(") and (len(sizes) != 1 or body[:-1].rstrip().endswith(","))
        if not (is_tuple or body.startswith("[")) or items(f"{body},") != [body]:
            raise InvalidError(f"Triton needs the function to return a tuple, as in {_USUAL}")
        return [re.sub(use, spelled, size) for size in sizes]
