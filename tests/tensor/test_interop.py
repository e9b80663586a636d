"""PyTorch's modules, functions and tensors, used with symbolic tensors."""

import math

import pytest

from symshape import ShapeEnv, SymTensor, definitely_true
from symshape.dispatch import DispatchError

from .chains import describe, describe_at, torch

F, nn = torch.nn.functional, torch.nn


class Attention(nn.Module):
    def __init__(self, *, fused):
        super().__init__()
        self.fused, self.norm, self.qkv = fused, nn.RMSNorm(32), nn.Linear(32, 96)

    def forward(self, x):
        batch, tokens, width = x.size()
        q, k, v = (
            part.view(batch, tokens, 4, width // 4).transpose(1, 2)
            for part in self.qkv(self.norm(x)).split(32, dim=2)
        )
        if self.fused:
            return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)
        scores = q @ k.transpose(-2, -1) * (1.0 / math.sqrt(k.size(-1)))
        future = x.new_ones(tokens, tokens, dtype=torch.bool).triu(1)
        return (scores.masked_fill(future, -math.inf).softmax(-1) @ v).transpose(1, 2)


@pytest.mark.parametrize("fused", [True, False])
def test_an_attention_module_runs_unchanged(fused):
    env, module = ShapeEnv(), Attention(fused=fused)
    heads = module(SymTensor.empty(env.size("b", min=1), env.size("t", min=1), 32))
    for b, t in ((1, 1), (3, 1), (1, 5), (2, 3)):
        assert describe_at(heads, {"b": b, "t": t}) == describe(module(torch.ones(b, t, 32)))
    assert definitely_true(heads.is_contiguous()) == fused and not env.guards


def test_the_dtype_and_device_equal_pytorchs_objects():
    x = SymTensor.empty(2, dtype=torch.half)
    assert x.dtype == torch.float16 == x.dtype and x.dtype != torch.float32
    assert x.dtype in (torch.bfloat16, torch.float16) and x.dtype.is_floating_point
    assert x.device == torch.device("cpu") != x.cuda().device
    assert (x.device.type, x.is_cuda, x.cuda().is_cuda) == ("cpu", False, True)


def test_a_real_tensor_is_sliced_without_specialising():
    env, table = ShapeEnv(), torch.ones(10, 4)
    n = env.size("n", max=5)
    rows = SymTensor.from_torch(table)[:n]
    assert definitely_true(rows.size(0) == n) and rows.is_alias_of(table) and not env.guards
    assert rows.is_disjoint_from(table[5:]).verdict == "proved"
    assert rows.is_disjoint_from(table[4:]).counterexample.at == {"n": 5}


@pytest.mark.parametrize(
    "line", ["F.unfold(x, 1)", "torch.ops.aten.elu(x, 1, 1)", "torch.fft.fft(x)"]
)
def test_a_function_is_never_taken_for_its_namesake(line):
    with pytest.raises(DispatchError):
        eval(line, {"torch": torch, "F": F, "x": SymTensor.empty(1, 2, 3, 4)})


@pytest.mark.parametrize("name", ["where", "argwhere"])
def test_other_names_of_nonzero(name):
    found = getattr(torch, name)(SymTensor.empty(2, 3) > 0)
    expected = getattr(torch, name)(torch.ones(2, 3) > 0)
    if name == "where":
        found, expected = found[1], expected[1]
    assert describe_at(found, {"u0": 6}) == describe(expected)


def test_a_guard_has_the_callers_line_and_not_one_of_pytorchs():
    env = ShapeEnv()
    F.max_pool2d(SymTensor.empty(1, 3, env.size("h", hint=9, min=1), 9), 3)
    assert {source.file for guard in env.guards for source in guard.sources} == {__file__}


def test_a_fake_tensor_keeps_its_symbols_and_its_aliases():
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental import symbolic_shapes

    theirs = symbolic_shapes.ShapeEnv()
    fake = FakeTensorMode(shape_env=theirs).from_tensor(torch.ones(6, 9), static_shapes=False)
    whole, transposed = SymTensor.from_torch(fake), SymTensor.from_torch(fake.t())
    assert [size.hint for size in transposed.shape] == [9, 6] and not theirs.guards
    assert whole.env.bounds(whole.shape[0]) == (2, None)
    assert whole.is_disjoint_from(transposed).verdict == "refuted"
    assert whole[:1].is_disjoint_from(transposed[:, 1:]).verdict == "proved"
