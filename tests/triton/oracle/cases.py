"""A kernel's source with a launch over named sizes, which can be made symbolic or concrete."""

import importlib.util
import linecache
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from textwrap import dedent, indent

from symshape import ShapeEnv, SymTensor
from symshape.triton import Indices, next_power_of_2

from .tensors import Tensor, contiguous_strides

_HEADER = "import triton\nimport triton.language as tl\n"
_STORAGE_SIZE = 2**56
_numbers = count()


@dataclass(frozen=True)
class Case:
    """The source defines `kernel`, and `sizes` gives each size its least and greatest value.

    `grid` and `arguments` are Python, in which the sizes, `tl`, `cdiv`, `next_power_of_2` and
    `tensor` are defined. The options of `tensor(m, n)` are `strides`, `dtype`, `offset`, `storage`
    (a name that arguments share to alias), and the promises of `tensors.Tensor`.
    """

    source: str
    grid: str
    arguments: str
    sizes: dict[str, tuple[int, int]]

    def __str__(self):
        lines = [f"{n:3} {line}" for n, line in enumerate(self.source.splitlines(), 1)]
        ranges = ", ".join(f"{name}={low}..{high}" for name, (low, high) in self.sizes.items())
        return "\n".join([*lines, f"kernel[{self.grid}]({self.arguments})  # {ranges}"])

    @contextmanager
    def kernel(self):
        """Both Triton and symshape read a kernel from its file, so it needs one."""
        with NamedTemporaryFile("w", suffix=".py", prefix="kernel_") as file:
            file.write(self.source)
            file.flush()
            name = f"{Path(file.name).stem}_{next(_numbers)}"
            module = importlib.util.module_from_spec(
                importlib.util.spec_from_file_location(name, file.name)
            )
            sys.modules[name] = module
            try:
                exec(compile(self.source, file.name, "exec"), vars(module))
                yield module.kernel
            finally:
                del sys.modules[name]
                linecache.cache.pop(file.name, None)

    def symbolic(self):
        """Give the grid, the positional arguments and the keyword arguments for `check`."""
        env, storages, relations = ShapeEnv(), {}, {}
        sizes = {
            name: env.size(name, min=low, max=high) for name, (low, high) in self.sizes.items()
        }

        def tensor(*shape, strides=None, dtype="float32", offset=0, storage=None, **promises):
            strides = contiguous_strides(shape) if strides is None else strides
            if storage is None and isinstance(offset, int) and offset == 0:
                made = SymTensor.empty_strided(shape, strides, dtype=dtype)
            else:
                whole = SymTensor.empty(_STORAGE_SIZE, dtype=dtype)
                whole = whole if storage is None else storages.setdefault(storage, whole)
                made = whole.as_strided(shape, strides, offset)
            where = promises.pop("where", [])
            made = Indices(made, **promises) if promises or where else made
            relations[id(made)] = [where] if isinstance(where, str) else where
            return made

        grid, args, kwargs = self._launch(sizes, tensor, next_power_of_2)
        promised = {name: value for name, value in kwargs.items() if isinstance(value, Indices)}
        for name, value in promised.items():
            for text in relations[id(value)]:
                kwargs[name] = kwargs[name].where(text, **promised)
        return grid, args, kwargs

    def concrete(self, at):
        def tensor(*shape, strides=None, **options):
            return Tensor(
                shape, contiguous_strides(shape) if strides is None else strides, **options
            )

        return self._launch(at, tensor, sys.modules["triton"].next_power_of_2)

    def _launch(self, sizes, tensor, power):
        names = {
            "tl": sys.modules["triton.language"],
            "cdiv": lambda a, b: (a + b - 1) // b,
            "next_power_of_2": power,
            "tensor": tensor,
            "descriptor": _descriptor,
            "launch": lambda grid, /, *args, **kwargs: (grid, args, kwargs),
        }
        grid = self.grid if self.grid.startswith("lambda") else f"({self.grid},)"
        return eval(f"launch({grid}, {self.arguments})", names | sizes)


def _descriptor(base, shape, strides, block_shape):
    """Triton's constructor asks the tensor for its address, which these do not have."""
    module = importlib.import_module("triton.tools.tensor_descriptor")
    made = object.__new__(module.TensorDescriptor)
    vars(made).update(base=base, shape=shape, strides=strides, block_shape=block_shape)
    return made


def kernel_source(parameters, body, above="", decorators="", jit="@triton.jit"):
    """`parameters` and `decorators` are written as in Python."""
    parts = [_HEADER, dedent(above).strip("\n"), "", dedent(decorators).strip("\n")]
    head = "\n".join(part for part in parts if part)
    return f"{head}\n{jit}\ndef kernel({', '.join(parameters)}):\n{indent(body, '    ')}\n"


def small_case(body, grid="cdiv(n, 4)", sizes=None, above="", decorators="", **arguments):
    """Make a case from a kernel's body, in which `pid` and the four lanes `i` are defined.

    The kernel takes `x`, a vector of `n` floats, and `n`, from 1 to 1000 unless `sizes` differs.
    Each keyword adds or replaces an argument, and a name in capitals is a constexpr. A pair is an
    annotation and a value. The value `...` is left for a decorator to supply.
    """
    parameters, passed = [], []
    for name, value in {"x": "tensor(n)", "n": "n", **arguments}.items():
        usual = "tl.constexpr" if name.isupper() else None
        annotation, value = value if isinstance(value, tuple) else (usual, value)
        parameters.append(f"{name}: {annotation}" if annotation else name)
        if value is not ...:
            passed.append(f"{name}={value}")
    body = "pid = tl.program_id(0)\ni = pid * 4 + tl.arange(0, 4)\n" + dedent(body).strip("\n")
    source = kernel_source(parameters, body, above, decorators)
    return Case(source, str(grid), ", ".join(passed), {"n": (1, 1000), **(sizes or {})})
