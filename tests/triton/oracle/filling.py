"""Fills whole tensors with integers that keep their promises, by backtracking in plain Python."""

import re
from itertools import combinations, product
from random import Random

_MAX_STEPS = 4000
_MAX_VALUES = 80


class GaveUp(Exception):
    """The search was too long, so it shows nothing."""


class _Unset(Exception):
    pass


class _Elements:
    """It indexes a tensor as a relation does."""

    def __init__(self, tensor, memory):
        self.tensor, self.memory = tensor, memory
        self.indices = list(product(*map(range, tensor.shape)))

    def place(self, index):
        steps = (i * stride for i, stride in zip(index, self.tensor.strides, strict=True))
        return self.tensor.storage, self.tensor.offset + sum(steps)

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        if not all(0 <= i < size for i, size in zip(index, self.tensor.shape, strict=True)):
            raise IndexError
        if (place := self.place(index)) not in self.memory:
            raise _Unset(place)
        return self.memory[place]


def needs_filling(tensors):
    """The others make each element by itself, and so may be of any size."""
    return any(tensor.has_joint_promises for tensor in tensors.values())


def filled(tensors, sizes, given, seed):
    """Give the contents by name and offset, with those `given`. None if there are none."""
    if not needs_filling(tensors):
        return given
    texts = " ".join(text for tensor in tensors.values() for text in tensor.relations)
    named = set(re.findall(r"(\w+)\[", texts))
    chosen = {n: t for n, t in tensors.items() if t.has_promises or n in named}
    if sum(tensor.numel() for tensor in chosen.values()) > 60:
        raise GaveUp
    memory, random = {}, Random(seed)
    views = {name: _Elements(tensor, memory) for name, tensor in chosen.items()}
    fixed = {
        (tensors[name].storage, tensors[name].offset + offset): value
        for name, held in given.items()
        for offset, value in held.items()
    }
    ranges = {}
    for view in views.values():
        for index in view.indices:
            low, high = view.tensor.range_at(index)
            least, most = ranges.get(view.place(index), (low, high))
            ranges[view.place(index)] = max(low, least), min(high, most)
    places, steps, is_cut = list(ranges), iter(range(_MAX_STEPS)), False

    def values(place):
        nonlocal is_cut
        low, high = ranges[place]
        if place in fixed:
            return [fixed[place]] if low <= fixed[place] <= high else []
        is_cut |= high - low >= _MAX_VALUES
        start = low if high - low < _MAX_VALUES else min(max(low, -4), high - _MAX_VALUES + 1)
        listed = list(range(start, min(high + 1, start + _MAX_VALUES)))
        return random.sample(listed, len(listed))

    def search(at, waiting):
        """Each test waits for the first element that it needs and that has no value yet."""
        if at == len(places):
            return True
        for value in values(places[at]):
            memory[places[at]] = value
            if next(steps, None) is None:
                raise GaveUp
            later = _run(waiting.get(places[at], ()), waiting)
            if later is not None and search(at + 1, later):
                return True
        memory.pop(places[at], None)
        return False

    waiting = _run([test for view in views.values() for test in _tests(view, views, sizes)], {})
    if waiting is None or not search(0, waiting):
        if is_cut:
            raise GaveUp
        return None
    return {
        name: given.get(name, {})
        | {
            at - tensor.offset: x
            for (storage, at), x in memory.items()
            if storage == tensor.storage
        }
        for name, tensor in tensors.items()
    }


def _run(tests, waiting):
    waiting = dict(waiting)
    for test in tests:
        try:
            if not test():
                return None
        except _Unset as unset:
            waiting[unset.args[0]] = [*waiting.get(unset.args[0], ()), test]
        except IndexError:  # a relation says nothing where an element does not exist
            pass
    return waiting


def _tests(view, views, sizes):
    tensor = view.tensor
    for a, b in combinations(view.indices, 2):
        if tensor.unique:
            yield lambda a=a, b=b: view[a] != view[b]
        if tensor.sorted and a[:-1] == b[:-1]:
            yield lambda a=a, b=b: view[a] <= view[b]
        if tensor.unique_rows and a[-1] == b[-1] == 0:
            columns = range(tensor.shape[-1])
            yield lambda a=a[:-1], b=b[:-1], at=columns: any(view[*a, c] != view[*b, c] for c in at)
    longest = max((size for each in views.values() for size in each.tensor.shape), default=0)
    for text in tensor.relations:
        code = compile(text, "where", "eval")
        for i in range(-1, longest + 1):
            yield lambda i=i, code=code: eval(code, {**sizes, **views, "i": i})
