"""`convert`."""

from types import SimpleNamespace

import pytest
import sympy
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.value_ranges import ValueRanges

from symshape import InvalidError, UnsupportedError
from symshape.syntax import normalise
from symshape.syntax.checks import as_checks
from symshape.syntax.parser import parse
from symshape.torch import convert, prover
from symshape_solver import COMPOUND, INTERNAL

from .checking import size_in


def verdict(env, claim):
    return convert(env).prove(convert(claim)).verdict


def test_values_share_an_environment_that_follows_pytorchs():
    env = ShapeEnv()
    n, m = size_in(env, 24), size_in(env, 5, "m")
    assert convert(env).prove(convert(n + -n % 8) >= convert(n)).verdict == "always"
    assert verdict(env, n % 4 == 0) == "sometimes" and not env.guards
    assert n % 12 == 0 and m < n
    assert verdict(env, n % 4 == 0) == "always"
    assert verdict(env, m * 2 > n * 2) == "never"


def test_checks_on_data_are_facts():
    env = ShapeEnv()
    count = env.create_unbacked_symint()
    torch._check(count % 6 == 0)
    torch._check(count > 0)
    assert verdict(env, count >= 6) == "always"
    assert verdict(env, count >= 7) == "sometimes"


def test_a_function_that_is_not_modelled_is_opaque():
    env = ShapeEnv()
    n = size_in(env, 24)
    assert verdict(env, 3**n % 5 != 0) != "always"
    assert verdict(env, 3**n + n > 3**n) == "always"


@pytest.mark.parametrize(
    "text", ["(a ^ b) >> b < 2**a or a | b > 30", "a & b < next_power_of_2(a)"]
)
def test_a_condition_on_bits_runs_as_a_check(text):
    triton = pytest.importorskip("triton", reason="Triton is not installed")
    env = ShapeEnv()
    sizes = {"a": size_in(env, 24), "b": size_in(env, 5, "b")}
    checked = []
    calls = SimpleNamespace(_check=checked.append)
    for line in as_checks(normalise.claim(parse(text, "ab"))[0], {}):
        eval(line, {"torch": calls, "triton": triton, **sizes})
    assert not env.guards
    assert checked and all(condition.node.hint for condition in checked)


def test_shifts_powers_of_two_and_bits_are_modelled():
    env = ShapeEnv()
    n, k = size_in(env, 24), size_in(env, 5, "k")
    claims = (n & 5) <= 5, (n ^ k) ^ k == n, (n | k) >= n, n >> k << k <= n, 2**k % 4 == 0
    assert [verdict(env, claim) for claim in claims] == ["always"] * len(claims)
    assert verdict(env, (n & k) == 0) == "sometimes"


@pytest.mark.parametrize(
    "tensor",
    [
        torch.empty(()),
        torch.empty(2, 0, 3),
        torch.empty(4, 6)[1:, ::2].t(),
        torch.empty(2, 3, 4, 5).to(memory_format=torch.channels_last),
    ],
)
def test_a_real_tensor(tensor):
    meta = convert(tensor)
    assert (tuple(meta.sizes), tuple(meta.strides)) == (tensor.shape, tensor.stride())
    assert meta.storage_offset == tensor.storage_offset()
    assert bool(meta.is_contiguous) == tensor.is_contiguous()


def test_a_fake_tensor():
    env = ShapeEnv()
    fake = FakeTensorMode(shape_env=env).from_tensor(torch.empty(5, 7), static_shapes=False)
    assert convert(env).prove(convert(fake).is_contiguous).verdict == "always"
    assert convert(env).prove(convert(fake.t()).is_contiguous).verdict == "never"


def test_what_cannot_be_converted():
    with pytest.raises(TypeError, match="a float is no SymInt"):
        convert(1.5)
    with pytest.raises(UnsupportedError, match="nested"):
        convert(torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged))


@pytest.mark.parametrize("claim", ["3**n % 5 != 0", "3**n != n", "3**n > 20", "3**n % 7 == 1"])
def test_a_witness_is_real_even_where_a_function_is_not_modelled(claim):
    env = ShapeEnv()
    n = size_in(env, 24)
    result = convert(env).prove(convert(eval(claim, {"n": n})))
    for point, truth in ((result.true_at, True), (result.false_at, False)):
        assert point is None or eval(claim, {"n": point[str(n)]}) == truth
    assert result.true_at or result.false_at


@pytest.mark.parametrize("prefix", [INTERNAL, COMPOUND])
def test_a_reserved_name_never_reaches_the_prover(prefix):
    env = ShapeEnv()
    symbol = sympy.Symbol(f"{prefix}n", integer=True)
    env.var_to_range[symbol] = ValueRanges(0, 9)
    with pytest.raises(InvalidError, match="reserved"):
        convert(env.create_symintnode(symbol, hint=3))
    with prover() as report:
        env._maybe_evaluate_static(symbol**2 >= symbol)
    assert report.asked and not report.proved
