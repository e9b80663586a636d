"""What one run of `torch.export` is given, and the record that it leaves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch.export import ExportedProgram

from symshape_solver import Interval

from ..origins import Origin
from .sizes import Sizes


class Setting(NamedTuple):
    """The fields that a `Job` also has mean what they do there."""

    bounded_hints: Mapping[str, Interval]
    renamings: Mapping[str, str]
    oblivious: bool
    enlarged: bool
    without_zero: bool
    at: Mapping[str, int]  # these stand in for the sizes of the example
    branches: Collection[Any]  # conditions that the model is known to branch on
    real_values: bool


class Decision(NamedTuple):
    """A condition that the trace relies on."""

    expr: Any
    origin: Origin
    tentative: bool = False
    spellings: Mapping[str, str] = {}  # code for its data-dependent symbols, at that line
    moot: bool = False  # a choice of layout, which matters only if the model reads strides
    converted: Any = None  # what it fixes, if a plain number was made of that


@dataclass
class Trace:
    sizes: Sizes = field(default_factory=Sizes)
    decisions: list[Decision] = field(default_factory=list)
    lemmas: list[Any] = field(default_factory=list)
    env: Any = None
    program: ExportedProgram | None = None
    error: Exception | None = None
    enlarged: bool = False
    misled: bool = False  # the model read strides, or caught an error, of the general path alone
