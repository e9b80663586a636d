"""Eager PyTorch as the oracle of an export."""

import io
from itertools import product

import torch
from torch._dynamo.source import ConstantSource
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import DimDynamic

import symshape.torch


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Binary(Function):
    def forward(self, x, y):
        return self.function(x, y)


def rows(n):
    return torch.randn(n, 4)


def export_rows(function, low, high, example, **options):
    """Of an `n` by 4 input."""
    shapes = ({0: Dim("n", min=low, max=high)},)
    return symshape.torch.export(
        Function(function), (rows(example),), dynamic_shapes=shapes, **options
    )


def reloaded(program):
    stream = io.BytesIO()
    torch.export.save(program, stream)
    stream.seek(0)
    return torch.export.load(stream)


def assert_agrees(program, eager, inputs):
    exported = program.module()
    for arguments in inputs:
        shapes = [getattr(each, "shape", each) for each in arguments]
        torch.testing.assert_close(
            exported(*arguments),
            eager(*arguments),
            equal_nan=True,
            msg=lambda message, shapes=shapes: f"at {shapes}: {message}",
        )


def matrices(heights, widths=(4,)):
    return [(torch.randn(shape),) for shape in product(heights, widths)]


def size_in(env, hint, name="n"):
    source = ConstantSource(name)
    return env.create_symintnode(env.create_symbol(hint, source, DimDynamic.DYNAMIC), hint=hint)
