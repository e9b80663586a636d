"""Wrappers that use autograd, devices and autotuners as libraries do, and make a faulty launch."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

from torch.cuda import is_available  # noqa: E402
from torch.utils._device import _device_constructors  # noqa: E402
from triton.runtime.jit import KernelInterface  # noqa: E402

from symshape import SymTensor  # noqa: E402
from symshape.torch import check_launches  # noqa: E402
from symshape.triton import Indices  # noqa: E402

from .test_differences import Harmless, catching, faulty_if  # noqa: E402
from .test_launches import Faulty, fill, launch, take, vector  # noqa: E402
from .test_surroundings import append  # noqa: E402


def function(forward, backward=None):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Made", (torch.autograd.Function,), methods).apply


def unimplemented(ctx, grad):
    raise NotImplementedError


def with_statistics(x):
    y = Faulty.apply(x)
    function(lambda ctx, x: x.clone(), unimplemented)(x).detach()
    return y


@torch.library.custom_op("habits::moded", mutates_args=())
def moded(x: torch.Tensor) -> None:
    faulty_if(x, torch.is_grad_enabled())


@torch.library.custom_op("habits::first", mutates_args=())
def first(xs: list[torch.Tensor]) -> torch.Tensor:
    return xs[0].clone()


def first_backward(ctx, grad):
    faulty_if(grad, ctx.needs_input_grad[0] == [True])
    return [grad]


first.register_autograd(first_backward)


@torch.library.custom_op("habits::both", mutates_args=())
def both(x: torch.Tensor) -> None:
    faulty_if(x, False)


@torch.library.custom_op("habits::both.other", mutates_args=())
def other(x: torch.Tensor) -> None:
    faulty_if(x, True)


def in_a_list(x):
    faulty_if(x, not function(lambda ctx, xs: xs[0].clone())([x]).requires_grad)
    return Harmless.apply(x)


def returning_its_input(x):
    y = function(lambda ctx, a, b: a, lambda ctx, grad: (None, grad))(frozen := x.detach(), x)
    faulty_if(x, y.requires_grad and not frozen.requires_grad)
    return y


def on_default_device(x):
    with torch.device(x.device):
        made = torch.empty(len(x)), torch.tensor([1, 2])
    faulty_if(x, all(each.device == x.device for each in made))


def on_host(x):
    function(lambda ctx, x, scale: faulty_if(x, scale.is_cpu))(x, torch.tensor(0.5))


def counting_on_host(x):
    function(lambda ctx, x, count: count.add_(1).clone())(x, count := torch.zeros(1))
    faulty_if(x, count.item() > 0)


def by_text_of_class(x):
    n = len(x)
    faulty_if(x, f"{type(n).__name__}" == "int")


def by_mode(x):
    faulty_if(x, not torch.is_grad_enabled())


def case(wrapper, verdict, backward=False, mode=nullcontext):
    return wrapper, verdict, backward, mode


ON_ANY_DEVICE = {
    "a backward that is not reached": case(with_statistics, "refuted", True),
    "no_grad": case(by_mode, "refuted", mode=torch.no_grad),
    "inference_mode": case(by_mode, "refuted", mode=torch.inference_mode),
    "an operator's mode": case(moded, "refuted"),
    "an operator's list": case(lambda x: first([x]), "refuted", True),
    "a function's list": case(in_a_list, "refuted", True),
    "a returned input": case(returning_its_input, "refuted", True),
    "an overload": case(torch.ops.habits.both.other, "refuted"),
    "the default device": case(on_default_device, "refuted"),
    "a tensor on the host": case(on_host, "refuted"),
    "a write on the host": case(counting_on_host, "unknown"),
    "a class as a dtype": case(lambda x: faulty_if(x, x.to(bool).dtype != x.dtype), "unknown"),
    "a class's name as text": case(by_text_of_class, "unknown"),
}


@pytest.mark.parametrize("name", ON_ANY_DEVICE)
def test_a_fault_that_real_tensors_show(name):
    wrapper, verdict, backward, mode = ON_ANY_DEVICE[name]
    excess = []

    def indexed(kernel, grid):
        return lambda x, n, *_: excess.append(n - len(x))

    with mode():
        with patch.object(KernelInterface, "__getitem__", indexed):
            result = wrapper(torch.ones(20, requires_grad=backward))
            if backward:
                result.sum().backward()
        assert max(excess) == 1
        assert check_launches(wrapper, vector(1), backward=backward).verdict == verdict


def test_the_default_device_works_after_a_trace():
    _device_constructors.cache_clear()
    check_launches(on_default_device, vector(1))
    with torch.device("meta"):
        assert torch.empty(1).is_meta


def test_the_module_of_the_device():
    report = check_launches(
        lambda x: faulty_if(x, torch.get_device_module() is torch.cuda), vector()
    )
    assert report.verdict == "refuted"


def tuned(**options):
    configs = [triton.Config({"BLOCK": block}, **options) for block in (16, 32)]
    return triton.autotune(configs, [])(fill)


def by_best_config(x):
    (kernel := tuned())[(1,)](x, len(x), 0.0)
    faulty_if(x, getattr(kernel, "best_config", None))


def by_variable_of_grid(x):
    def grid(meta):
        nonlocal blocks
        blocks = triton.cdiv(len(x), meta["BLOCK"])
        return (blocks,)

    blocks = 0
    tuned()[grid](x, len(x), 0.0)
    launch(x.new_empty(triton.cdiv(len(x), 32)), blocks)


def by_dict_of_grid(x):
    chosen = {}
    tuned()[lambda meta: chosen.update(meta) or (1,)](x, len(x), 0.0)
    faulty_if(x, chosen["BLOCK"] == 16)


@torch.library.custom_op("habits::cast", mutates_args=())
def cast(x: torch.Tensor) -> None:
    faulty_if(x, x.dtype == torch.float16)


cast.register_autocast("cuda", torch.float16)


def under_autocast(x):
    with torch.autocast("cuda"):
        cast(x)


ON_A_GPU = {
    "imported by name": lambda x: faulty_if(x, is_available()),
    "memory": lambda x: faulty_if(x, torch.cuda.memory_allocated() > 0),
    "driver": lambda x: faulty_if(x, hasattr(triton.runtime.driver.active, "get_current_stream")),
    "stream": lambda x: faulty_if(x, hasattr(torch.cuda.current_stream(), "cuda_stream")),
    "binding": lambda x: faulty_if(x, hasattr(torch._C, "_cuda_newBinding")),
    "old class": lambda x: faulty_if(x, isinstance(x, (int, torch.cuda.FloatTensor))),
    "product of integers": lambda x: catching(lambda x: x[None].long() @ x.long(), x),
    "two devices": lambda x: catching(lambda x: x.cpu() + x, x),
    "best configuration": by_best_config,
    "variable of a grid": by_variable_of_grid,
    "dict of a grid": by_dict_of_grid,
    "autocast": under_autocast,
}


@pytest.mark.parametrize("name", ON_A_GPU)
def test_what_only_a_gpu_would_tell_is_a_gap(name):
    assert check_launches(ON_A_GPU[name], vector(1)).uncovered


@pytest.mark.parametrize(("namespace", "name"), [("aten", "mm"), ("habits", "both")])
def test_an_operator_that_a_library_replaces(namespace, name):
    def wrapper(x):
        both(x[None] @ x[:, None])

    with torch.library._scoped_library(namespace, "IMPL") as library:
        library.impl(name, lambda x, *_: faulty_if(x, True), "CUDA")
        assert check_launches(wrapper, vector(1)).uncovered
    assert check_launches(wrapper, vector(1)).verdict == "proved"


def test_a_body_whose_parameters_have_another_order():
    def wrapper(x):
        torch.ops.habits.swapped(x, a=len(x), b=len(x) + 1)

    with torch.library._scoped_library("habits", "FRAGMENT") as library:
        library.define("swapped(Tensor x, int a, int b) -> ()")
        library.impl("swapped", lambda x, b, a: launch(x, a), "CUDA")
        assert check_launches(wrapper, vector(1)).uncovered


def test_a_hook_takes_the_place_of_the_reset():
    def wrapper(x):
        kernel[(1,)](x, torch.zeros(1, dtype=torch.int32, device="cuda"))

    configs = [triton.Config({}, num_warps=count) for count in (1, 2)]
    options = {"reset_to_zero": ["count_ptr"], "pre_hook": lambda *_, **__: None}
    kernel = triton.autotune(configs, [], **options)(append)
    assert check_launches(wrapper, vector(1)).verdict == "unknown"


def zeroing(name):
    return lambda named: named[name].zero_()


def launching(named):
    launch(named["x_ptr"], named["n"] + 1)


HOOKS = {
    "idle": ("proved", lambda named: None),
    "zeroing": ("proved", zeroing("x_ptr")),
    "launching": ("unknown", launching),
    "launching by a helper": ("unknown", lambda named: launching(named)),
    "resizing": ("unknown", lambda named: named["x_ptr"].resize_(0)),
    "partial": ("unknown", partial(launching)),
    "default": ("unknown", lambda named, len=launching: len(named)),
}


@pytest.mark.parametrize("name", HOOKS)
def test_a_hook_is_read(name):
    verdict, hook = HOOKS[name]
    kernel = tuned(pre_hook=hook)
    assert check_launches(lambda x: kernel[(1,)](x, len(x), 0.0), vector()).verdict == verdict


@pytest.mark.parametrize(("zeroed", "verdict"), [("out_ptr", "proved"), ("index_ptr", "unknown")])
def test_a_hook_that_zeroes_a_tensor_ends_its_promises(zeroed, verdict):
    def wrapper(x, index):
        kernel[(len(index),)](x, index, torch.empty(len(index), device="cuda"))

    kernel, x = triton.autotune([triton.Config({}, pre_hook=zeroing(zeroed))], [])(take), vector(2)
    index = Indices(SymTensor.empty(4, dtype="int32", env=x._env), 1, 1)
    assert check_launches(wrapper, x, index).verdict == verdict


def test_a_class_may_be_named_in_an_error_or_by_a_decorator():
    def wrapper(*args):
        name = f"{args[0].__class__.__name__}.forward"
        if args[0].ndim != 1:
            raise TypeError(f"{name} cannot take this {type(args[0]).__name__} of {args[0].shape}")
        launch(args[0], len(args[0]))

    assert check_launches(wrapper, vector()).verdict == "proved"
