"""An export leaves the module, and PyTorch, as they were."""

import builtins
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from threading import Event
from types import ModuleType

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensor
from torch.export import Dim
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from symshape.torch import export, export_all

from ..checking import Function, assert_agrees, export_rows, matrices, rows


@dataclass(slots=True)
class Tally:
    count: int = 0

    def append(self, step):
        self.count += step


class Counting(torch.nn.Module):
    """The conversion has it traced twice."""

    def __init__(self, make, step, read):
        super().__init__()
        self.register_buffer("total", torch.zeros(1))
        self.state, self.step, self.read = make(self), step, read

    def forward(self, x):
        y = x + self.read(self.state) + int(x.shape[0] / 2)
        self.step(self.state)
        return y


WRITTEN = (lambda state: state[0].add_(1), lambda state: state[0])
STATES = {
    "a deque": (lambda _: deque(), lambda state: state.append(1), len),
    "slots": (lambda _: Tally(), lambda state: state.append(1), lambda state: state.count),
    "an array": (lambda _: np.zeros(1), lambda state: state.fill(1), np.ndarray.item),
    "a buffer in a list": (lambda module: [module.total], *WRITTEN),
    "a parameter in a list": (lambda _: [torch.nn.Parameter(torch.zeros(1), False)], *WRITTEN),
}


@pytest.mark.parametrize("name", STATES)
def test_each_kind_of_state_is_put_back(name):
    module = Counting(*STATES[name])
    program = export(module, (rows(4),), dynamic_shapes=({0: Dim("n", min=2, max=9)},))
    assert module.read(module.state) == 0
    assert_agrees(program, Counting(*STATES[name]), matrices([7]))


steps = 0


def in_a_global():
    global steps
    steps = 0

    @torch.no_grad()
    def count():
        global steps
        return (steps := steps + 1)

    return count


def in_a_closure():
    total = 0

    def count():
        nonlocal total
        return (total := total + 1)

    return count


def in_a_class():
    class Counter:
        total = 0

        @classmethod
        def count(cls):
            cls.total += 1
            return cls.total

    return lambda: Counter.count()


def in_a_default():
    return lambda calls=[]: calls.append(0) or len(calls)


def in_another_module():
    helpers = ModuleType("helpers")
    helpers.calls = []
    return lambda: helpers.calls.append(0) or len(helpers.calls)


@pytest.mark.parametrize(
    "counter", [in_a_global, in_a_closure, in_a_class, in_a_default, in_another_module]
)
def test_each_trace_starts_from_the_same_surroundings(counter):
    count = counter()
    program = export_rows(lambda x: x * count() + int(x.shape[0] / 2), 2, 9, 4)
    assert_agrees(program, lambda x: x + len(x) // 2, matrices([2, 9]))
    assert count() == 2  # as after one call


def test_a_cache_keeps_no_traced_tensor():
    tables, ramp = {}, cache(lambda width: torch.arange(width) * 2.0)

    def function(x):
        if "ones" not in tables:
            tables["ones"] = torch.ones(4)
        return x + ramp(4) if x.shape[0] % 2 else x * tables["ones"] - ramp(4)

    shapes = ({0: Dim("n", min=2, max=9)},)
    programs = export_all(Function(function), (rows(4),), dynamic_shapes=shapes)
    assert not tables
    assert_agrees(programs, function, matrices(range(2, 10)))


def test_what_an_import_has_registered_stays(monkeypatch, tmp_path):
    host = ModuleType("a_host")
    registry = host.registry = {}
    (tmp_path / "a_plugin.py").write_text("import a_host\na_host.registry['scale'] = 3\n")
    monkeypatch.setitem(sys.modules, "a_host", host)
    monkeypatch.syspath_prepend(tmp_path)

    def function(x):
        import_module("a_plugin")
        return x * registry["scale"] + int(x.shape[0] / 2)

    assert_agrees(export_rows(function, 2, 9, 4), function, matrices([2, 9]))


def patched():
    owners = (torch.SymInt, torch.SymFloat, SymNode, ShapeEnv, FakeTensor)
    return builtins.max, [*sys.meta_path], *(dict(vars(each)) for each in owners)


def test_an_interrupt_leaves_no_patch():
    def function(x):
        if type(int(x.shape[0] / 2)) is int and function.__code__ is not code:
            raise KeyboardInterrupt
        return x

    export_rows(torch.relu, 2, 9, 4)
    before, code = patched(), function.__code__
    with pytest.raises(KeyboardInterrupt):
        export_rows(function, 2, 9, 4)
    assert patched() == before and function.__code__ is code


def test_exports_in_two_threads_leave_no_patch():
    started, overlapping, finished = Event(), Event(), Event()

    def first(x):
        started.set()
        overlapping.wait(1)  # in vain, unless the second trace starts during this one
        return x + 1

    def second(x):
        overlapping.set()
        finished.wait(1)
        return x + 2

    export_rows(torch.relu, 2, 9, 4)
    before = patched()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(lambda: started.wait(120) and export_rows(second, 2, 9, 4))
        program = export_rows(first, 2, 9, 4)
        finished.set()
        assert_agrees(other.result(), second, matrices([2, 9]))
    assert_agrees(program, first, matrices([2, 9]))
    assert patched() == before
