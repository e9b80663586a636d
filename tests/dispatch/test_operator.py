from types import SimpleNamespace

import pytest

from symshape import InvalidError
from symshape.dispatch import DispatchError, DispatchKey, DispatchKeySet, Operator


def on(*keys):
    return SimpleNamespace(key_set=DispatchKeySet(*keys))


def operator_with(*keys):
    """Each rule returns the key that it was registered under."""
    operator = Operator("probe")
    for key in keys:
        operator.register(key, lambda *_, key=key, **__: key)
    return operator


IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"


@pytest.mark.parametrize(
    ("registered", "keys", "served_by"),
    [
        (["CPU", "CUDA"], ["CPU", "AutogradCPU"], "CPU"),
        (["CPU", "Autograd"], ["CPU", "AutogradCPU"], "Autograd"),
        (["CPU", IMPLICIT], ["CPU", "AutogradCPU"], "CPU"),
        (["CPU", IMPLICIT], ["CUDA", "AutogradCUDA"], IMPLICIT),
        ([EXPLICIT, IMPLICIT], ["CPU", "AutogradCPU"], EXPLICIT),
        ([IMPLICIT], [], IMPLICIT),
    ],
)
def test_the_highest_key_with_a_rule_serves(registered, keys, served_by):
    assert operator_with(*registered)(on(*keys)) == served_by


def test_keys_come_from_every_argument():
    operator = operator_with("CPU", "SparseCUDA")
    assert operator(on("CPU"), 3, others=[on("CUDA"), (on("SparseCPU"),)]) == "SparseCUDA"


def test_falling_through():
    operator = operator_with("CPU", "SparseCPU", "Autograd")
    operator.fall_through("AutogradCPU")
    operator.fall_through(DispatchKey.SparseCPU)
    assert operator(on("CPU", "SparseCPU", "AutogradCPU")) == "CPU"
    assert operator(on("CUDA", "AutogradCUDA")) == "Autograd"


def test_layers_redispatch_in_order():
    operator = operator_with("CPU")
    operator.register("Python", lambda x: ("Python", operator.redispatch("Python", x)))

    @operator.register("Autograd", with_keys=True)
    def autograd(keys, x):
        return keys.highest_priority().name, operator.dispatch(keys.below("AutogradOther"), x)

    assert operator(on("CPU", "Python", "AutogradCPU")) == ("AutogradCPU", ("Python", "CPU"))


def test_an_override_ends_with_its_block():
    operator = operator_with("CPU")
    assert operator(on("CPU")) == "CPU"
    with pytest.raises(KeyError), operator.overriding("CPU", lambda x: "other"):
        assert operator(on("CPU")) == "other"
        raise KeyError
    assert operator(on("CPU")) == "CPU"


def test_a_missing_rule_names_the_operator_and_the_keys():
    with pytest.raises(DispatchError) as error:
        operator_with("CPU")(on("SparseCPU", "AutogradCPU"))
    assert str(error.value) == (
        "`probe` has no rule for SparseCPU.\n"
        "  The call's keys: DispatchKeySet(SparseCPU, AutogradCPU)\n"
        "  It has rules for: CPU"
    )


def test_falling_through_every_key_is_a_missing_rule():
    operator = Operator("probe")
    operator.fall_through("CPU")
    with pytest.raises(DispatchError, match=r"(?s)`probe` has no rule.*DispatchKeySet\(CPU\)"):
        operator(on("CPU"))


def test_autograd_other_can_be_ambiguous():
    with pytest.raises(DispatchError, match="ambiguous at AutogradOther"):
        operator_with(IMPLICIT, "FPGA")(on("FPGA", "AutogradOther"))


def test_the_table_says_which_rule_serves_each_key():
    operator = Operator("probe")
    operator.register("CPU", min)
    assert operator.table() == "CPU  min"
    operator.register(EXPLICIT, max)
    assert operator.table(["CPU", "CUDA", "NestedTensorCPU", "AutogradCPU"]).splitlines() == [
        "AutogradCPU      falls through",
        "NestedTensorCPU  no rule",
        "CUDA             max [CompositeExplicitAutograd]",
        "CPU              min",
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda op: op.register("Sparse", min), InvalidError, "such as SparseCPU"),
        (lambda op: op.register("CPU", 3), TypeError, "a rule is a function"),
        (lambda op: op.dispatch("CPU"), TypeError, "takes a DispatchKeySet first"),
        (lambda op: op.dispatch(DispatchKeySet("Dense")), InvalidError, "lack a backend"),
        (lambda op: op.table(["Autograd"]), InvalidError, "stands for several"),
        (lambda op: op.rule_for("Dense"), InvalidError, "no slot"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(Operator("probe"))
