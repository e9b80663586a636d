"""A number that comes from a size has the value and the type that it has in eager mode."""

import math
import numbers

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from symshape.torch import export_all

from ..checking import Function, assert_agrees, export_rows, matrices, reloaded, rows

EVERY = matrices(range(1, 7))
# Each has the number of programs that it needs.
NUMBERS = {
    "either": (lambda n: max(n, 2.5), 2),
    "in a list": (lambda n: 2 * min([4.5, n, 9]) + 1, 2),
    "a tie": (lambda n: max(1.0, n), 2),
    "a size's fraction": (lambda n: max(n / 4, 1), 2),
    "always the size": (lambda n: min(n, math.inf), 1),
    "always the float": (lambda n: min(n, 0.5), 1),
}
NOT_STRICT = {
    "a power": (lambda n: math.pow(n, 2), 1),
    "a plain power": (lambda n: math.pow(2, 3), 1),
    "NumPy's ceiling": (lambda n: np.ceil(n / 2), 1),
    "NumPy's maximum": (lambda n: np.maximum(n, 0.5), 1),
    "NumPy's integer": (lambda n: np.int64(7) * n, 1),
    "single precision": (lambda n: int(np.float32(0.7) * n * 10), 6),
}


@pytest.mark.parametrize(
    ("name", "strict"), [*((n, False) for n in NUMBERS | NOT_STRICT), *((n, True) for n in NUMBERS)]
)
def test_a_number_gives_a_tensor_eager_modes_dtype(name, strict):
    number, count = (NUMBERS | NOT_STRICT)[name]
    module = Function(lambda x: torch.arange(x.shape[0]) * number(x.shape[0]))
    shapes = ({0: Dim("n", min=1, max=6)},)
    programs = export_all(module, (rows(5),), dynamic_shapes=shapes, strict=strict)
    assert len(programs) == count
    assert_agrees(programs, module, EVERY)


@pytest.mark.parametrize("strict", [False, True])
def test_a_type_that_does_not_show_needs_no_branch(strict):
    def function(x):
        n, count = x.shape[0], x[x > 0].shape[0]
        return x / max(count, 1.0) + max(n, 2.5) ** -0.5 - min(n, 3.5), x[: math.floor(min(n, 4.5))]

    assert_agrees(reloaded(export_rows(function, 1, 6, 5, strict=strict)), function, EVERY)


def test_numpys_ceiling_may_pad_to_a_multiple():
    def function(x):
        n = x.shape[0]
        return F.pad(x, (0, 0, 0, int(np.ceil(n / 4) * 4) - n)).view(-1, 4, 4)

    assert_agrees(reloaded(export_rows(function, 1, 60, 5)), function, EVERY)


@pytest.mark.parametrize("bound", [4, 3.5])
def test_max_is_not_min_in_the_branch_of_a_cond(bound):
    def branch(x):
        return x * max(x.shape[0], bound) + min(x.shape[0], bound)

    module = Function(lambda x: torch.cond(x.sum() > 0, branch, torch.neg, (x,)))
    programs = export_all(module, (rows(5),), dynamic_shapes=({0: Dim("n", min=2, max=6)},))
    assert_agrees(programs, branch, [(torch.ones(n, 4),) for n in range(2, 7)])


@pytest.mark.parametrize(
    "is_plain",
    [
        lambda n: isinstance(n, int),
        lambda n: isinstance(n + 1, numbers.Integral),
        lambda n: isinstance(n / 2, float) and not isinstance(n / 2, int),
        lambda n: isinstance(n > 3, bool),
    ],
)
def test_a_size_has_eager_modes_class(is_plain):
    module = Function(lambda x: x * (2 if is_plain(x.shape[0]) else 3))
    programs = export_all(module, (rows(5),), dynamic_shapes=({0: Dim("n", min=1, max=6)},))
    assert len(programs) == 1
    assert_agrees(programs, module, EVERY)
