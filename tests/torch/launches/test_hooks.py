"""What a live autotuner does to a tensor counts under each of its names, and in later launches."""

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from symshape.errors import UnsupportedError  # noqa: E402
from symshape.torch import check_launches  # noqa: E402
from symshape.triton import Indices, check  # noqa: E402

from .test_surroundings import append  # noqa: E402


@triton.jit
def before(at, x, y):
    tl.store(x + tl.load(at) - 1, 0.0)


@triton.jit
def idle(y):
    pass


@triton.jit
def rewrite(y):
    y.store([0], y.load([0]))


def zero_y(named, *_, **__):
    named["y"].zero_()


def tuned(kernel, hook=None, **options):
    configs = [triton.Config({}, num_warps=count, pre_hook=hook) for count in (1, 2)]
    return triton.autotune(configs, [], **options)(kernel)


def ones():
    return Indices(torch.ones(2, dtype=torch.int32), 1, 1)


def in_bounds(kernel, *args):
    try:
        return check(kernel, (1,), *args).in_bounds.verdict
    except UnsupportedError:
        return "unknown"


ZEROING = pytest.mark.parametrize("options", [{"reset_to_zero": ["y"]}, {"hook": zero_y}])


@ZEROING
def test_a_view_of_a_promised_tensor_is_zeroed(options):
    at, x, kernel = ones(), torch.ones(4), tuned(before, **options)
    assert in_bounds(kernel, at, x, at.tensor.clone()) == "proved"
    assert in_bounds(kernel, at, x, at.tensor[:1]) == "unknown"


@ZEROING
def test_a_heuristic_replaces_what_was_zeroed(options):
    at, kernel = ones(), triton.heuristics({"y": lambda _: None})(before)
    assert in_bounds(tuned(kernel, **options), at, torch.ones(4), at.tensor) == "unknown"


@ZEROING
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_later_launch_relies_on_what_was_zeroed(options, is_shared):
    def wrapper(at, x):
        kernel[(1,)](at[:1] if is_shared else torch.empty(1, device="cuda"))
        before[(1,)](at, x, None)

    kernel = tuned(idle, **options)
    assert (check_launches(wrapper, ones(), torch.ones(4)).verdict == "proved") != is_shared


def test_a_reset_of_a_part_breaks_the_order():
    at = Indices(ones().tensor, 0, 1, sorted=True)
    kernel, x = tuned(idle, reset_to_zero=["y"]), torch.ones(4)
    assert check_launches(lambda at: kernel[(1,)](at), at).verdict == "proved"
    assert check_launches(lambda at: kernel[(1,)](at[1:]), at).verdict == "unknown"
    assert in_bounds(tuned(before, reset_to_zero=["y"]), at, x, at.tensor[1:]) == "unknown"


def test_a_reset_breaks_the_relation_of_another_tensor():
    y, kernel = Indices(ones().tensor, 0, 1), tuned(before, reset_to_zero=["y"])
    assert in_bounds(kernel, ones(), torch.ones(4), y) == "proved"
    assert in_bounds(kernel, ones().where("at[i] <= y[i]", y=y), torch.ones(4), y) == "unknown"


def test_a_hook_that_is_assigned_later():
    at, kernel = ones(), tuned(before)
    kernel.pre_hook = zero_y
    assert in_bounds(kernel, at, torch.ones(4), at.tensor) == "unknown"


def test_a_kernels_own_hook_gets_no_table():
    def hook(at, *_, **__):
        at[0].zero_()

    kernel = triton.jit(before.fn)
    kernel.add_pre_run_hook(hook)
    assert in_bounds(kernel, ones(), torch.ones(4), None) == "unknown"


@pytest.mark.parametrize("undo", [None, "reset_to_zero", "restore_value"])
def test_trial_runs_count_without_a_wrapper(undo):
    kernel = tuned(append, **({undo: ["count_ptr"]} if undo else {}))
    count = Indices(torch.zeros(1, dtype=torch.int32), 0, 0)
    assert in_bounds(kernel, torch.ones(1), count) == ("proved" if undo else "unknown")


def test_a_descriptor_keeps_the_block_that_a_hook_has_set():
    def hook(named):
        named["y"].block_shape = [2]

    def wrapper(x):
        descriptor = TensorDescriptor(x, [64], [1], [4])
        kernel[(1,)](descriptor)
        rewrite[(1,)](descriptor)

    kernel = tuned(idle, hook)
    report = check_launches(wrapper, torch.ones(64))
    assert report.verdict == "unknown"
    assert "rewrite: proved" not in str(report)
