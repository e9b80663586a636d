"""Runs a random program on symbolic tensors, and compares it with PyTorch at many sizes."""

import itertools
import warnings

import torch

from symshape import ShapeEnv, SymshapeError, SymTensor, UndecidedError
from symshape.tensor.cases import Case
from symshape_solver.poly import Point

from .programs import SYMBOLS, Writer

_TORCH_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError)
_MAX_ELEMENTS = 20_000


def namespace(maker, sizes, **options):
    return {
        "torch": torch,
        "F": torch.nn.functional,
        "empty": lambda size, **kwargs: maker.empty(size, **kwargs, **options),
        "empty_strided": lambda size, stride: maker.empty_strided(size, stride, **options),
        **sizes,
    }


def run(line, names):
    with warnings.catch_warnings(action="ignore"):
        return eval(line, names)


class Chain:
    """A program that PyTorch runs at the hints, and its symbolic tensors."""

    def __init__(self, random, kinds, length, *, hinted=True):
        self.random, self.env, self.lines = random, ShapeEnv(), {}
        self.low = random.choice([0, 0, 1, 1, 2])
        self.hints = {name: max(random.choice([0, 1, 1, 2, 3, 4, 4, 6]), self.low) for name in SYMBOLS}
        sizes = {
            name: self.env.size(name, min=self.low, hint=hint if hinted else None)
            for name, hint in self.hints.items()
        }
        self.hinted, self.refused = hinted, []
        self.symbolic, self.real = namespace(SymTensor, sizes), namespace(torch, self.hints)
        tensors = {}
        writer = Writer(random, tensors)
        for _ in range(4 * length):
            line = writer.line(kinds) if tensors else writer.fresh()
            if self._add(name := f"t{len(tensors)}", line):
                tensors[name] = self.real[name]
            if len(tensors) > length:
                break

    def _add(self, name, line):
        try:
            real = run(line, self.real)
        except _TORCH_ERRORS:
            return False
        if real.dim() > 5 or real.numel() > _MAX_ELEMENTS:
            return False
        try:
            self.symbolic[name] = run(line, self.symbolic)
        except SymshapeError as error:
            assert not (self.hinted and isinstance(error, UndecidedError)), f"{self}\n{line}"
            self.refused.append((line, error))
            return False
        except Exception as error:
            error.add_note(f"{self}\n{line}")
            raise
        self.real[name], self.lines[name] = real, line
        return True

    def __str__(self):
        lines = [f"{name} = {line}" for name, line in self.lines.items()]
        return "\n".join([f"hints {self.hints}, min {self.low}", *lines])

    def points(self, count):
        """The hints, and other sizes that the guards accept."""
        scope = {}
        exec(self.env.guards.to_python(), scope)
        grid = itertools.product(range(self.low, 5), repeat=len(SYMBOLS))
        accepted = [dict(zip(SYMBOLS, p, strict=True)) for p in grid if scope["check"](*p)]
        if self.hinted:
            assert scope["check"](**self.hints)
        others = self.random.sample(accepted, min(count, len(accepted)))
        return [self.hints, *others] if self.hinted else others

    def at(self, point):
        names = namespace(torch, point)
        for name, line in self.lines.items():
            try:
                names[name] = run(line, names)
            except _TORCH_ERRORS as error:
                raise AssertionError(f"PyTorch refuses {name} at {point}: {error}\n{self}") from None
        return {name: names[name] for name in self.lines}

    def compare(self, count=12):
        tensors = {name: self.symbolic[name] for name in self.lines}
        shared = {
            (a, b): tensors[a].is_alias_of(tensors[b]) for a, b in itertools.combinations(tensors, 2)
        }
        for point in self.points(count):
            real = self.at(point)
            for name, tensor in tensors.items():
                expected, found = describe(real[name]), describe_at(tensor, point)
                assert found == expected, f"{name} at {point}: {found} != {expected}\n{self}"
            for (a, b), condition in shared.items():
                if real[a].numel() and real[b].numel():
                    expected = torch._C._is_alias_of(real[a], real[b])
                    assert condition.evaluate(point) == expected, f"{a}, {b} at {point}\n{self}"


def _described(sizes, dtype, strides, offset, exact):
    if 0 in sizes:
        return sizes, dtype
    long = [stride for size, stride in zip(sizes, strides, strict=True) if size > 1]
    return sizes, dtype, long, offset, exact()


def describe(real):
    dtype, strides = str(real.dtype).removeprefix("torch."), list(real.stride())
    return _described(list(real.shape), dtype, strides, real.storage_offset(), lambda: strides)


def describe_at(tensor, values):
    """It also has the strides of size 1, which later layouts depend on."""
    point = Point(values)
    case = Case(lambda condition: condition.evaluate(point))
    return _described(
        [size.evaluate(values) for size in tensor.sizes],
        tensor.dtype,
        [stride.evaluate(values) for stride in tensor.strides],
        tensor.storage_offset.evaluate(values),
        lambda: [stride.evaluate(point) for stride in case.exact(tensor._geometry)],
    )


def addresses(real):
    """The address of each element, by its index."""
    return {
        index: real.storage_offset() + sum(i * s for i, s in zip(index, real.stride(), strict=True))
        for index in itertools.product(*map(range, real.shape))
    }
