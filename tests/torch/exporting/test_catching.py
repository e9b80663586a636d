"""A model's `except` runs in a trace only where it runs in eager mode."""

import copy
import json

import numpy as np
import pytest
import torch
from torch.export import Dim

from symshape.torch import ExportError, export, export_all

from ..checking import Binary, Function, assert_agrees, export_rows, matrices, rows
from .test_branches import catching


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: x + 1 if x.sum() > 0 else x,
        lambda x: x + int(x.gt(0).sum()),
        lambda x: x + torch.equal(x, x),
    ],
)
def test_a_try_does_not_hide_a_decision_on_data(attempt):
    with pytest.raises(ExportError, match="depends on the data"):
        export_rows(catching(Exception, attempt), 1, 6, 4)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: x + x.numpy().size,
        lambda x: x + len({*x.shape}),
        lambda x: x + x.nbytes,
        lambda x: x + x.data_ptr() % 2,
        lambda x: copy.deepcopy(x) + 1,
        lambda x: x + len(json.dumps(x.shape)),
        lambda x: x + len(f"{x.sum():.2f}"),
    ],
)
def test_a_try_does_not_hide_what_a_trace_cannot_do(attempt):
    with pytest.raises((RuntimeError, TypeError), match="only in a trace"):
        export_rows(catching(Exception, attempt), 1, 6, 4)


@pytest.mark.parametrize("use", [lambda k: float(np.sqrt(k)), lambda k: k.bit_length()])
def test_a_try_does_not_hide_that_a_converted_size_is_symbolic(use):
    function = catching(Exception, lambda x: x * use(int(x.shape[0] / 2)))
    shapes = ({0: Dim("n", min=2, max=7)},)
    programs = export_all(Function(function), (rows(4),), dynamic_shapes=shapes)
    assert_agrees(programs, function, matrices(range(2, 8)))


def test_a_write_that_fails_is_not_left_in_the_graph():
    function = catching(RuntimeError, lambda x: x.clone().add_(torch.ones(3, 1)))
    shapes = ({0: Dim("n", min=1, max=6)},)
    programs = export_all(Function(function), (rows(4),), dynamic_shapes=shapes)
    assert_agrees(programs, function, matrices(range(1, 7)))


def test_unnamed_sizes_are_not_tied_because_the_other_side_cannot_be_traced():
    def function(x, y):
        if x.shape[0] == y.shape[0]:
            return x + y
        return x if y.sum() > 0 else -x

    shapes = ({0: Dim.DYNAMIC(min=2, max=6)},) * 2
    with pytest.raises(ExportError):
        export(Binary(function), (rows(3), rows(3)), dynamic_shapes=shapes)


def test_unnamed_sizes_are_tied_by_the_models_own_assert():
    def function(x, y):
        assert x.shape[0] == y.shape[0]
        return x + y

    shapes = ({0: Dim.DYNAMIC(min=2, max=6)},) * 2
    program = export(Binary(function), (rows(3), rows(3)), dynamic_shapes=shapes)
    assert_agrees(program, function, [(rows(n), rows(n)) for n in range(2, 7)])


def covariance(x):
    c = x - x.mean(1, keepdim=True)
    return c @ c.T / (x.shape[1] - 1)


def correlation(x):
    c = torch.nn.functional.normalize(x - x.mean(1, keepdim=True), dim=1)
    return c @ c.T


@pytest.mark.parametrize(
    ("operator", "rewritten"), [(torch.cov, covariance), (torch.corrcoef, correlation)]
)
def test_an_operator_that_reads_data_is_refused_with_a_rewrite(operator, rewritten):
    with pytest.raises(ExportError, match=rf"(?s)`{operator.__name__}` reads.*c @ c\.T") as refusal:
        export_rows(lambda x: operator(x.T), 2, 9, 4)
    assert refusal.value.source.file == __file__
    program = export_rows(lambda x: rewritten(x.T), 2, 9, 4)
    assert_agrees(program, lambda x: operator(x.T), matrices([3, 9]))
