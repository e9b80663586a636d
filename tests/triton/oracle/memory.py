"""The tensors of one launch, and the record of each access to them."""

from typing import NamedTuple

from .values import ARGUMENT_SPACING, wrap


class Access(NamedTuple):
    """One live lane's load, store or atomic, after its program has passed so many `barriers`.

    `offset` counts the tensor's elements from the argument. `byte` counts from the start of the
    storage, and `size` is how many bytes the lane touches. A `lane` is a row-major index in a block
    of that `shape`.
    """

    argument: str
    line: int
    kind: str
    offset: int
    program: tuple[int, int, int]
    shape: tuple[int, ...]
    lane: int
    value: object
    barriers: int
    byte: int
    size: int


class Memory:
    """Data that nothing has stored comes from `given`, by argument and offset, or from the seed."""

    def __init__(self, seed, given):
        self.tensors = {}
        self._names, self._seed, self._given, self._stored = [], seed, given, {}

    def pointer_to(self, name, tensor):
        self.tensors[name] = tensor
        self._names.append((name, tensor.element_size(), tensor.data_ptr()))
        return (len(self._names) - 1) * ARGUMENT_SPACING

    def locate(self, pointer):
        """Give the argument, the offset in its elements, and the byte in its storage."""
        number = (pointer + ARGUMENT_SPACING // 2) // ARGUMENT_SPACING
        name, size, start = self._names[number]
        distance = pointer - number * ARGUMENT_SPACING
        return name, distance // size, start + distance

    def initial(self, name, offset):
        given = self._given.get(name, {})
        if offset in given:
            return given[offset]
        return self.tensors[name].content(offset, (self._seed, name))

    def read(self, name, offset, byte, kind):
        number = self._stored.get((self.tensors[name].storage, byte))
        if number is None:
            number = self.initial(name, offset)
        if kind.is_float:
            return float(number)
        return wrap(number if isinstance(number, int) else hash(number), kind.bits)

    def write(self, name, byte, number):
        self._stored[self.tensors[name].storage, byte] = number
