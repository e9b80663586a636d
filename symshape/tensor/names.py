"""A tensor's dtype and device: plain names that also equal PyTorch's objects for them.

Without that, a model's `if x.dtype == torch.float32` would quietly take the wrong branch.
"""

from ..dtypes import Category
from . import dtypes


class _Name(str):
    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        if type(other).__module__ == "torch":
            other = str(other).removeprefix("torch.").partition(":")[0]
        return isinstance(other, str) and str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class DType(_Name):
    __slots__ = ()

    @property
    def is_floating_point(self) -> bool:
        return dtypes.category(self) == Category.FLOAT


class Device(_Name):
    """It prints without its index, but differs from a device that names another one."""

    _index = 0
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        index = getattr(other, "_index" if isinstance(other, Device) else "index", None)
        same_index = not isinstance(index, int) or index == self._index
        return same_index and super().__eq__(other)

    @property
    def type(self) -> str:
        return str(self)
