"""Wrappers that really make a faulty launch, in ways that a trace could miss."""

from functools import partial
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.runtime.errors import OutOfResources  # noqa: E402

from symshape import ShapeEnv, SymTensor  # noqa: E402
from symshape.torch import check_launches  # noqa: E402
from symshape.triton import Indices  # noqa: E402

from .test_launches import Faulty, fill, launch, take, vector  # noqa: E402


def faulty_if(x, condition):
    launch(x, len(x) + bool(condition))


def falling_back(x):
    try:
        launch(x, len(x))
    except OutOfResources:
        faulty_if(x, True)


def catching(work, x):
    try:
        work(x)
    except (ZeroDivisionError, RuntimeError):
        faulty_if(x, True)
    launch(x, len(x))


def refusing_by_text(x):
    if len(x) > 99 and str(len(x)) not in ("128", "256"):
        raise ValueError("this size is not tuned")
    faulty_if(x, len(x) > 99)


def relaunching(x):
    if compiled := fill[(1,)](x, len(x), 0.0, 16):
        compiled[(1, 1, 1)](x, len(x) + 1, 0.0, 16)


def reshaped_in_place(x):
    (y := torch.empty_like(x)).unsqueeze_(0)
    faulty_if(x, y.ndim == 2)


def resized_by_out(x):
    torch.add(x[None], 1, out=(y := x.new_empty(0)))
    faulty_if(x, y.ndim == 2)


def same_if_contiguous(x):
    column = x.new_empty(len(x), 2)[:, 0]
    faulty_if(x, column.contiguous() is column)


def scaled(x):
    y = torch.nn.functional.interpolate(x[None, None], scale_factor=2 * len(x) / len(x))
    launch(x, y.size(2))


