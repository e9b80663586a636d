"""What lowering writes."""

import numpy as np
import pytest

from symshape import definitely_true
from symshape.schedule import ParallelType

from .faults import faults

BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, Unroll, Serial = ParallelType


def numbers(*shape):
    return np.random.default_rng(0).integers(-9, 10, shape).astype("float32")


def checked(fusion, expected, **arguments):
    kernel = fusion.lower()
    assert kernel.verify().ok
    assert faults(kernel, arguments) == set()
    np.testing.assert_array_equal(kernel.run(arguments, shuffle=1)["y"], expected, strict=True)
    return kernel


def sizes(kernel):
    return {buf.name: str(list(buf.dims)) for buf in kernel.allocations}


@pytest.fixture
def row_sums(fusion, x):
    shifted = x + 1
    y = fusion.output("y", shifted.sum(1))
    y.split(0, 128).parallelize(0, BIDx).parallelize(1, TIDx)
    shifted.compute_at(y, 2)
    return fusion


def test_row_sums(row_sums, n):
    x = numbers(130, 3)
    kernel = checked(row_sums, (x + 1).sum(1), x=x)
    assert [str(branch.condition) for branch in kernel.predicates] == ["128*bx + tx < n"]
    assert definitely_true(kernel.launch[BIDx] == (n + 127) // 128)
    assert str((kernel.grid, kernel.block)) == "(((n + 127)//128, 1, 1), (128, 1, 1))"
    assert not kernel.barriers


@pytest.mark.parametrize("fact", ["n % 128 == 0", "n % 256 == 0", "n == 128*m", "n == 384"])
def test_a_proof_drops_the_predicate(env, row_sums, fact):
    env.assume(fact)
    kernel = row_sums.lower()
    assert not kernel.predicates and kernel.verify().ok
    assert row_sums.lower(simplify=False).predicates


def test_a_kernel_keeps_the_facts_that_it_was_lowered_under(env, row_sums, n):
    earlier = row_sums.lower()
    env.assume(n % 128 == 0)
    assert not earlier.without(*earlier.predicates).verify().ok
    assert earlier.run(x=[[1]])["y"] == [2]
    assert earlier.guards.failed_guard({"n": 5, "m": 1}) is None
    assert row_sums.lower().guards.failed_guard({"n": 5, "m": 1}).condition == "n % 128 == 0"


def test_the_prover_shortens_indices(fusion, x):
    producer = (x + 1).split(1, 4).parallelize(2, TIDx)
    y = fusion.output("y", producer * 2).split(1, 4).split(2, 4).parallelize(3, TIDx)
    x = numbers(2, 7)
    assert "add1[i0, i1]*2.0" in str(checked(fusion, (x + 1) * 2, x=x))
    assert y.compute_at_position == 0


def test_the_simpler_of_two_equal_predicates_stays(fusion, x):
    fusion.output("y", x.copy().split(0, 1).merge(0).merge(0).split(0, 4))
    assert [str(p.condition) for p in fusion.lower().predicates] == ["4*i0 + i1 < m*n"]


@pytest.mark.parametrize(
    "position, memory, binding, expected",
    [
        (0, "local", {}, "[n, m]"),
        (1, "local", {}, "[4, m]"),
        (2, "local", {}, "[m]"),
        (3, "local", {}, "[]"),
        (3, "local", {1: Unroll}, "[4, m]"),
        (2, "local", {0: BIDx, 1: TIDx}, "[m]"),
        (3, "shared", {0: BIDx, 1: TIDx}, "[4]"),
        (3, "global", {0: BIDx, 1: TIDx}, "[n, m]"),
    ],
)
def test_allocations(fusion, x, position, memory, binding, expected):
    producer = (x + 1).set_memory(memory)
    y = fusion.output("y", producer * 2).split(0, 4)
    for at, kind in binding.items():
        y.parallelize(at, kind)
    producer.compute_at(y, position)
    x = numbers(5, 3)
    assert sizes(checked(fusion, (x + 1) * 2, x=x)) == {"add1": expected}


def test_a_tile_is_no_longer_than_its_tensor(env, fusion, x, n):
    env.assume(n <= 5)
    x.compute_at(fusion.output("y", (x + 1) * 2).split(0, 128), 1)
    x = numbers(5, 2)
    assert sizes(checked(fusion, (x + 1) * 2, x=x)) == {"add1": "[n, m]"}


@pytest.mark.parametrize("threads", [1, 2, 3, 7, 8, "m", "n"])
@pytest.mark.parametrize("name", ["sum", "max"])
def test_a_reduction_and_a_broadcast_across_threads(fusion, x, n, m, name, threads):
    reduced = getattr(x, name)(1, keepdim=True)
    y = fusion.output("y", x - reduced).parallelize(0, BIDx)
    reduced.compute_at(y, 1)
    for tensor in (reduced, y):
        tensor.split(1, {"n": n, "m": m}.get(threads, threads)).parallelize(2, TIDx)
    x = numbers(2, 11) - 20
    checked(fusion, x - getattr(x, name)(1, keepdims=True), x=x)


def test_all_six_launch_axes(fusion, n, m):
    y = fusion.output("y", fusion.input("x", [n, m, 5]).sum((1, 2)))
    y.split(2, 2).split(1, 3).split(0, 2)
    for at, kind in enumerate([BIDx, TIDx, BIDy, TIDy, BIDz, TIDz]):
        y.parallelize(at, kind)
    x = numbers(3, 4, 5)
    kernel = checked(fusion, x.sum((1, 2)), x=x)
    assert str(kernel.grid + kernel.block) == "((n + 1)//2, (m + 2)//3, 3, 2, 3, 2)"
    assert "atomic_add(y[" in str(kernel)


def test_a_tiled_matrix_product_waits_before_and_after_it_reads(env, fusion, n, m):
    k = env.size("k")
    a = fusion.input("a", [n, k]).copy().set_memory("shared")
    b = fusion.input("b", [k, m]).copy().set_memory("shared")
    products = a.broadcast(2) * b.broadcast(0)
    y = fusion.output("y", products.sum(1))
    y.split(2, 4).split(1, 4).split(0, 4).reorder(0, 4, 2, 1, 5, 3)
    y.parallelize(0, BIDy).parallelize(1, BIDx).parallelize(3, TIDy).parallelize(4, TIDx)
    for tile, operand in zip((a, b), products.producers, strict=True):
        tile.compute_at(y, 3).parallelize(3, TIDy).parallelize(4, TIDx)
        operand.compute_at(y, -1)
    a, b = numbers(5, 6), numbers(6, 3)
    kernel = checked(fusion, a @ b, a=a, b=b)
    assert [kernel.without(each).verify().verdict for each in kernel.barriers] == ["refuted"] * 2
    assert sizes(kernel)["copy1"] == "[4, 4]"
    assert kernel.run(a=a[:, :0], b=b[:0])["y"].tolist() == [[0] * 3] * 5


def test_no_barrier_where_each_thread_reads_its_own_element(fusion, x):
    producer = (x + 1).set_memory("shared")
    producer.compute_at(fusion.output("y", producer * 2).parallelize(1, TIDx), -1)
    x = numbers(2, 3)
    assert not checked(fusion, (x + 1) * 2, x=x).barriers


def test_tensors_that_no_output_needs_are_left_out(fusion, x):
    x.max().parallelize(0, BIDx)  # which could not be lowered
    fusion.output("y", -x)
    assert str(fusion.lower().body).splitlines()[-1].strip() == "y[i0, i1] = -x[i0, i1]"


def test_a_long_chain(fusion, x):
    tensor = x
    for _ in range(1100):  # more than Python's limit on recursion
        tensor = tensor + 1
    x.compute_at(fusion.output("y", tensor).parallelize(0, BIDx), -1)
    kernel = checked(fusion, np.full((1, 1), 1100, "float32"), x=[[0]])
    assert set(sizes(kernel).values()) == {"[]"}
