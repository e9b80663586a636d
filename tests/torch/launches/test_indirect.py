"""Wrappers that reach a tensor, an operator or a seed by way of something else."""

from functools import partial

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from symshape.torch import check_launches  # noqa: E402

from .test_launches import fill, launch, vector  # noqa: E402

BOTH = pytest.mark.parametrize(("extra", "verdict"), [(0, "proved"), (1, "refuted")])


class Buffer:
    def __init__(self, base, address=None, **others):
        self.held, self.dtype = base, torch.float32
        self.address = base.data_ptr() if address is None else address
        vars(self).update(others)

    def data_ptr(self):
        return self.address


@BOTH
@pytest.mark.parametrize("wrap", [Buffer, lambda x: triton.reinterpret(x, tl.int32)])
def test_an_object_stands_for_the_tensor_at_its_address(wrap, extra, verdict):
    assert check_launches(lambda x: launch(wrap(x), len(x) + extra), vector()).verdict == verdict


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: Buffer(x, x.data_ptr() + 4),
        lambda x: Buffer(x, x[:1].clone().data_ptr()),
        lambda x: Buffer(None, x.clone().data_ptr()),
        lambda x: Buffer(x, first=x[:1]),
        lambda x: triton.reinterpret(x, tl.float64),
    ],
)
def test_an_object_with_another_address_or_width_is_not_covered(wrap):
    assert check_launches(lambda x: launch(wrap(x), len(x)), vector(2)).uncovered


@BOTH
def test_a_heuristic_sees_the_object_itself(extra, verdict):
    kernel = triton.heuristics({"n": lambda args: args["x_ptr"].shape[0]})(fill)

    def wrapper(x):
        kernel[(999,)](Buffer(x, shape=(len(x) + extra,)), value=1.0, BLOCK=16)

    assert check_launches(wrapper, vector(1)).verdict == verdict


def body(x, extra=0):
    launch(x, len(x) + extra)


def body_with(extra):
    return lambda x: body(x, extra)


@pytest.fixture
def library():
    with torch.library._scoped_library("indirect", "FRAGMENT") as made:
        made.define("fill(Tensor x, int extra=0) -> ()")
        yield made


@BOTH
@pytest.mark.parametrize("key", ["CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd"])
def test_a_registered_operator_runs_its_body_for_the_gpu(library, key, extra, verdict):
    library.impl("fill", body_with(1 - extra), "CPU")
    torch.library.impl(library, "fill", key)(body_with(extra))
    assert check_launches(lambda x: torch.ops.indirect.fill(x), vector()).verdict == verdict


@pytest.mark.parametrize(
    ("bodies", "args"),
    [
        ({"CUDA": partial(body, extra=1)}, ()),
        ({"CUDA": body, "Autograd": body_with(1)}, ()),
        ({"CUDA": lambda x, extra=1: body(x, extra)}, (0,)),
        ({"CPU": body}, ()),
    ],
)
def test_a_body_that_may_get_another_call_is_not_covered(library, bodies, args):
    for key, each in bodies.items():
        library.impl("fill", each, key)
    assert check_launches(lambda x: torch.ops.indirect.fill(x, *args), vector()).uncovered


@BOTH
def test_a_class_may_be_named_in_an_error(extra, verdict):
    def wrapper(x, more):
        if not isinstance(more, int):
            raise TypeError(f"expected an int, not {type(more)}")
        launch(x, len(x) + more)

    assert check_launches(wrapper, vector(), extra).verdict == verdict


def test_the_name_of_a_class_may_choose_nothing():
    def wrapper(x):
        n = len(x)
        launch(x, n + (f"a {type(n)}" == "a <class 'int'>"))

    assert check_launches(wrapper, vector()).uncovered


@triton.jit
def noise(x_ptr, n, seed, offset):
    at = tl.program_id(0)
    tl.store(x_ptr + at, tl.rand(seed, at), mask=at < n + (offset == 40))


@pytest.mark.parametrize(("extra", "verdict"), [(0, "proved"), (1, "refuted")])
def test_the_seed_and_the_offset_may_be_anything(extra, verdict):
    def wrapper(x):
        generator = torch.cuda.default_generators[x.device.index]
        state = generator.get_state()
        seed, offset = state.view(torch.int64)
        noise[(len(x) + extra,)](x, len(x), int(seed), int(offset))
        offset += len(x)
        generator.set_state(state)

    assert check_launches(wrapper, vector(1)).verdict == verdict


@tl.constexpr
def widened(dtype):
    return tl.int64 if dtype.is_fp32() else tl.int8


@triton.jit
def by_element(x_ptr):
    wide: tl.constexpr = widened(x_ptr.dtype.element_ty)
    tl.store(x_ptr + (64 - wide.primitive_bitwidth), 0)


@triton.jit
def by_constexpr(x_ptr):
    element: tl.constexpr = x_ptr.dtype.element_ty
    wide: tl.constexpr = widened(element)
    tl.store(x_ptr + (64 - wide.primitive_bitwidth), 0)


@pytest.mark.parametrize(
    ("kernel", "dtype", "verdict"),
    [
        (by_element, torch.float32, "proved"),
        (by_element, torch.float16, "refuted"),
        (by_constexpr, torch.float32, "unknown"),
    ],
)
def test_a_function_in_a_constexpr_is_followed_on_element_types(kernel, dtype, verdict):
    assert check_launches(lambda x: kernel[(1,)](x.to(dtype)), vector(1)).verdict == verdict
