import copy
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from hypothesis import given

from symshape import (
    InvalidError,
    LimitError,
    ShapeEnv,
    SymbolicShapeMeta,
    channels_last_strides,
    check_disjoint,
    check_non_overlapping,
    contiguous_strides,
    definitely_false,
    definitely_true,
)
from symshape.layout import predicates
from tests import oracles
from tests.strategies import seeded

PROPERTIES = tuple(oracles.layout([], []))


def a_layout(rng):
    sizes = [
        rng.choice((0, 1, 1, 2, 2, 2, 3, 3)) for _ in range(rng.choice((0, 1, 2, 3, 4, 4, 5, 5)))
    ]
    order = rng.sample(range(len(sizes)), len(sizes))
    if len(sizes) > 3 and rng.random() < 0.6:
        order = [1, *reversed(range(2, len(sizes))), 0]
    strides, stride = [0] * len(sizes), 1
    for dim in order:
        strides[dim] = stride if rng.random() < 0.85 else rng.randint(0, 2 * stride + 1)
        stride = max(stride, strides[dim]) * sizes[dim]
    return sizes, strides


def free_meta(rank):
    """Every size and stride is a symbol of its own, with no hint."""
    env = ShapeEnv()
    sizes = [env.size(f"n{dim}") for dim in range(rank)]
    return SymbolicShapeMeta(sizes, [env.size(f"s{dim}", min=None) for dim in range(rank)])


FREE = [free_meta(rank) for rank in range(6)]


def properties_at(sizes, strides):
    point = {f"{k}{dim}": x for k, xs in (("n", sizes), ("s", strides)) for dim, x in enumerate(xs)}
    return {name: getattr(FREE[len(sizes)], name).evaluate(point) for name in PROPERTIES}


@given(seeded(a_layout), seeded(lambda rng: rng))
def test_properties_are_exact_for_free_sizes_and_strides(layout, rng):
    sizes, strides = layout
    strides = [-stride if rng.random() < 0.1 else stride for stride in strides]
    concrete = SymbolicShapeMeta(sizes, strides)
    assert properties_at(sizes, strides) == oracles.layout(sizes, strides)
    assert {n: bool(getattr(concrete, n)) for n in PROPERTIES} == oracles.layout(sizes, strides)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed (the `torch` extra)")


@given(seeded(lambda rng: [a_layout(rng) for _ in range(10)]))
def test_against_torch(torch, layouts):
    for sizes, strides in layouts:
        tensor, aten = torch.empty_strided(sizes, strides, device="meta"), torch.ops.aten
        real = (
            tensor.is_contiguous(),
            tensor.is_contiguous(memory_format=torch.channels_last),
            tensor.is_contiguous(memory_format=torch.channels_last_3d),
            aten.is_strides_like_format(tensor, torch.channels_last),
            aten.is_strides_like_format(tensor, torch.channels_last_3d),
            aten.is_non_overlapping_and_dense(tensor),
        )
        assert properties_at(sizes, strides) == dict(zip(PROPERTIES, real, strict=True))
        assert tuple(oracles.layout(sizes, strides).values()) == real


@given(seeded(a_layout))
def test_stride_builders_against_torch(torch, layout):
    sizes = layout[0]
    assert contiguous_strides(sizes) == torch.empty(sizes).stride()
    if memory_format := {4: torch.channels_last, 5: torch.channels_last_3d}.get(len(sizes)):
        expected = torch.empty(sizes, memory_format=memory_format).stride()
        assert channels_last_strides(sizes) == expected


@pytest.fixture
def env():
    return ShapeEnv()


def test_built_strides_have_their_format_at_every_size(env):
    sizes = [env.size(name) for name in "ncdhw"]
    assert definitely_true(SymbolicShapeMeta(sizes, contiguous_strides(sizes)).is_contiguous)
    nchw, ncl = sizes[:4], sizes[:3]
    meta = SymbolicShapeMeta(nchw, channels_last_strides(nchw))
    assert definitely_true(meta.is_channels_last_contiguous)
    meta = SymbolicShapeMeta(sizes, channels_last_strides(sizes))
    assert definitely_true(meta.is_channels_last_3d_contiguous)
    assert list(map(str, channels_last_strides(ncl))) == ["c*d", "1", "c"]
    with pytest.raises(InvalidError):
        channels_last_strides(sizes[:2])


def test_density_is_decided_where_the_order_of_the_strides_is_symbolic(env):
    p, q = env.size("p", min=2), env.size("q", min=2)
    r, s = env.size("r"), env.size("s")
    dense = SymbolicShapeMeta([p, q], [r, s]).is_non_overlapping_and_dense
    assert env.prove(dense).verdict == "sometimes"
    env.assume(((r == 1) & (s == p)) | ((s == 1) & (r == q)))
    assert definitely_true(dense)


def test_asking_records_no_guard(env):
    n, k = env.size("n", hint=3), env.size("k", hint=1)
    meta = SymbolicShapeMeta([n, k, 2, n], [1, n, n * k, 7])
    assert [getattr(meta, name).hint for name in PROPERTIES] == [False] * 6
    assert (meta.numel.hint, len(env.guards)) == (18, 0)


