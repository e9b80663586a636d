"""The verifier can fail, and the examples."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from symshape import InvalidError, ShapeEnv, sym_max
from symshape.ir import Barrier, For, If, OutOfBoundsError, Store, scopes, walk
from symshape.schedule import ParallelType

from .faults import faults

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    """At a small tile, so that replays are quick."""
    build = runpy.run_path(str(EXAMPLES / f"scheduled_{name}.py"))[name]
    env = ShapeEnv()
    tile = {"softmax": {"threads": 4}, "transpose": {"side": 4, "passes": 2}}[name]
    return build(env, env.size("n", min=1), env.size("m", min=1), **tile).lower()


@pytest.mark.parametrize("name", ["softmax", "transpose"])
def test_the_examples_run(name, capsys):
    runpy.run_path(str(EXAMPLES / f"scheduled_{name}.py"), run_name="__main__")
    whole, _, damaged = capsys.readouterr().out.partition("equals NumPy: True")
    assert whole.count(": proved") == 3 and ": refuted: at n=1" in damaged


def assert_refuted(kernel):
    verification = kernel.verify()
    assert (verification.verdict, verification.ok) == ("refuted", False)
    for example in verification.counterexamples:
        assert kernel.replay(example).buffer == example.buffer
        assert faults(kernel, {"x": np.ones((example.at["n"], example.at["m"]))})
    return verification


@pytest.mark.parametrize("name", ["softmax", "transpose"])
def test_each_predicate_and_barrier_of_the_examples_is_needed(name):
    kernel = example(name)
    assert kernel.predicates and kernel.barriers
    for stmt in (*kernel.predicates, *kernel.barriers):
        assert_refuted(kernel.without(stmt))
    assert kernel.verify().ok


@pytest.mark.parametrize(
    "name, buffer, at",
    [("softmax", "exp4", 0), ("softmax", "max1_work", 0), ("transpose", "tile", 1)],
)
def test_a_shrunken_allocation_is_refuted(name, buffer, at):
    kernel = example(name)
    (buf,) = (buf for buf in kernel.allocations if buf.name == buffer)
    smaller = kernel.resized(buf, [sym_max(d - (i == at), 0) for i, d in enumerate(buf.dims)])
    fault = assert_refuted(smaller).counterexamples[0]
    with pytest.raises(OutOfBoundsError, match=buffer):
        smaller.run(x=np.ones((fault.at["n"], fault.at["m"])))
    assert kernel.replay(fault) is None


@pytest.mark.parametrize("tensor", [0, 1])
def test_a_reduction_without_its_initialiser_is_refuted(fusion, x, tensor):
    fusion.output("y", x.sum(1).max(0))
    kernel = fusion.lower()
    stores = [node for node in walk(kernel.body) if isinstance(node, Store)]
    assert "read before it is written" in str(assert_refuted(kernel.without(stores[tensor])))


def test_a_barrier_does_not_order_blocks(fusion, x):
    fusion.output("y", x.copy().parallelize(0, ParallelType.BIDx).parallelize(1, ParallelType.TIDx))
    kernel = fusion.lower()
    threads = scopes.first_innermost_scope(kernel.body)
    (y,) = kernel.outputs
    scopes.append(threads, Barrier())
    scopes.append(threads, Store(y, (0, threads.var), 0))
    blocks, threads = assert_refuted(kernel).race_free
    assert (blocks.verdict, threads.verdict) == ("refuted", "proved")


def test_a_race_is_found_where_the_order_of_threads_hides_an_unwritten_read(env, fusion, n, m):
    cube = fusion.input("x", [n, m, env.size("k", min=1)])
    y = fusion.output("y", (cube + 1).set_memory("shared") * 2).parallelize(1, ParallelType.TIDx)
    kernel = fusion.lower()
    (fault,) = kernel.without(*kernel.barriers).verify(timeout_ms=2000).counterexamples
    assert (fault.at, fault.buffer) == ({"n": 1, "m": 2, "k": 1}, y.producers[0].name)


def test_an_index_that_divides_by_zero_is_refuted(env, fusion):
    x = fusion.input("x", [env.size("n"), env.size("m")])
    fusion.output("y", x.copy().merge(0).split(0, 4))
    kernel = fusion.lower()
    assert kernel.verify().ok
    outer = next(node for node in walk(kernel.body) if isinstance(node, For))
    scopes.insert_before(kernel.body, outer, If(outer.stop // x.shape[1] < 0, []))
    (fault,) = kernel.verify().counterexamples
    assert str(fault) == "at n=0 m=0, a divisor is 0"
    assert kernel.replay(fault) == fault and fusion.lower().replay(fault) is None


def test_unknown_is_not_ok(fusion, x):
    fusion.output("y", x)
    kernel = fusion.lower()
    never = If(kernel.inputs[0][0, 0] * 0 > 1, Store(kernel.outputs[0], (-1, 0), 0))
    scopes.append(kernel.body, never)
    verification = kernel.verify()
    assert (verification.verdict, verification.ok) == ("unknown", False)
    with pytest.raises(TypeError, match=r"use its `\.ok`"):
        bool(verification)


@pytest.mark.parametrize(
    "use, message",
    [
        (lambda k: k.verify(timeout_ms=0), "timeout_ms"),
        (lambda k: k.without(Barrier()), "not a statement of this kernel"),
        (lambda k: k.resized("x", [1, 1]), "the kernel allocates tile"),
        (lambda k: k.resized("tile", [1]), "rank 1, but 2 indices"),
    ],
)
def test_bad_requests(use, message):
    with pytest.raises(InvalidError, match=message):
        use(example("transpose"))
