"""Keys, sets, aliases and tables against PyTorch's own."""

import ctypes
import itertools
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape import SymTensor
from symshape.dispatch import (
    AUTOGRAD_OTHER_BACKENDS,
    OFFSETS_AND_MASKS,
    DispatchKey,
    DispatchKeySet,
    Operator,
    backend_key_set_from_autograd,
    is_backend_key,
    is_included_in_alias,
    runtime_key_set,
)
from symshape.dispatch.keys import RUNTIME_KEYS

torch = pytest.importorskip("torch", reason="compares with PyTorch")
C = torch._C

KEYS = [key for key in DispatchKey if key is not DispatchKey.EndOfFunctionalityKeys]
ALIASES = [key for key in KEYS if key.is_alias]
# Python has no name for some keys, but takes their numbers.
BY_NAME = {C._dispatch_key_name(key): key for key in map(C.DispatchKey, range(160, -1, -1))}
THEIRS = {key: C.DispatchKey(key.value) for key in KEYS}

same_numbers = pytest.mark.skipif(
    torch.__version__ < "2.13", reason="PyTorch 2.12 numbers its keys otherwise"
)

sparse_bits = st.lists(st.sampled_from(KEYS), max_size=6).map(lambda k: DispatchKeySet(*k).raw)
raw_sets = sparse_bits | st.integers(0, 2**62 - 1)


def test_aliases_and_pairs_by_name():
    """This holds for 2.12 too, but that `Python` and `Fake` are in the other order there."""
    for key, alias in itertools.product(RUNTIME_KEYS, ALIASES):
        expected = C._dispatch_is_included_in_alias(BY_NAME[key.name], BY_NAME[alias.name])
        assert is_included_in_alias(key, alias) == expected, (key, alias)
    for a, b in itertools.combinations(RUNTIME_KEYS, 2):
        if {a.name, b.name} != {"Fake", "Python"}:
            theirs = C.DispatchKeySet(BY_NAME[a.name]) | C.DispatchKeySet(BY_NAME[b.name])
            assert repr(DispatchKeySet(a, b)) == repr(theirs)


@same_numbers
def test_names_and_numbers():
    for name, theirs in C.DispatchKey.__members__.items():
        assert DispatchKey[name].value == int(theirs)
    for key in (*RUNTIME_KEYS, *ALIASES):
        assert C._dispatch_key_name(THEIRS[key]) == key.name
        assert C._dispatch_is_alias_key(THEIRS[key]) == key.is_alias


@same_numbers
def test_the_raw_bits_of_every_key_and_pair():
    for a, b in itertools.combinations_with_replacement(KEYS, 2):
        theirs = C.DispatchKeySet(THEIRS[a]) | C.DispatchKeySet(THEIRS[b])
        assert DispatchKeySet(a, b).raw == theirs.raw_repr(), (a, b)


@same_numbers
@given(raw_sets, raw_sets, st.sampled_from(KEYS[1:]))
def test_set_operations_and_priority(first, second, key):
    a, b = map(DispatchKeySet.from_raw, (first, second))
    their_a, their_b = map(C.DispatchKeySet.from_raw_repr, (first, second))
    for ours, theirs in (
        (a, their_a),
        (a | b, their_a | their_b),
        (a & b, their_a & their_b),
        (a - b, their_a - their_b),
        (a.add(key), their_a.add(THEIRS[key])),
        (a.remove(key), their_a.remove(THEIRS[key])),
    ):
        assert ours.raw == theirs.raw_repr()
        assert repr(ours) == repr(theirs)
        assert ours.highest_priority().value == int(theirs.highestPriorityTypeId())
        assert ours.has(key) == theirs.has(THEIRS[key])


@same_numbers
def test_every_key_in_every_alias():
    for key, alias in itertools.product(KEYS, KEYS[1:]):
        expected = C._dispatch_is_included_in_alias(THEIRS[key], THEIRS[alias])
        assert is_included_in_alias(key, alias) == expected, (key, alias)


@same_numbers
def test_the_backends_of_each_autograd_key():
    assert AUTOGRAD_OTHER_BACKENDS.raw == C._dispatch_autogradother_backends.raw_repr()
    for key in KEYS:
        expected = C._dispatch_get_backend_keyset_from_autograd(THEIRS[key])
        assert backend_key_set_from_autograd(key).raw == expected.raw_repr(), key


@same_numbers
def test_the_full_sets():
    assert DispatchKeySet.full().raw == C._dispatch_keyset_full().raw_repr()
    for key in RUNTIME_KEYS[1:]:
        expected = C._dispatch_keyset_full_after(THEIRS[key])
        assert DispatchKeySet.full_after(key).raw == expected.raw_repr(), key


def c10_function(mangled_name, result):
    path = Path(torch.__file__).parent / "lib" / "libc10.so"
    if not path.exists():
        pytest.skip("calls libc10.so, which PyTorch has only on Linux")
    function = ctypes.CDLL(str(path))[mangled_name]
    function.restype = result
    return function


@same_numbers
def test_the_functions_that_python_does_not_expose():
    key_set = c10_function("_ZN3c1024getRuntimeDispatchKeySetENS_11DispatchKeyE", ctypes.c_uint64)
    is_backend = c10_function("_ZN3c1020isBackendDispatchKeyENS_11DispatchKeyE", ctypes.c_bool)
    assert not is_backend_key("Undefined")
    for key in KEYS[1:]:
        assert runtime_key_set(key).raw == key_set(key.value), key
        assert is_backend_key(key) == is_backend(key.value), key


@same_numbers
def test_offsets_and_masks():
    class Table(ctypes.Structure):
        _fields_ = (("rows", ctypes.c_uint16 * 2 * DispatchKey.EndOfFunctionalityKeys.value),)

    table = c10_function("_ZN3c1038initializeFunctionalityOffsetsAndMasksEv", Table)()
    assert list(OFFSETS_AND_MASKS) == [tuple(row) for row in table.rows]


@pytest.mark.parametrize("options", [{}, {"device": "meta"}, {"layout": torch.sparse_coo}])
def test_the_keys_of_a_tensor(options):
    expected = C._dispatch_keys(torch.empty(2, 3, **options))
    assert repr(SymTensor.empty(2, 3, **options).key_set) == repr(expected)
    if torch.__version__ >= "2.13":
        assert SymTensor.empty(2, 3, **options).key_set.raw == expected.raw_repr()


REGISTRABLE = [alias.name for alias in ALIASES] + (
    "CPU CUDA XLA SparseCPU QuantizedCPU NestedTensorCPU FPGA Meta"
    " AutogradCPU AutogradOther AutogradNestedTensor ADInplaceOrView"
).split()


@given(st.sets(st.sampled_from(REGISTRABLE), min_size=1, max_size=5))
def test_precedence_is_that_of_pytorchs_table(registered):
    ours, library = Operator("probe"), C._dispatch_library("FRAGMENT", "symshape_test", "")
    library.def_("probe(Tensor x) -> Tensor")
    try:
        for name in sorted(registered):
            library.impl_t_t("probe", name, debug=name)
            ours.register(name, lambda name=name: name)
        dump = C._dispatch_dump_table("symshape_test::probe")
    finally:
        library.reset()
    expected = dict(re.findall(r"^(\w+): (\w+) .*\[(?:\w+ )*kernel\]$", dump, re.MULTILINE))
    found = {key.name: rule() for key in RUNTIME_KEYS if (rule := ours.rule_for(key))}
    assert found == expected
    assert ("ambiguous" in ours.table()) == ("ambiguous" in dump)
