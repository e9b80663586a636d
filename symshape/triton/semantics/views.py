"""What a pointer argument points to."""

from dataclasses import dataclass, field

from symshape_solver import ZERO, Poly

from ...errors import InvalidError
from .dtypes import FloatType, IntType


@dataclass(frozen=True, eq=False)
class ArgumentView:
    """Views with one `storage` may alias.

    `low`, `high`, `unique` and `sorted` are promises about the integers in it.
    """

    sizes: tuple[Poly, ...]
    strides: tuple[Poly, ...]
    offset: Poly = ZERO
    storage: object = field(default_factory=object)
    dtype: IntType | FloatType | None = None
    low: Poly | None = None
    high: Poly | None = None
    unique: bool = False
    sorted: bool = False

    def __post_init__(self) -> None:
        if self.sorted and (self.unique or len(self.sizes) != 1):
            raise InvalidError("`sorted` is for a tensor with one dimension, and not with `unique`")

    @property
    def has_promises(self) -> bool:
        return self.low is not None or self.high is not None or self.unique or self.sorted
