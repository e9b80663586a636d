import pytest

from symshape import ShapeEnv, SymTensor, definitely_false, definitely_true
from symshape.tensor import OverlapError, ShapeError


@pytest.fixture
def env():
    return ShapeEnv()


@pytest.fixture
def x(env):
    return SymTensor.empty(env.size("n", hint=8, min=1), env.size("m", hint=6, min=1))


def test_whether_a_copy_is_made_depends_on_the_sizes(env, x):
    n, m = x.sizes
    for result in (x.t().reshape(-1), x.t().contiguous(), x.t().flatten()[None]):
        assert definitely_true(result.is_alias_of(x) == ((n == 1) | (m == 1)))
    assert definitely_true(x.reshape(-1).is_alias_of(x)) and x.contiguous() is x
    assert definitely_false(x.clone().is_alias_of(x)) and not env.guards


def test_a_possible_copy_collides_only_where_it_is_a_view(env, x):
    at = x.t().reshape(-1).is_disjoint_from(x).counterexample.at
    assert 1 in at.values()
    with env.assuming("n > 1 and m > 1"):
        assert x.t().reshape(-1).is_disjoint_from(x).verdict == "proved"


def test_disjointness(x):
    assert x[::2].is_disjoint_from(x[1::2]).verdict == "proved"
    assert x.is_disjoint_from(x.clone()).verdict == "proved"
    collision = x[:2, :2].is_disjoint_from(x[1:3, 1:3]).counterexample
    assert collision.indices == ((1, 1), (0, 0))


def test_internal_overlap(x):
    assert str(x.t()[::2].is_non_overlapping()) == "proved"
    assert x.expand(2, -1, -1).is_non_overlapping().verdict == "refuted"
    assert x.unfold(1, 3, 3).is_non_overlapping().verdict == "proved"
    assert x.unfold(1, 3, 2).is_non_overlapping().counterexample.at["m"] == 5


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("x.expand(2, -1, -1).add_(1)", "overlaps itself"),
        ("x.unfold(1, 3, 1).copy_(x[0, 0].clone())", "overlaps itself"),
        ("x[1:].copy_(x[:-1])", "partly overlaps a source"),
        ("x.mul_(x[0])", "partly overlaps a source"),
        ("x[:6] += x[:6].t()", "partly overlaps a source"),
        ("x[:, 1:] = x[:, :-1]", "partly overlaps a source"),
    ],
)
def test_an_unsafe_write_is_refused_with_two_indices(x, line, problem):
    with pytest.raises(OverlapError, match=f"{problem}: at .* share an address") as error:
        exec(line, {"x": x})
    assert len(error.value.counterexample.indices) == 2


@pytest.mark.parametrize(
    "line",
    ["x += x", "x[1:] *= 2", "x[1::2] = x[:-1:2]", "x[1:] = x[:-1].clone()", "x.t().relu_()"],
)
def test_a_safe_write_needs_no_guard(env, x, line):
    exec(line, {"x": x})
    assert not env.guards


def test_a_write_that_is_safe_at_the_hints_is_guarded(env):
    count, shift = env.size("count", hint=3, min=1), env.size("shift", hint=5, min=1)
    buffer = SymTensor.empty(count + shift)
    buffer[:count] = buffer[shift:]
    assert definitely_true(count <= shift) and len(env.guards) == 1


def test_a_refused_write_shows_two_different_indices(x):
    square = x[:6]
    with pytest.raises(OverlapError, match=r"\[0, 1\] and \[1, 0\] share an address"):
        square += square.t()


def test_a_refused_view_records_no_guard(env, x):
    with pytest.raises(ShapeError, match="allow no such view"):
        x.t().view(-1)
    assert not env.guards
