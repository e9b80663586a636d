"""The symbols of one trace, in the user's terms: the names and ranges of the `Dim`s."""

import re
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from symshape_solver import Condition, End, Interval, Relation, symbol

from ...syntax import normalise
from ...syntax.arrange import arrange
from ...syntax.parser import parse
from ...syntax.tree import Tree, name
from ..expressions import Translator


class Linear(NamedTuple):
    """`scale*root + shift`: all that a `Dim` can be."""

    root: str
    scale: int = 1
    shift: int = 0

    @classmethod
    def of(cls, text: str) -> "Linear":
        """Parse the name that PyTorch gives a derived `Dim`, such as `2*n + 1`."""
        if text.isidentifier():
            return cls(text)
        poly = normalise.integer(parse(text, re.findall(r"[^\W\d]\w*", text)))[0]
        (((root,), scale),) = poly.terms
        return cls(str(root), scale, poly.constant)

    def at(self, root: Any) -> Any:
        return root * self.scale + self.shift

    def root_at(self, value: End) -> End:
        return value if abs(value) == inf else (value - self.shift) // self.scale


@dataclass
class Sizes:
    """A size that the user gave no range, such as a `Dim.AUTO`, is named by its source."""

    ranges: dict[str, Interval] = field(default_factory=dict)
    hints: dict[str, int] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)  # those that are a `Dim(name)`
    declared: set[str] = field(default_factory=set)  # those whose whole range must be accepted
    open_below: set[str] = field(default_factory=set)  # those that include 0 only by default
    forms: dict[Any, Linear] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # code that computes each from the inputs

    def __post_init__(self) -> None:
        self.translator = Translator(self._tree)

    def add(self, size: Any, form: Linear, span: Interval, hint: int, source: str) -> None:
        self.forms[size] = form
        self.ranges.setdefault(form.root, (form.root_at(span[0]), form.root_at(span[1])))
        self.hints.setdefault(form.root, int(form.root_at(hint)))
        code = f"({source} - {form.shift})" if form.shift else source
        self.sources.setdefault(form.root, code if form.scale == 1 else f"({code}//{form.scale})")

    def names_in(self, expr: Any) -> set[str]:
        return {self.forms[s].root if s in self.forms else s.name for s in expr.free_symbols}

    def are_declared(self, expr: Any) -> bool:
        return self.names_in(expr) <= self.declared

    def is_plain(self, condition: Condition) -> bool:
        """It is about the sizes alone, and has no function that is not modelled."""
        return condition.symbols <= self.ranges.keys()

    def ties_unnamed(self, condition: Condition) -> bool:
        """A `Dim.DYNAMIC` has no name with which to say that it equals another size."""
        if not isinstance(condition, Relation) or condition.op != "==":
            return False
        if not self.is_plain(condition):
            return False
        is_linear = all(len(term) == 1 and not term[0].depth for term, _ in condition.poly.terms)
        return is_linear and len(condition.symbols) > 1 and not condition.symbols <= self.named

    def _tree(self, size: Any) -> Tree:
        if (form := self.forms.get(size)) is None:
            return name(size.name)
        return arrange(form.at(symbol(form.root)))
