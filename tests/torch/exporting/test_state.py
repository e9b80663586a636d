"""An export leaves the module, and PyTorch, as they were."""

import builtins
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensor
from torch.export import Dim
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from symshape.torch import export

from ..checking import assert_agrees, export_rows, matrices, rows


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


def patched():
    owners = (torch.SymInt, torch.SymFloat, SymNode, ShapeEnv, FakeTensor)
    return builtins.max, *(dict(vars(each)) for each in owners)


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
