"""One launch of a kernel, with every argument given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from symshape_solver.conditions import Condition
from symshape_solver.poly import ZERO, Poly

from ...errors import InvalidError
from .values import Dtype


@dataclass(frozen=True, eq=False)
class View:
    """What a pointer argument points to. Views with one `storage` may alias.

    `low`, `high`, `unique` and `sorted` are promises about the integers in it.
    """

    sizes: tuple[Poly, ...]
    strides: tuple[Poly, ...]
    offset: Poly = ZERO
    storage: object = field(default_factory=object)
    dtype: Dtype | None = None
    low: Poly | None = None
    high: Poly | None = None
    unique: bool = False
    sorted: bool = False

    def __post_init__(self) -> None:
        if self.sorted and (self.unique or len(self.sizes) != 1):
            raise InvalidError("`sorted` is for a tensor with one dimension, and not with `unique`")

    @property
    def has_promises(self) -> bool:
        return bool(self.low or self.high or self.unique or self.sorted)


@dataclass(frozen=True)
class Launch:
    """An argument is a `View`, a polynomial, a condition or a Python value.

    It is the launch at the sizes where `case` holds. `config` has the constexprs that were chosen.
    """

    arguments: Mapping[str, Any]
    grid: tuple[Poly, ...]
    case: Condition
    config: Mapping[str, Any]
