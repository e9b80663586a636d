"""Wrappers whose real course depends on what PyTorch, Triton or the GPU does around them."""

from collections.abc import Sequence

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
np = pytest.importorskip("numpy")

import triton.language as tl  # noqa: E402

from symshape.torch import check_launches  # noqa: E402
from symshape.triton import Indices  # noqa: E402

from .test_differences import faulty_if, taking  # noqa: E402
from .test_launches import launch, vector  # noqa: E402


@torch.library.custom_op("surroundings::shaped", mutates_args=())
def shaped(x: torch.Tensor, shape: Sequence[int] | None) -> None:
    faulty_if(x, shape == list(x.shape))


@torch.library.custom_op("surroundings::scaled", mutates_args=())
def scaled(x: torch.Tensor, scale: float) -> None:
    faulty_if(x, isinstance(scale, float))


@torch.library.custom_op("surroundings::placed", mutates_args=())
def placed(x: torch.Tensor, device: torch.device) -> None:
    faulty_if(x, device == x.device)


def filled_with(value):
    return torch.full((2,), value, device="cuda")


REFUTED = {
    "list": lambda x: shaped(x, x.shape),
    "float": lambda x: scaled(x, scale=1),
    "float of a size": lambda x: scaled(x, len(x)),
    "device": lambda x: placed(x, "cuda:0"),
    "version": lambda x: faulty_if(x, torch.version.cuda is not None),
    "built": lambda x: faulty_if(x, torch.backends.cuda.is_built()),
    "accelerator": lambda x: faulty_if(x, torch.accelerator.is_available()),
    "NumPy's integer": lambda x: faulty_if(x, filled_with(np.int64(1)).dtype == torch.int64),
    "differences": lambda x: faulty_if(x, len(x) > 9 and (x > 0).diff().dtype == torch.bool),
}


@pytest.mark.parametrize("name", REFUTED)
def test_the_real_course_is_followed(name):
    assert check_launches(REFUTED[name], vector(1)).verdict == "refuted"


def reading_back(write):
    def wrapper(x):
        write(host := torch.zeros(1), x)
        launch(x, len(x) + (host.item() > 0))

    return wrapper


def by_name_of_class(x):
    n = len(x)
    faulty_if(x, type(n).__name__ == "int")


def limits():
    return triton.runtime.driver.active.utils.get_device_properties(0)


UNCOVERED = {
    "copy": reading_back(lambda host, x: host.copy_(x[:1])),
    "item": reading_back(lambda host, x: host.__setitem__(0, x.sum())),
    "out": reading_back(lambda host, x: torch.add(x[:1].cpu(), 1, out=host)),
    "kernel": reading_back(lambda host, x: launch(host, 1, 9.0)),
    "property": lambda x: faulty_if(
        x, getattr(torch.cuda.get_device_properties(0), "L2_cache_size", 0)
    ),
    "limit": lambda x: faulty_if(x, limits().get("sm_clock_rate")),
    "mapped class": lambda x: faulty_if(x, int in map(type, x.shape)),
    "an int's attribute": lambda x: faulty_if(x, hasattr(len(x), "numerator")),
    "name of a class": by_name_of_class,
    "tensor's dtype": lambda x: faulty_if(x, filled_with(x.long().sum()).dtype == torch.int64),
    "meta": lambda x: faulty_if(x, x.to("meta").is_meta),
}


@pytest.mark.parametrize("name", UNCOVERED)
def test_what_is_not_followed_is_a_gap(name):
    assert check_launches(UNCOVERED[name], vector(1)).uncovered


def test_real_storages_that_overlap():
    def wrapper(x, index, whole):
        whole.add_(9)
        taking(x, index)

    buffer = np.zeros(8, dtype=np.int64)
    index, whole = Indices(torch.from_numpy(buffer[1:5]), 0, 3), torch.from_numpy(buffer)
    assert check_launches(wrapper, torch.ones(4), index, whole).verdict == "unknown"
    assert check_launches(wrapper, torch.ones(4), index, whole.clone()).verdict == "proved"


@triton.jit
def append(x_ptr, count_ptr):
    count = tl.load(count_ptr)
    tl.store(x_ptr + count, 0.0)
    tl.debug_barrier()
    tl.store(count_ptr, count + 1)


@pytest.mark.parametrize("undo", [None, "reset_to_zero", "restore_value"])
def test_an_autotuner_runs_the_kernel_many_times(undo):
    def wrapper(x):
        kernel[(1,)](x, torch.zeros(1, dtype=torch.int32, device="cuda"))

    configs = [triton.Config({}, num_warps=count) for count in (1, 2)]
    kernel = triton.autotune(configs, [], **({undo: ["count_ptr"]} if undo else {}))(append)
    assert check_launches(wrapper, vector(1)).verdict == ("proved" if undo else "unknown")
