"""What is not modelled is refused, or listed with the answer."""

import itertools

import pytest

from symshape import ShapeEnv, SymTensor, UnsupportedError, definitely_false
from symshape.tensor import ShapeError

from .chains import torch

F = torch.nn.functional


@pytest.mark.parametrize(
    "line", ["x", "x.t()", "x.t() + 1", "x.t().relu()", "x[1:, None]", "x.t().contiguous()"]
)
def test_a_stride_is_pytorchs_wherever_the_answers_facts_hold(line):
    env = ShapeEnv()
    tensor = eval(line, {"x": SymTensor.empty(env.size("n"), env.size("m"))})
    for dim, stride in enumerate((*tensor.stride(), tensor.storage_offset())):
        given, compared = env.prove(1 + stride > stride).given, 0
        for n, m in itertools.product(range(4), repeat=2):
            if all(eval(fact, {"n": n, "m": m}) for fact in given):
                real = eval(line, {"x": torch.empty(n, m)})
                expected = (*real.stride(), real.storage_offset())[dim]
                assert stride.evaluate({"n": n, "m": m}) == expected, (dim, given, n, m)
                compared += 1
        assert compared >= 4


def test_no_witness_is_an_empty_tensors_stride():
    env = ShapeEnv()
    x = SymTensor.empty(2, env.size("m"))
    assert torch.empty(2, 0).stride(0) > 0
    assert str(env.prove(x.stride(0) > 0)) == "always, given m != 0"
    assert env.prove(x[:0].stride(0) == 1).verdict == "unknown"


def test_the_metas_channels_last_is_pytorchs():
    env = ShapeEnv()
    n, c, h = (env.size(name, min=1) for name in "nch")
    meta = (SymTensor.empty(n, c, h, h, memory_format="channels_last") + 1).meta
    for n, c, h in itertools.product((1, 2), repeat=3):
        real = torch.empty(n, c, h, h, memory_format=torch.channels_last) + 1
        expected = torch.ops.aten.is_strides_like_format(real, torch.channels_last)
        assert meta.is_channels_last.evaluate({"n": n, "c": c, "h": h}) == expected


def test_a_devices_index_counts():
    x = SymTensor.empty(2, 3, device="cuda:1")
    assert x.to("cuda:1") is x and x.to(x.device) is x and x.half().to(x).device == x.device
    assert definitely_false(x.to("cuda:0").is_alias_of(x))
    assert (x.t() + x.new_ones(2)).device == torch.device("cuda:1") != x.to("cuda:0").device
    assert x.device == "cuda" and (x * SymTensor.empty(())).device != torch.device("cuda:0")
    with pytest.raises(ShapeError, match="different devices, cuda:1 and cuda"):
        x + x.to("cuda:0")


@pytest.mark.parametrize(
    ("device", "given"), [("cpu", ()), ("cuda", ("conv2d has the CPU's layout on cuda",))]
)
def test_another_devices_kernels_are_not_known(device, given):
    env = ShapeEnv()
    sizes = env.size("n", min=1), 3, 8, 8
    image = SymTensor.empty(sizes, device=device, memory_format="channels_last")
    result = image.conv2d(SymTensor.empty(4, 3, 3, 3, device=device))
    assert env.prove(result.is_channels_last_contiguous).given == given


def test_a_gradient_changes_the_layout_of_max_pool1d():
    real = torch.ones(2, 8, 3).mT
    strides = {F.max_pool1d(real.requires_grad_(need), 2).stride() for need in (False, True)}
    env = ShapeEnv()
    result = F.max_pool1d(SymTensor.empty(env.size("n", min=1), 8, 3).mT, 2)
    assert len(strides) == 2 and "no gradient" in str(env.prove(result.is_contiguous()))


def test_autocast_is_refused():
    x = SymTensor.empty(2, 2)
    with torch.autocast("cpu"):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype != x.t().dtype
        with pytest.raises(UnsupportedError, match="autocast"):
            x @ x


def test_a_check_on_tensors_lists_their_guards():
    env = ShapeEnv()
    x = SymTensor.empty(env.size("n", hint=8), 4)
    assert env.size("other", hint=1) > 0
    assert str(x[5].is_disjoint_from(x[-1, :0])) == "proved, given n >= 6"
