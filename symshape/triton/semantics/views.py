"""What a pointer argument points to."""

from dataclasses import dataclass, field

from symshape_solver import ZERO, Poly

from .dtypes import FloatType, IntType
from .promises import Placement


@dataclass(frozen=True, eq=False)
class ArgumentView:
    """Views with one `storage` may alias. This one is all or part of what is `promised`."""

    sizes: tuple[Poly, ...]
    strides: tuple[Poly, ...]
    offset: Poly = ZERO
    storage: object = field(default_factory=object)
    dtype: IntType | FloatType | None = None
    promised: Placement | None = None

    @property
    def has_promises(self) -> bool:
        return self.promised is not None

    @property
    def is_whole(self) -> bool:
        """Tell whether it is the very tensor that is promised, and no other view of that."""
        whole, own = self.promised, (self.sizes, self.strides, self.offset)
        return whole is not None and (whole.table.sizes, whole.strides, whole.offset) == own
