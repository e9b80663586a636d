"""Runs a random program on symbolic tensors, and compares it with PyTorch at many sizes."""

import itertools
import warnings

import pytest

from symshape import ShapeEnv, SymshapeError, SymTensor, UndecidedError
from symshape.tensor import OverlapError
from symshape.tensor.reasoning.cases import SizeCase
from symshape_solver import Point

from .programs import SYMBOLS, Writer

torch = pytest.importorskip("torch", reason="compares with PyTorch")
torch.set_num_threads(2)  # on one thread, PyTorch picks other kernels for some convolutions

_TORCH_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError)
_PYTORCHS_OVERLAP = "single memory location"  # it also refuses some harmless writes
_MAX_ELEMENTS = 20_000
_HINTS = [0, 1, 1, 2, 3, 4, 4, 6]

# The degenerate calls that some of PyTorch's kernels let through, and that the manual lists
_STRICTER = ("conv", "pad(", "batch_norm(", "as_strided(")


def namespace(maker, sizes):
    return {
        "torch": torch,
        "F": torch.nn.functional,
        "empty": maker.empty,
        "empty_strided": maker.empty_strided,
        **sizes,
    }


def run(line, names):
    with warnings.catch_warnings(action="ignore"):
        return eval(line, names)


def _differs_in_this_version(line, tensors):
    """`SymTensor` follows PyTorch 2.13. The manual lists what 2.14 does otherwise."""
    may_be_3d = any(tensor.ndim == 3 for tensor in tensors.values())
    differs = "group_norm" in line or ("attention" in line and may_be_3d)
    return differs and torch.__version__ >= "2.14"


class Chain:
    """A program that PyTorch runs at the hints, and its symbolic tensors."""

    def __init__(self, random, kinds, length, *, hinted=True):
        self.random, self.hinted, self.env = random, hinted, ShapeEnv()
        self.low = random.choice([0, 0, 1, 1, 2])
        self.hints = {name: max(random.choice(_HINTS), self.low) for name in SYMBOLS}
        sizes = {
            name: self.env.size(name, min=self.low, hint=hint if hinted else None)
            for name, hint in self.hints.items()
        }
        self.symbolic, self.real = namespace(SymTensor, sizes), namespace(torch, self.hints)
        self.lines, self.wrong_lines = {}, []
        tensors = {}
        writer = Writer(random, tensors)
        for _ in range(4 * length):
            line = writer.line(kinds) if tensors else writer.fresh()
            if _differs_in_this_version(line, tensors):
                continue
            if self._add(name := f"t{len(tensors)}", line):
                tensors[name] = self.real[name]
            if len(tensors) > length:
                break
        self.tensors = {name: self.symbolic[name] for name in self.lines}

    def _add(self, name, line):
        try:
            real = run(line, self.real)
        except _TORCH_ERRORS as error:
            if _PYTORCHS_OVERLAP not in str(error):
                self.wrong_lines.append(line)
            return False
        if real.dim() > 5 or real.numel() > _MAX_ELEMENTS:
            return False
        try:
            self.symbolic[name] = run(line, self.symbolic)
        except SymshapeError as error:
            stricter = isinstance(error, OverlapError) or any(op in line for op in _STRICTER)
            excused = stricter and not isinstance(error, UndecidedError)
            assert excused or not self.hinted, f"{self}\nrefused {line}: {error}"
            return False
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
        names = namespace(torch, self.hints | point)
        for name, line in self.lines.items():
            try:
                names[name] = run(line, names)
            except _TORCH_ERRORS as error:
                if _PYTORCHS_OVERLAP in str(error):  # whether a write is safe has a test of its own
                    names[name] = names[line.partition(".")[0]]
                    continue
                pytest.fail(f"PyTorch refuses {name} at {point}: {error}\n{self}")
        return {name: names[name] for name in self.lines}

    def compare(self, count=8):
        pairs = itertools.combinations(self.tensors.items(), 2)
        shared = {(a, b): first.is_alias_of(second) for (a, first), (b, second) in pairs}
        for point in self.points(count):
            real = self.at(point)
            for name, tensor in self.tensors.items():
                expected, found = describe(real[name]), describe_at(tensor, point)
                assert found == expected, f"{name} at {point}: {found} != {expected}\n{self}"
            for (a, b), condition in shared.items():
                if real[a].numel() and real[b].numel():
                    expected = torch._C._is_alias_of(real[a], real[b])
                    assert condition.evaluate(point) == expected, f"{a}, {b} at {point}\n{self}"

    def check_guards_are_needed(self):
        """No guard follows from the ranges and the guards before it."""
        env = ShapeEnv()
        for name in SYMBOLS:
            env.size(name, min=self.low)
        for guard in self.env.guards:
            assert env.prove(guard.condition).verdict != "always", f"{guard}\n{self}"
            env.assume(guard.condition)

    def check_refusals(self):
        """What PyTorch refuses at the hints is refused here."""
        for line in self.wrong_lines:
            try:
                run(line, self.symbolic)
            except (SymshapeError, IndexError):
                continue
            pytest.fail(f"{self}\naccepted {line}")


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
    case = SizeCase(lambda condition: condition.evaluate(point))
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
