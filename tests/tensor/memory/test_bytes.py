"""Real tensors that may share bytes, whatever their dtypes and storages."""

import copy
import itertools
from random import Random

import numpy
import pytest

from symshape import InvalidError, ShapeEnv, SymTensor, UndecidedError, check_disjoint
from symshape.render import memory_map
from symshape.tensor import OverlapError, ShapeError

from ..chains import torch

convert = pytest.importorskip("symshape.torch").convert
DTYPES = [torch.uint8, torch.int16, torch.float32, torch.float64, torch.complex128]
ours = SymTensor.from_torch


def bytes_of(tensor, index):
    start = tensor[index].data_ptr()
    return set(range(start, start + tensor.element_size()))


def all_bytes(tensor):
    indices = itertools.product(*map(range, tensor.shape))
    return set().union(*(bytes_of(tensor, index) for index in indices))


def some_view(random, base):
    dtype, start = random.choice(DTYPES), random.randrange(24)
    whole = random.choice(
        [
            lambda: base.view(dtype),
            lambda: torch.frombuffer(base.numpy(), dtype=dtype, offset=start, count=4),
            lambda: torch.from_dlpack(base.view(dtype)[2:]),
        ]
    )()
    view = whole[random.randrange(3) :][: 2 * random.randint(1, 3)]
    view = view[: len(view) // 2 * 2].view(-1, 2)
    return random.choice([view, view.t(), view[:, 1], view[::2]])


def test_disjointness_agrees_with_the_addresses_of_the_bytes():
    random, base, verdicts = Random(0), torch.zeros(128, dtype=torch.uint8), set()
    for _ in range(300):
        a, b = some_view(random, base), some_view(random, base)
        expected = "refuted" if all_bytes(a) & all_bytes(b) else "proved"
        for check in (
            ours(a).is_disjoint_from(b),
            check_disjoint(ours(a).meta, ours(b).meta),
            check_disjoint(convert(a), convert(b)),
        ):
            assert check.verdict == expected or (check.counterexample and apart(a, b))
            if check.counterexample and not apart(a, b):
                first, second = check.counterexample.indices
                assert bytes_of(a, first) & bytes_of(b, second)
        assert ours(a).is_disjoint_from(b).verdict == expected
        verdicts.add(expected)
    assert len(verdicts) == 2


def apart(a, b):
    """`check_disjoint` takes the views of storages that do not overlap for views of one."""
    first, second = (tensor.untyped_storage() for tensor in (a, b))
    start, other = first.data_ptr(), second.data_ptr()
    return start + first.nbytes() <= other or other + second.nbytes() <= start


def test_a_symbolic_slice_of_another_dtype():
    env, real = ShapeEnv(), torch.zeros(8)
    head = ours(real.view(torch.uint8))[: env.size("n", max=32)]
    assert head.is_disjoint_from(real[2:]).counterexample.at == {"n": 9}
    with env.assuming("n <= 8"):
        assert head.is_disjoint_from(real[2:]).verdict == "proved"


def test_storages_outlive_the_tensors_that_they_came_from():
    array = numpy.zeros(8, "float32")
    a, b = ours(torch.from_numpy(array[:5])), ours(torch.from_numpy(array[4:]))
    assert a.is_disjoint_from(b).counterexample.indices == ((4,), (0,))
    assert ours(torch.ones(8)).is_disjoint_from(torch.ones(8)).verdict == "proved"
    assert copy.deepcopy(a).is_disjoint_from(b).verdict == "proved"


def test_a_write_is_checked_by_bytes():
    array = numpy.zeros(8, "float32")
    whole, tail = torch.from_numpy(array), torch.from_numpy(array[1:])
    for source in (tail[:4], whole.view(torch.int16)[4:8], whole.view(torch.float64)):
        with pytest.raises(OverlapError) as error:
            ours(whole[:4]).copy_(source)
        first, second = error.value.counterexample.indices
        assert bytes_of(whole, first) & bytes_of(source, second)
    for source in (tail[3:], whole.view(torch.int32)[:4], whole.view(torch.int16)[8:12]):
        ours(whole[:4]).copy_(source)
    ours(whole[1:]).add_(tail)


def test_two_maps_of_one_file(tmp_path):
    path = str(tmp_path / "data")
    a, b = (torch.from_file(path, shared=True, size=4) for _ in range(2))
    a.fill_(1)
    assert b.all() and ours(a).is_disjoint_from(b).verdict == "unknown"
    with pytest.raises(UndecidedError):
        ours(a)[1:].copy_(b[:-1])
    a, b = (torch.from_numpy(numpy.memmap(path, "float32")) for _ in range(2))
    assert ours(a).is_disjoint_from(b).given == ("the two storages do not map the same memory",)


def test_a_storage_has_one_size_in_bytes():
    real = torch.zeros(4)
    as_bytes, as_floats = ours(real.view(torch.uint8)), ours(real)
    as_bytes.as_strided((16,), (1,))
    with pytest.raises(ShapeError, match="in a storage of 4 elements"):
        as_floats.as_strided((5,), (1,))
    with pytest.raises(InvalidError, match="item size"):
        memory_map(as_bytes, as_floats)