def test_nothing_is_cached_from_a_scope(env):
    n = env.size("n")
    meta = SymbolicShapeMeta([2, n], [8, 1])
    with env.assuming(n == 8):
        assert definitely_true(meta.is_contiguous)
        strides = contiguous_strides([2, n])
    assert env.prove(meta.is_contiguous).verdict == "sometimes"
    assert strides[0].evaluate({"n": 0}) == 1


@pytest.fixture
def computed(monkeypatch):
    """The names of the predicates that have been computed."""
    calls = []

    def spy(name):
        real = getattr(predicates, name)
        monkeypatch.setattr(predicates, name, lambda *args: calls.append(name) or real(*args))

    for name in ("contiguous", "channels_last_contiguous", "strides_like_channels_last", "dense"):
        spy(name)
    return calls


@pytest.mark.parametrize(
    ("rank", "strides", "expected"),
    [
        *((rank, contiguous_strides, ["contiguous"]) for rank in (3, 4, 5)),
        (4, channels_last_strides, ["contiguous", "channels_last_contiguous"]),
        (5, channels_last_strides, ["contiguous", *["channels_last_contiguous"] * 2]),
        (3, channels_last_strides, ["contiguous", "dense"]),
    ],
)
def test_a_settled_property_spares_the_later_ones(env, computed, rank, strides, expected):
    sizes = [env.size(f"n{dim}") for dim in range(rank)]
    meta = SymbolicShapeMeta(sizes, strides(sizes))
    assert computed == []
    assert definitely_true(meta.is_non_overlapping_and_dense)
    assert computed == expected


def test_channels_last_3d_contiguous_spares_the_2d_strides_test(env, computed):
    sizes = [env.size(f"n{dim}") for dim in range(5)]
    assert definitely_false(SymbolicShapeMeta(sizes, channels_last_strides(sizes)).is_channels_last)
    assert "strides_like_channels_last" not in computed


def test_a_property_is_computed_once_between_threads_and_copies(env, computed):
    n = env.size("n")
    meta, together = SymbolicShapeMeta([n, 4], [1, n]), Barrier(8)

    def ask(_):
        together.wait()
        return meta.is_contiguous

    with ThreadPoolExecutor(8) as pool:
        assert len(set(map(id, pool.map(ask, range(8))))) == 1
    for twin in (copy.copy(meta), copy.deepcopy(meta)):
        assert twin.is_contiguous is meta.is_contiguous
    assert computed == ["contiguous"]


def test_a_product_of_sizes_may_be_wider_than_a_constant():
    meta = SymbolicShapeMeta([2**600] * 3, [2**601, 2**600, 1])
    assert not meta.is_contiguous
    assert not meta.is_non_overlapping_and_dense
    assert check_non_overlapping(meta).verdict == "refuted"


def test_without_valid_strides_no_layout_holds(env):
    meta = SymbolicShapeMeta([env.size("n", hint=2), 1, 1, 3], strides_valid=False)
    assert all(definitely_false(getattr(meta, name)) for name in PROPERTIES)
    assert meta.numel.hint == 6
    with pytest.raises(InvalidError, match="without valid strides"):
        check_non_overlapping(meta)


@pytest.mark.parametrize(
    ("sizes", "strides", "error", "words"),
    [
        ([2, 3], [1], InvalidError, "2 sizes, 1 strides"),
        ([2, -3], [3, 1], InvalidError, r"sizes\[1\] is negative"),
        ([1] * 65, [1] * 65, LimitError, "rank is 65"),
        ([2.0], [1], TypeError, "float"),
    ],
)
def test_a_bad_view_is_refused(sizes, strides, error, words):
    with pytest.raises(error, match=words):
        SymbolicShapeMeta(sizes, strides)


def test_overlap_through_the_library(env):
    n, d, ld = (env.size(name, min=1) for name in ("n", "d", "ld"))
    left, right = (SymbolicShapeMeta([n, d], [ld, 1], offset) for offset in (0, d))
    check = check_disjoint(left, right)
    assert str(check) == "refuted: at n=2 d=1 ld=1, [1, 0] and [0, 0] share an address"
    with env.assuming(ld >= 2 * d):
        assert (
            check_disjoint(left, right).verdict == check_non_overlapping(left).verdict == "proved"
        )
    mirrored = SymbolicShapeMeta([n], [-1], n - 1)
    assert check_disjoint(mirrored, SymbolicShapeMeta([d], [1], n)).verdict == "proved"
    assert check_non_overlapping(SymbolicShapeMeta([2, 2], [1, -1])).verdict == "refuted"
    assert len(env.guards) == 0


def test_a_simplified_property_is_still_judged_only_at_valid_sizes():
    env = ShapeEnv()
    claim = SymbolicShapeMeta([env.size("a", min=None), 2], [3, 1]).is_contiguous
    result = env.prove(env.simplify(claim))
    assert (result.false_at, result.given) == ({"a": 2}, ("a >= 0",))
