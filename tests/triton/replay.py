"""Runs chosen programs of a `triton` query under Triton's own interpreter, and watches them.

No memory is touched, so any size can run. Nothing here comes from symshape.
"""

import os
import runpy
from collections import defaultdict
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

os.environ["TRITON_INTERPRET"] = "1"  # before Triton decorates its own library

import numpy as np
import triton
import triton.language as tl
from triton.runtime import interpreter

_FUNCTIONS = {"cdiv": triton.cdiv, "next_power_of_2": triton.next_power_of_2, "tl": tl}
_APART = 2**52  # bytes between the arguments
_folder = TemporaryDirectory()


@cache
def _module(source):
    path = Path(_folder.name, f"kernels_{_module.cache_info().misses}.py")
    path.write_text(source)
    return runpy.run_path(str(path), {"triton": triton, "tl": tl})


def _value(text, names):
    return eval(text, dict(_FUNCTIONS), names) if isinstance(text, str) else text


class View:
    def __init__(self, name, given, at):
        self.name, self.storage = name, given.get("storage", name)
        self.sizes, self.strides = ([_value(x, at) for x in given[k]] for k in ("sizes", "strides"))
        self.offset = _value(given.get("offset", 0), at)
        self.filler = _value(given.get("values", {}).get("min", 0), at)
        self.dtype = getattr(tl, given.get("dtype", "int64" if "values" in given else "float32"))

    def holds(self, offsets):
        if prod(self.sizes) <= 100_000:
            axes = (np.arange(n) * s for n, s in zip(self.sizes, self.strides, strict=True))
            return np.isin(offsets, sum(np.ix_(*axes)))
        inside, rest = offsets >= 0, offsets.copy()  # a large view must not overlap itself
        for stride, size in sorted(zip(self.strides, self.sizes, strict=True), reverse=True):
            rest -= np.minimum(rest // stride, size - 1) * stride if stride else 0
        return inside & (rest == 0)


class Run:
    """`strays` are the (pointer, offset) pairs out of bounds; `wrapped`, the int32 results."""

    def __init__(self, query, at, programs=None, config=(), loaded=(), kernel=None):
        kernel = kernel or _module(query["source"])[query["kernel"]]
        while not isinstance(kernel, interpreter.InterpretedFunction):
            kernel = kernel.fn
        self.loaded = {name: dict(pairs) for name, pairs in dict(loaded).items()}
        self.views, self.strays, self.wrapped, self.touched = [], set(), set(), defaultdict(set)
        given = {name: self._argument(name, value, at) for name, value in query["args"].items()}
        given.update(config)
        grid = [_value(size, given | at) for size in query["grid"]]
        padding = 3 - len(grid)
        builder = interpreter.interpreter_builder
        self._binary_op = builder.binary_op
        for self.program in (
            product(*map(range, grid)) if programs is None else map(tuple, programs)
        ):
            assert all(0 <= p < size for p, size in zip(self.program, grid, strict=True))
            builder.grid_dim, builder.grid_idx = (*grid, *[1] * padding), (*self.program, 0, 0)
            with patch.multiple(builder, **self._hooks()), np.errstate(all="ignore"):
                kernel[(1,)](**given)

    def _argument(self, name, value, at):
        if isinstance(value, dict):
            self.views.append(view := View(name, value, at))
            kind = tl.pointer_type(view.dtype)
            address = np.array([len(self.views) * _APART], dtype=np.uint64)
            return tl.tensor(interpreter.TensorHandle(address, kind), kind)
        try:
            return _value(value, at)
        except NameError:
            return value

    def _hooks(self):
        return {
            "set_grid_dim": lambda *_: None,
            "set_grid_idx": lambda *_: None,
            "binary_op": self._arithmetic,
            "create_masked_load": lambda p, mask, other, *_: self._touch("load", p, mask, other),
            "create_masked_store": lambda p, _, mask, *__: self._touch("store", p, mask),
            "create_atomic_rmw": lambda _, p, __, mask, *___: self._touch("atomic", p, mask),
        }

    def _arithmetic(self, left, right, op):
        result = self._binary_op(left, right, op)
        if result.data.dtype == np.int32 and op in (np.add, np.subtract, np.multiply):
            exact = op(left.data.astype(np.int64), right.data.astype(np.int64))
            self.wrapped.update(exact[exact != result.data].tolist())
        return result

    def _touch(self, effect, pointers, mask, other=None):
        dtype = pointers.get_element_ty()
        data = np.zeros(pointers.data.shape, interpreter._get_np_dtype(dtype))
        data[...] = 0 if other is None else other.data
        addresses = pointers.data.astype(np.int64)
        for number, view in enumerate(self.views, 1):
            live = (abs(addresses - number * _APART) < _APART // 2) & mask.data.astype(bool)
            if not live.any():
                continue
            offsets = (addresses[live] - number * _APART) // max(1, dtype.primitive_bitwidth // 8)
            self.strays.update((view.name, at) for at in offsets[~view.holds(offsets)].tolist())
            known = self.loaded.get(view.name, {})
            data[live] = [known.get(at, view.filler) for at in offsets.tolist()]
            for offset in offsets.tolist():
                self.touched[view.storage, view.offset + offset].add((self.program, effect))
        return interpreter.TensorHandle(data, dtype)

    @property
    def races(self):
        return {
            element
            for element, touches in self.touched.items()
            for (a, first), (b, second) in product(touches, touches)
            if a != b and (first != second or first == "store")
        }


def replays(query, check, example, kernel=None):
    """Whether the counterexample's programs show its very fault."""
    extras = example.get("config", ()), example.get("loaded", ()), kernel
    run = Run(query, example["at"], example["programs"], *extras)
    if check == "no_overflow":
        return example["value"] in run.wrapped
    if check == "in_bounds":
        return (example["pointer"], example["offset"]) in run.strays
    view = next(view for view in run.views if view.name == example["pointer"])
    return (view.storage, view.offset + example["offset"]) in run.races
