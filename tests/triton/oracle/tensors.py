"""Tensors of concrete sizes that hold no memory, and the data that loads find in them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from zlib import crc32


def contiguous_strides(sizes):
    return tuple(prod(sizes[dim + 1 :]) for dim in range(len(sizes)))


def noise(*key):
    """A number that looks random, and is the same in every process."""
    first = crc32(repr(key).encode())
    return (first * 0x9E3779B97F4A7C15 >> 16) ^ first


@dataclass(eq=False)
class Tensor:
    """It has what Triton's binder and the usual heuristics ask of PyTorch's tensors.

    From `min` on, its fields are the promises of `symshape.triton.Indices`. A relation in `where`
    names the kernel's parameters, and has the one variable `i`.
    """

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str = "float32"
    offset: int = 0
    storage: object = field(default_factory=object)
    min: int | tuple | None = None
    max: int | tuple | None = None
    unique: bool = False
    sorted: bool = False
    unique_rows: bool = False
    where: str | list[str] | None = None

    @property
    def relations(self):
        return [self.where] if isinstance(self.where, str) else self.where or []

    @property
    def has_joint_promises(self):
        """Then `content` does not keep them, and `filling.py` makes the whole tensor."""
        has_columns = tuple in (type(self.min), type(self.max))
        is_ordered = self.sorted and (self.unique or self.ndim > 1)
        is_shared = isinstance(self.storage, str) and (self.min, self.max) != (None, None)
        return bool(has_columns or is_ordered or is_shared or self.unique_rows or self.where)

    def range_at(self, index):
        least, most = self._type_range
        low, high = (e[index[-1]] if isinstance(e, tuple) else e for e in (self.min, self.max))
        return least if low is None else max(low, least), most if high is None else min(high, most)

    @property
    def has_promises(self):
        has_range = self.min is not None or self.max is not None
        return has_range or self.unique or self.sorted or self.has_joint_promises

    @property
    def ndim(self):
        return len(self.shape)

    def dim(self):
        return self.ndim

    def size(self, dim=None):
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim=None):
        return self.strides if dim is None else self.strides[dim]

    def numel(self):
        return prod(self.shape)

    def element_size(self):
        return 1 if self.dtype == "bool" else int(re.search(r"\d+", self.dtype)[0]) // 8

    def data_ptr(self):
        return self.offset * self.element_size()

    @cached_property
    def _dims(self):
        """Each is a stride, a size, and the farthest offset that the later ones reach."""
        dims, reach = [], 0
        for stride, size in sorted(zip(self.strides, self.shape, strict=True)):
            if stride and size > 1:
                dims.insert(0, (stride, size, reach))
                reach += stride * (size - 1)
        return dims

    def has_element_at(self, offset):
        return 0 not in self.shape and _is_reached(offset, self._dims)

    @cached_property
    def _type_range(self):
        if self.dtype == "bool":
            return 0, 1
        count = 256 ** self.element_size()
        return (0, count - 1) if self.dtype.startswith("u") else (-count // 2, count // 2 - 1)

    @cached_property
    def promised_range(self):
        low, high = self._type_range
        return (
            low if self.min is None else max(low, self.min),
            high if self.max is None else min(high, self.max),
        )

    def can_keep_its_promises(self):
        if "float" in self.dtype or self.has_joint_promises:
            return True
        low, high = self.promised_range
        needed = self.numel() if self.unique else min(1, self.numel())
        return high - low + 1 >= needed

    def content(self, offset, seed):
        """Integers favour the ends of their range. No promise covers an offset out of bounds."""
        chance = noise(seed, offset)
        if "float" in self.dtype:
            return chance % 2**20 / 2**16 - 8
        inside = self.has_element_at(offset)
        low, high = self.promised_range if inside else self._type_range
        count = high - low + 1
        if inside and self.unique:
            direction = 1 if noise(seed) % 2 else -1
            return low + (direction * self._rank(offset) + noise(seed, "start") % 3 - 1) % count
        if inside and self.sorted:
            within = (0, count - 1, chance // 3 % count)[chance % 3]
            return low + (self._rank(offset) * count + within) // self.numel()
        small = min(high, max(low, chance // 4 % 9 - 2))
        return (low, high, small, low + chance // 4 % count)[chance % 4]

    def _rank(self, offset):
        """How many elements lie before this one, in a view that does not overlap itself."""
        rank = 0
        for stride, size, _ in self._dims:
            index, offset = divmod(offset, stride)
            rank = rank * size + index
        return rank


def _is_reached(offset, dims):
    if not dims:
        return offset == 0
    stride, size, reach = dims[0]
    first, last = max(0, -((reach - offset) // stride)), min(size - 1, offset // stride)
    return any(_is_reached(offset - i * stride, dims[1:]) for i in range(first, last + 1))
