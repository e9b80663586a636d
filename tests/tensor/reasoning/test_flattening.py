"""A long chain of reshapes keeps short strides, which are PyTorch's at every size."""

from itertools import product

import pytest

from symshape import ShapeEnv, SymTensor

from ..chains import torch


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("empty(b, n)", "x.t().reshape(b, n)"),
        ("empty(b + 1, n)[1:]", "x.reshape(n, b).t()"),
        ("empty(b, n)", "(x.t().reshape(b, n) + x).relu()"),
        ("empty(b, n, c)", "x.permute(2, 0, 1).reshape(b, n, c)"),
        ("empty(b, n, c)", "x.flatten(1).t().reshape(b, n, c)"),
    ],
)
def test_strides_stay_short_and_right(start, step):
    def chain(empty, sizes):
        tensors = [eval(start, {"empty": empty, **sizes})]
        for _ in range(7):
            tensors.append(eval(step, {"x": tensors[-1], **sizes}))
        return tensors

    env = ShapeEnv()
    tensors = chain(SymTensor.empty, {name: env.size(name, min=1) for name in "bnc"})
    assert not env.guards and max(len(repr(tensor)) for tensor in tensors) < 300
    aliases = [tensor.is_alias_of(tensors[0]) for tensor in tensors]
    for values in product((1, 2, 3, 4), repeat=3):
        point = dict(zip("bnc", values, strict=True))
        reals = chain(torch.empty, point)
        for tensor, is_alias, real in zip(tensors, aliases, reals, strict=True):
            for stride, size, expected in zip(
                tensor.strides, real.shape, real.stride(), strict=True
            ):
                assert size == 1 or stride.evaluate(point) == expected
            assert tensor.storage_offset().evaluate(point) == real.storage_offset()
            assert is_alias.evaluate(point) == torch._C._is_alias_of(real, reals[0])
