import copy
import pickle
import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy
import pytest
import sympy

from symshape import (
    InvalidError,
    ShapeEnv,
    SymbolicShapeMeta,
    SymInt,
    SymTensor,
    UnsupportedError,
    check_disjoint,
    pickling,
)
from symshape.analysis import check_kernel
from symshape.ir import Buf, For, Kernel, Store, Var
from symshape.schedule import Fusion
from tests.oracles import value
from tests.strategies import NAMES, random_integer


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.fixture(params=[pickled, copy.deepcopy])
def travel(request):
    return request.param


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def shifting(source, target):
    i = Var("i")
    return Kernel(For(i, 0, source.dims[0], Store(target, i, source[i])))


def buffers(*tensors):
    return [Buf.from_layout(f"b{at}", tensor) for at, tensor in enumerate(tensors)]


def is_parallel(source, target):
    return check_kernel(shifting(source, target)).parallel["i"].verdict


@pytest.mark.parametrize("step", [1, -1])
def test_all_belong_to_the_one_copy_in_either_order(travel, step):
    env = ShapeEnv()
    n = env.size("n", hint=8, min=2)
    assert n % 4 == 0
    x, meta = SymTensor.empty(n, 4), SymbolicShapeMeta([n], [2])
    things = [env, n, n > 3, meta, meta.is_contiguous, x, x.meta, x.stride(0), x.is_contiguous]
    twin, *others, guards = travel([*things, env.guards][::step])[::step]
    assert twin is not env and guards == twin.guards == env.guards
    assert all(each._env is twin for each in others)
    assert others[2].numel.env is others[-1]("contiguous").env is twin
    assert others[0].hint == 8 and twin.prove(others[0] % 2 == 0).verdict == "always"
    twin.assume(others[0] < 100)
    assert env.prove(n < 100).verdict == "sometimes"


def test_a_deep_copy_without_the_environment_stays_in_it():
    n = ShapeEnv().size("n")
    assert all(each.env is n.env for each in copy.deepcopy([n, n > 0, SymTensor.empty(n)]))


def test_values_keep_their_meaning(travel):
    rng, compared = random.Random(5), 0
    for at in range(100):
        env, text = ShapeEnv(), random_integer(rng, 3, bits=at % 2)
        point = {name: env.size(name, min=None, hint=rng.randint(-3, 6)).hint for name in NAMES}
        if (expected := value(text, point)) is not None:
            ours, twin = travel((SymInt(text, env), env))
            assert ours.hint == expected and ours.key == SymInt(text, twin).key
            assert twin.guards == env.guards
            compared += 1
    assert compared > 50


def test_aliasing_is_kept(travel):
    x = SymTensor.empty(ShapeEnv().size("n", min=3))
    head, tail = x[:-1], x[1:]
    things = x.env, head, tail.meta, buffers(head, tail), shifting(*buffers(head, tail))
    env, a, meta, (source, target), kernel = travel(things)
    assert a.is_alias_of(meta._twin) and kernel.env is env and str(kernel) == str(things[-1])
    assert is_parallel(source, target) == is_parallel(source, buffers(a, meta)[1]) == "refuted"
    assert check_kernel(kernel).parallel["i"].verdict == "refuted"
    assert kernel.run(n=3, b1=[2, 3], b0=[1, 2])["b1"].tolist() == [1, 1]


def test_real_memory_overlaps_as_it_did_and_its_bytes_stay_behind(travel, torch):
    from symshape.torch import convert

    array = numpy.zeros(100_000, "float32")
    real = torch.from_numpy(array[:5]), torch.from_numpy(array[1:]), torch.zeros(5)
    tensors = [SymTensor.from_torch(each) for each in real]
    things = tensors, buffers(tensors[0]), [convert(t) for t in (real[0], real[1], real[1][4:])]
    (a, b, c), (source,), metas = travel(travel(things))
    assert len(pickle.dumps(things)) < 10_000
    assert a.is_disjoint_from(b).counterexample.indices == ((1,), (0,))
    assert a.is_disjoint_from(c).verdict == a.is_disjoint_from(real[0]).verdict == "proved"
    assert [check_disjoint(metas[0], each).verdict for each in metas[1:]] == ["refuted", "proved"]
    assert is_parallel(source, buffers(a, b)[1]) == "refuted"