WRAPPERS = {
    "fallback": falling_back,
    "float quotient": partial(catching, lambda x: 1.0 / (len(x) - 7)),
    "float power": partial(catching, lambda x: (len(x) - 7) ** -2),
    "float divisor": partial(catching, lambda x: 1 / float(len(x) - 7)),
    "item": partial(catching, lambda x: x.item()),
    "truth": partial(catching, bool),
    "refusal by text": refusing_by_text,
    "compiled kernel": relaunching,
    "rank in place": reshaped_in_place,
    "rank by out": resized_by_out,
    "identity": same_if_contiguous,
    "null address": lambda x: faulty_if(x, x[1:1].data_ptr() == 0),
    "chance": lambda x: faulty_if(x, torch.rand(1).item() < 1e-6),
    "scale": scaled,
    "rounding": lambda x: launch(x, round(len(x), -1)),
    "negative power": lambda x: faulty_if(x, triton.next_power_of_2(-len(x)) == 0),
    "size from a tensor": lambda x: faulty_if(x, len(x) > 9 and x[: x.sum().int()] is not None),
    "view by a tensor": lambda x: faulty_if(x, len(x) > 9 and x.view(x.sum().int()) is not None),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_faulty_wrapper_is_not_proved(name):
    assert check_launches(WRAPPERS[name], vector(1)).verdict != "proved"


def test_a_handler_that_raises_and_a_message_are_no_gaps():
    def wrapper(x):
        if len(x) % 2:
            message = f"{len(x)} is odd"
            raise ValueError(message)
        try:
            launch(x, len(x), 1.0 / len(x))
        except OutOfResources as error:
            raise ValueError("it is too large") from error

    assert check_launches(wrapper, vector(1)).verdict == "proved"


def test_an_attribute_of_a_real_tensor():
    weight = torch.ones(4)
    weight.is_padded = True
    report = check_launches(lambda x: faulty_if(x, getattr(x, "is_padded", False)), weight)
    assert report.verdict != "proved"


def test_a_subclass_of_tensor():
    class Packed(torch.Tensor):
        pass

    weight = torch.ones(4).as_subclass(Packed)
    assert check_launches(lambda x: faulty_if(x, isinstance(x, Packed)), weight).verdict != "proved"


@pytest.mark.parametrize("test", [lambda n: n > 99, lambda n: len(range(n)) > 99])
def test_a_symbol_that_is_not_an_argument(test):
    n = ShapeEnv().size("k", hint=16)
    assert check_launches(lambda x: faulty_if(x, test(n)), vector(1)).verdict != "proved"


def test_a_symbol_of_the_same_name_that_is_not_an_argument():
    n = vector(1, 9000).size(0)
    assert check_launches(lambda x: launch(x, n), vector(1)).verdict != "proved"


def taking(x, index):
    take[(4,)](x, index, x.new_empty(4))


def promised(low=0, high=3):
    return Indices(SymTensor.empty(4, dtype="int64"), low, high)


@pytest.mark.parametrize("write", [lambda whole: whole.add_(9), lambda whole: launch(whole, 8, 9)])
def test_a_write_through_a_real_alias_ends_a_promise(write):
    def wrapper(x, index, whole):
        write(whole)
        taking(x, index)

    whole = torch.zeros(8, dtype=torch.int64)
    report = check_launches(wrapper, torch.ones(4), Indices(whole[:4], 0, 3), whole)
    assert report.verdict != "proved"


def test_a_promise_inside_an_object():
    def wrapper(x, batch):
        launch(batch.index, 4, 9)
        taking(x, batch.index)

    report = check_launches(wrapper, torch.ones(4), SimpleNamespace(index=promised()))
    assert report.verdict != "proved"


@triton.jit
def spoil(given_ptr, other_ptr):
    tl.store(other_ptr, 9)


def test_a_write_through_a_pointer_that_a_heuristic_passes():
    def wrapper(x, index):
        kernel[(1,)](index)
        taking(x, index)

    kernel = triton.heuristics({"other_ptr": lambda named: named["given_ptr"]})(spoil)
    assert check_launches(wrapper, torch.ones(4), promised()).verdict != "proved"


@triton.jit
def before(x_ptr, index_ptr):
    tl.store(x_ptr + tl.load(index_ptr) - 1, 0.0)


def test_an_autotuner_that_zeroes_a_promised_tensor():
    configs = [triton.Config({}, num_warps=count) for count in (1, 2)]
    kernel = triton.autotune(configs, [], reset_to_zero=["index_ptr"])(before)
    report = check_launches(lambda x, index: kernel[(1,)](x, index), torch.ones(4), promised(1))
    assert report.verdict != "proved"


def test_repeats_alone_give_positions():
    def wrapper(x, counts):
        taking(x, torch.repeat_interleave(counts, output_size=4))

    assert check_launches(wrapper, torch.ones(2), promised(1, 1)).verdict != "proved"


def test_kernels_that_are_made_on_each_path_are_not_merged():
    def made(offset):
        offset = tl.constexpr(offset)

        @triton.jit
        def shifted(x_ptr):
            tl.store(x_ptr + offset, 0.0)

        return shifted

    def wrapper(x):
        for size in range(1, 30):
            made(-1 if size == 29 else 0)[(1,)](x)

    assert check_launches(wrapper, vector(1)).verdict == "refuted"


def test_a_subclass_of_a_kernel_that_edits_its_arguments():
    class Editing(triton.JITFunction):
        def run(self, x, n, *args, **kwargs):
            return super().run(x, n + 1, *args, **kwargs)

    kernel = Editing(fill.fn)
    assert check_launches(lambda x: kernel[(1,)](x, len(x), 0.0, 16), vector(1)).verdict != "proved"


class Harmless(Faulty):
    @staticmethod
    def backward(ctx, grad):
        return grad


def test_a_gradient_passes_through_complex_numbers():
    def wrapper(x):
        return Faulty.apply(Harmless.apply(x).to(torch.complex64).abs())

    assert check_launches(wrapper, vector(1), backward=True).verdict != "proved"
