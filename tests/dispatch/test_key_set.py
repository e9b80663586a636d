"""What holds without PyTorch. `test_against_torch.py` has the comparisons."""

import copy
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import InvalidError
from symshape.dispatch import (
    AUTOGRAD_KEYS,
    BACKEND_KEYS,
    MATH_KEYS,
    NESTED_KEYS,
    NON_FUNCTIONAL_BACKEND_KEYS,
    BackendComponent,
    DispatchKey,
    DispatchKeySet,
    is_included_in_alias,
    runtime_key_set,
)
from symshape.dispatch.keys import RUNTIME_KEYS

key_lists = st.lists(st.sampled_from(RUNTIME_KEYS[1:]), max_size=6)


def test_a_set_is_functionalities_times_backends():
    keys = DispatchKeySet(DispatchKey["CPU"], DispatchKey.SparseCUDA)
    assert [key.name for key in keys] == ["CPU", "CUDA", "SparseCPU", "SparseCUDA"]
    assert str(keys) == "DispatchKeySet(CPU, CUDA, SparseCPU, SparseCUDA)"
    assert keys.highest_priority() is DispatchKey.SparseCUDA
    assert keys.remove_backend(BackendComponent.CUDABit) == DispatchKeySet("CPU", "SparseCPU")
    assert keys.remove(DispatchKey.SparseCPU) == DispatchKeySet("CPU", "CUDA")


def test_a_difference_keeps_the_backends():
    left = DispatchKeySet("CPU", "CUDA") - DispatchKeySet("CPU")
    assert (left.raw, list(left), str(left)) == (0x3, [], "DispatchKeySet()")


def test_an_alias_has_no_bits():
    keys = DispatchKeySet(DispatchKey.Autograd)
    assert keys.raw == 0 and keys.highest_priority() is DispatchKey.Undefined
    assert keys.has("Autograd") and "Autograd" not in keys


def test_every_member_of_the_enum_can_be_asked_about():
    for key in DispatchKey:
        assert DispatchKeySet(key).has(key)
    assert not is_included_in_alias("EndOfFunctionalityKeys", "Autograd")


@given(key_lists)
def test_iteration_gives_the_members_in_the_order_of_their_slots(members):
    keys = DispatchKeySet(*members)
    listed = list(keys)
    assert listed == [key for key in RUNTIME_KEYS if key in keys]
    assert set(members) <= set(listed) and len(keys) == len(listed)
    assert DispatchKeySet(*listed) == keys
    assert RUNTIME_KEYS[keys.table_index] is keys.highest_priority()
    assert keys.highest_priority() is (listed[-1] if listed else DispatchKey.Undefined)


@given(key_lists, key_lists)
def test_xor_is_bitwise(first, second):
    a, b = DispatchKeySet(*first), DispatchKeySet(*second)
    assert (a ^ b).raw == a.raw ^ b.raw


@given(key_lists, st.sampled_from(RUNTIME_KEYS[1:]))
def test_below_keeps_the_later_functionalities(members, key):
    keys = DispatchKeySet(*members)
    later = [k for k in keys if k.functionality.value < key.functionality.value]
    assert list(keys.below(key)) == later


def test_a_set_is_an_immutable_value():
    keys = DispatchKeySet("CPU")
    assert keys.add("Python") != keys == DispatchKeySet.from_raw(keys.raw)
    assert {keys, copy.deepcopy(keys), pickle.loads(pickle.dumps(keys))} == {keys}
    with pytest.raises(AttributeError):
        keys.raw = 0


@pytest.mark.parametrize(
    ("alias", "keys"),
    [
        ("CompositeExplicitAutograd", BACKEND_KEYS),
        ("CompositeExplicitAutogradNonFunctional", NON_FUNCTIONAL_BACKEND_KEYS),
        ("CompositeImplicitAutograd", MATH_KEYS),
        ("CompositeImplicitAutogradNestedTensor", NESTED_KEYS),
        ("Autograd", AUTOGRAD_KEYS | DispatchKeySet(*BackendComponent)),
    ],
)
def test_the_named_sets_are_those_of_the_aliases(alias, keys):
    assert runtime_key_set(alias) == keys


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DispatchKeySet("autogradcpu"), InvalidError, "did you mean AutogradCPU"),
        (lambda: DispatchKeySet(3), TypeError, "not builtins.int"),
        (lambda: DispatchKeySet.from_raw(1 << 62), InvalidError, "62 bits"),
        (lambda: DispatchKeySet().remove_backend(DispatchKey.CPU), TypeError, "such as CPUBit"),
        (lambda: DispatchKeySet() | DispatchKey.CPU, TypeError, "expected a DispatchKeySet"),
        (lambda: DispatchKeySet().below("Autograd"), InvalidError, "name a runtime key"),
        (lambda: runtime_key_set("Undefined"), InvalidError, "no runtime key"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_pytorch_is_not_imported():
    program = (
        "import sys, symshape.dispatch; from symshape import SymTensor;"
        "SymTensor.empty(2, 3).t() + 1; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