@pytest.mark.parametrize(
    "first",
    [
        lambda x, _: x.permute(0, 3, 1, 2) + 1,
        lambda x, order: x.permute(0, 3, 1, 2).relu().contiguous(memory_format=order),
        lambda x, _: x.transpose(1, 2).reshape(2, -1, 1, 3).permute(0, 3, 1, 2),
    ],
)
def test_a_tensor_keeps_the_strides_that_choose_a_later_layout(first, torch):
    env, order = ShapeEnv(), torch.channels_last
    before = first(SymTensor.empty(2, env.size("h", min=1), env.size("w", min=1), 3), order)
    after = torch.nn.functional.pad(pickled(pickled(before)), (1, 1, 1, 1))
    for h, w in ((1, 1), (1, 2), (2, 1), (2, 3)):
        real = torch.nn.functional.pad(first(torch.empty(2, h, w, 3), order), (1, 1, 1, 1))
        assert tuple(s.evaluate({"h": h, "w": w}) for s in after.strides) == real.stride()


def test_a_fake_tensors_layouts_travel_with_pytorchs_own_symbols(travel, torch):
    from torch._subclasses import FakeTensorMode
    from torch.fx.experimental import symbolic_shapes

    from symshape.torch import convert

    mode = FakeTensorMode(shape_env=symbolic_shapes.ShapeEnv())
    x = mode.from_tensor(torch.empty(4, 6), static_shapes=False)
    assert convert(x.size(1)).expr is x.size(1).node.expr
    head, tail, whole = travel((convert(x[:1]), convert(x[1:]), convert(x)))
    assert [check_disjoint(head, each).verdict for each in (tail, whole)] == ["proved", "refuted"]
    assert head.sizes[1].expr == x.size(1).node.expr


def test_a_lowered_kernel_travels(travel):
    env = ShapeEnv()
    fusion = Fusion(env)
    fusion.output("y", fusion.input("x", [env.size("n")]).copy().split(0, 4))
    kernel = fusion.lower()
    twin = travel(kernel)
    assert str(twin) == str(kernel) and twin.verify().verdict == "proved"


def test_a_spawned_worker_uses_them():
    env, s = ShapeEnv(), sympy.Symbol("s", even=True, positive=True)
    n = env.adopt(s)
    x = SymTensor.empty(n + 2)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        proof = pool.submit(env.prove, n // 2 * 2 == n).result()
        check = pool.submit(x[1:].is_disjoint_from, x[:2]).result()
        back = pool.submit(abs, n // 2).result()
    assert (proof.verdict, check.verdict) == ("always", "refuted")
    assert back.expr.free_symbols == {s}


def test_no_cache_goes_along():
    env = ShapeEnv()
    n = env.size("n")
    env.assume(n % 4 == 0)
    things = env, n, SymbolicShapeMeta([n, n], [1, n]), env.guards
    before = pickle.dumps(things)
    assert env.prove(n * n % 16 == 0).verdict == "always" and n.expr.is_Symbol
    assert things[2].is_contiguous.free_symbols and not things[3].dropped
    assert pickle.dumps(things) == before


def test_an_open_scope_is_refused(travel):
    env = ShapeEnv()
    n = env.size("n")
    with env.assuming(n > 4), pytest.raises(UnsupportedError, match=r"env.assuming\(n >= 5\)"):
        travel((n, env))
    assert travel(env).prove("n > 4").verdict == "sometimes"


def test_another_format_is_refused(monkeypatch):
    x = SymTensor.empty(ShapeEnv().size("n"))
    things = x, x.env, x.size(0), x.meta, x.env.guards, *buffers(x), shifting(*buffers(x, x))
    stored = [pickle.dumps(each) for each in things]
    monkeypatch.setattr(pickling, "FORMAT", pickling.FORMAT + 1)
    for each in stored:
        with pytest.raises(InvalidError, match=r"pickled in format \d+, and this symshape reads"):
            pickle.loads(each)


def test_equal_layouts_are_one_key_and_record_no_guard(travel):
    env = ShapeEnv()
    n, m = env.size("n", hint=4, min=1), env.size("m", hint=4, min=1)
    meta = SymbolicShapeMeta([n, m], [m, 1])
    table = {meta: 1}
    assert table[SymTensor.empty(n, m).meta] == table[SymbolicShapeMeta([n + 0, m], [m, 1])] == 1
    others = [SymbolicShapeMeta([n, m], [n, 1]), SymbolicShapeMeta([n, m], [m, 1], 1), None]
    others += [SymbolicShapeMeta([n, m], strides_valid=False), pickled(meta)]
    assert all(meta != other and other not in table for other in others) and not env.guards
    table, n, m, _ = travel((table, n, m, env))
    assert SymbolicShapeMeta([n, m], [m, 1]) in table
    assert SymbolicShapeMeta([SymInt(2, env)], [1]) == SymbolicShapeMeta([2], [1])
