"""A call that fails leaves nothing behind."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from symshape import ShapeEnv, SymshapeError, SymTensor, definitely_true


@pytest.fixture
def env():
    return ShapeEnv()


@pytest.fixture
def x(env):
    return SymTensor.empty(env.size("n", hint=8), env.size("m", hint=6))


@pytest.mark.parametrize(
    "line",
    [
        "x[5, 9]",
        "x[5, 0, 0, ...]",
        "x.narrow(0, -3, m)",
        "SymTensor.empty(n - 3, m - 7)",
        "SymTensor.empty_strided((n - 3,), (m - 7,))",
        "SymTensor.cat([x[None], SymTensor.empty(1, 8, 7)])",
        "x.addmm(x, SymTensor.empty(6, 5))",
        "x.__setitem__(5, x)",
        "x.repeat(n - 3, 'twice')",
        "SymTensor.narrow.redispatch('ADInplaceOrView', x, 0, -3, m)",
    ],
)
def test_no_guard_stays(env, x, line):
    n, m = x.sizes
    with pytest.raises((SymshapeError, TypeError)):
        eval(line, {"SymTensor": SymTensor, "x": x, "n": n, "m": m})
    assert not env.guards and env.prove(m >= 1).verdict == "sometimes"
    assert not definitely_true(n >= 3)


def test_nothing_that_was_worked_out_under_its_guards_stays(env, x):
    padded = SymTensor.empty_strided(x.sizes, (6, 1))

    def rule(input):
        assert input.size(1) == 6 and definitely_true(input.is_contiguous())
        raise RuntimeError

    with SymTensor.relu.overriding("CPU", rule), pytest.raises(RuntimeError):
        padded.relu()
    assert env.prove(padded.is_contiguous()).verdict == "sometimes" and not env.guards


def test_a_failure_that_a_rule_catches_drops_only_its_own_guards(env, x):
    def rule(input):
        row = input[2]
        with pytest.raises(IndexError):
            input[5, 9]
        return row

    with SymTensor.relu.overriding("CPU", rule):
        x.relu()
    assert [guard.condition for guard in env.guards] == ["n >= 3"]


@pytest.mark.parametrize("fails", [True, False])
def test_another_thread_does_not_rely_on_a_call_that_may_fail(env, x, fails):
    n, m = x.sizes

    def rule(input):
        assert n > 5 and m > 5
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(bool, n > 2).result()
        assert definitely_true(n > 5)
        return input[9] if fails else input

    with SymTensor.relu.overriding("CPU", rule), suppress(IndexError):
        x.relu()
    expected = ["n >= 3"] if fails else ["n >= 3", "n >= 6", "m >= 6"]
    assert [guard.condition for guard in env.guards] == expected
    assert definitely_true(m > 5) != fails
