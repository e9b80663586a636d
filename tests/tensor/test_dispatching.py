"""The operators go through their tables, and users can change those."""

import pytest

from symshape import InvalidError, ShapeEnv, SymTensor, definitely_false
from symshape.dispatch import DispatchError, DispatchKey
from symshape.tensor import OverlapError


@pytest.fixture
def x():
    env = ShapeEnv()
    return SymTensor.empty(env.size("n", hint=4, min=2), env.size("m", hint=6, min=2))


@pytest.fixture
def define():
    before = set(vars(SymTensor))
    yield SymTensor.define
    for name in set(vars(SymTensor)) - before:
        delattr(SymTensor, name)


def test_each_kind_of_rule_has_its_key():
    keys = ["ADInplaceOrView", "CPU"]
    assert SymTensor.view.table(keys).split() == ["ADInplaceOrView", "share_storage", "CPU", "view"]
    assert SymTensor.add_.table(keys).split() == ["ADInplaceOrView", "check_write", "CPU", "add_"]
    assert SymTensor.flatten.table(["CPU"]) == "CPU  flatten [CompositeImplicitAutograd]"


def test_the_checks_are_a_layer_that_can_be_skipped(x):
    repeated = x.expand(2, -1, -1)
    assert SymTensor.add_.redispatch(DispatchKey.ADInplaceOrView, repeated, 1) is repeated


def test_an_override_serves_one_backend_and_reaches_syntax_and_decompositions(x):
    def column_major(a, b):
        return a.new_empty(b.size(1), a.size(0)).t()

    on_gpu = x.cuda()
    with SymTensor.matmul.overriding(DispatchKey.CUDA, column_major):
        assert not (on_gpu @ on_gpu.t()).is_contiguous()
        assert not on_gpu.mm(on_gpu.t()).is_contiguous()
        assert (x @ x.t()).is_contiguous()
    assert (on_gpu @ on_gpu.t()).is_contiguous()


def test_a_new_view_gets_its_arguments_storage(x, define):
    define("reversed_dims", view=True).register("CPU", lambda t: t.clone().t())
    assert x.reversed_dims().is_alias_of(x)


def test_a_new_in_place_operator_is_checked(x, define):
    define("accumulate_", in_place=True).register("CompositeExplicitAutograd", lambda a, b: a)
    assert x.accumulate_(x.clone()) is x
    with pytest.raises(OverlapError, match="accumulate_"):
        x[1:].accumulate_(x[:-1])


def test_a_name_is_taken_once():
    with pytest.raises(InvalidError, match=r"SymTensor\.view exists"):
        SymTensor.define("view")


def test_a_sparse_tensor_has_no_strides_and_its_own_rules(x):
    sparse = SymTensor.empty(x.sizes, layout="sparse_coo")
    assert DispatchKey.SparseCPU in sparse.key_set and DispatchKey.CPU not in sparse.key_set
    assert not sparse.strides_valid and not sparse.meta.strides_valid
    assert definitely_false(sparse.is_contiguous() | sparse.is_non_overlapping_and_dense)
    assert sparse.t().is_sparse and not (sparse @ x.t()).is_sparse
    with pytest.raises(InvalidError, match="no strides"):
        sparse.stride(0)
    with pytest.raises(InvalidError, match="no addresses"):
        sparse.is_non_overlapping()
    with pytest.raises(DispatchError, match="`view` has no rule for SparseCPU"):
        sparse.view(-1)
