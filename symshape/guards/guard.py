"""One condition that must hold at run time, and the lines that asked for it."""

import sys
from dataclasses import dataclass
from functools import cached_property
from types import FrameType
from typing import NamedTuple

from symshape_solver import Condition, all_of, defined

from ..syntax.arrange import arrange
from ..syntax.printer import to_python
from ..syntax.tree import Tree


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


_LIBRARIES = ("symshape", "sympy", "torch")


def caller() -> SourceLine:
    """Find the innermost line on the stack that is not symshape's, SymPy's or PyTorch's."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


@dataclass(frozen=True, repr=False)
class Guard:
    _condition: Condition
    sources: tuple[SourceLine, ...] = ()

    @cached_property
    def condition(self) -> str:
        """It is written in Python's syntax."""
        return to_python(self._tree)

    @cached_property
    def _tree(self) -> Tree:
        return arrange(self._condition)

    @property
    def _passes(self) -> Condition:
        """A guard that would divide by zero, or shift by a negative count, fails."""
        return all_of((defined(self._condition), self._condition))

    def __reduce__(self) -> tuple[object, ...]:
        return Guard, (self._condition, self.sources)  # without what has been printed

    def __str__(self) -> str:
        where = ", ".join(map(str, self.sources))
        return f"{self.condition} ({where})" if where else self.condition

    def __repr__(self) -> str:
        return f"<Guard {self}>"
