"""Exact expressions, guards and errors. None of this needs PyTorch."""

import copy
import math

import pytest

from symshape import (
    InvalidError,
    LimitError,
    ShapeEnv,
    SymbolicShapeMeta,
    SymTensor,
    UndecidedError,
    UnsupportedError,
    definitely_false,
    definitely_true,
    sym_max,
    sym_min,
)
from symshape.tensor import ShapeError


def names(low=0, *, hinted=True):
    env = ShapeEnv()
    hints = {"n": 4, "m": 6, "k": 8}
    sizes = {s: env.size(s, min=low, hint=hint if hinted else None) for s, hint in hints.items()}
    x = SymTensor.empty(list(sizes.values()))
    return env, {**sizes, "x": x, "SymTensor": SymTensor, "empty": SymTensor.empty}


def test_what_a_tensor_is_made_of():
    env = ShapeEnv()
    n = env.size("n", min=2)
    x = SymTensor.empty([n, 3, 4, 5], memory_format="channels_last", dtype="half", device="cuda:1")
    assert (x.sizes, x.strides, x.storage_offset) == ((n, 3, 4, 5), (60, 1, 15, 3), 0)
    assert (x.size(-1), x.stride(1), x.storage_offset(), x.numel(), x.dim()) == (5, 1, 0, 60 * n, 4)
    assert (x.dtype, x.device, x.element_size()) == ("float16", "cuda", 2)
    assert isinstance(x.meta, SymbolicShapeMeta) and "CUDA" in x.key_set
    assert x[1:].storage is x.storage is not x.clone().storage
    assert definitely_true(x.is_channels_last_contiguous & x.is_channels_last)
    assert definitely_true(x.is_contiguous(memory_format="channels_last"))
    assert definitely_false(x.is_contiguous) and not env.guards


def test_an_empty_tensor_has_the_format_that_it_was_made_with():
    assert SymTensor.empty(2, 0, 3, 3, memory_format="channels_last").is_channels_last_contiguous


@pytest.mark.parametrize(
    "line",
    [
        "x[2:7, -3:, ::2]",
        "x[m - k : n - 5 : k + 1]",
        "x.transpose(0, 1).reshape(n * m, k)",
        "x.transpose(0, 2).contiguous().flatten(1)",
        "x.diagonal(k - m)",
        "x.view(-1)",
        "x.permute(2, 0, 1) + empty(m)",
        "x[:, :1].expand(2, -1, -1, -1).sum(1)",
        "SymTensor.cat([x, x[1:]]).pad((1, n))",
        "SymTensor.stack([x, x], 1) @ empty(k, 2)",
        "empty(3 * n).split([n, n, n])",
        "empty(2 * n).chunk(2)",
        "x[:, :m // 2].copy_(x[:, m - m // 2 :])",
    ],
)
@pytest.mark.parametrize("hinted", [True, False])
def test_no_guard_where_an_expression_or_a_proof_will_do(line, hinted):
    env, scope = names(hinted=hinted)
    eval(line, scope)
    assert not env.guards


def test_a_clamped_slice_is_min_and_max():
    _, scope = names()
    assert definitely_true(scope["x"][2:7].size(0) == sym_max(sym_min(scope["n"], 7) - 2, 0))


@pytest.mark.parametrize(
    ("line", "guards"),
    [
        ("x[2]", ["n >= 3"]),
        ("x.unflatten(2, (4, -1))", ["k % 4 == 0"]),
        ("x.squeeze(0)", ["n != 1"]),
        ("x @ empty(8, 2)", ["k == 8"]),
        ("x[:3] + empty(3, 1, 1)", ["n >= 3"]),
        ("x.chunk(2)", ["n >= 2"]),
        ("x.reshape(n, -1, 2)", ["(k*m) % 2 == 0"]),
        ("(x[2], x[1], x[-3])", ["n >= 3"]),
    ],
)
def test_guards_are_pytorchs_own_conditions(line, guards):
    env, scope = names(1)
    eval(line, scope)
    assert [guard.condition for guard in env.guards] == guards


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("x[2:7].size(0)", "min(5, max(0, n - 2))"),
        ("x[-3:].size(0)", "min(3, n)"),
        ("x.transpose(0, 1)[1:].is_contiguous()", "m == 1 or n == 1"),
        ("x[:, : m // 2].is_contiguous()", "m == 1 or n == 1"),
        ("x[0, 0, ::4].contiguous().is_alias_of(x)", "k <= 4"),
    ],
)
def test_answers_are_short(line, text):
    assert str(eval(line, names(1)[1])) == text


def test_a_constant_size_mixes_with_floats():
    x = SymTensor.empty(ShapeEnv().size("n"), 128)
    head = x.size(-1) // 2
    assert (head**-0.5, 1 / math.sqrt(head), head / 512, 8 / head, 2**-9 * head) == (0.125,) * 5
    for scale in (math.sqrt, lambda n: n**0.5, lambda n: n * 0.5, lambda n: head / n):
        with pytest.raises(TypeError):
            scale(x.size(0))


def test_a_rank_needs_a_hint():
    _, scope = names(hinted=False)
    with pytest.raises(UndecidedError, match=r"(?s)n has no hint.*squeeze\(\[n, m, k\]\)"):
        scope["x"].squeeze(0)


def test_the_size_of_nonzero_has_a_range_and_no_hint():
    env, scope = names(1)
    found, rank = scope["x"].nonzero().sizes
    assert found.hint is None and rank == 3
    assert definitely_true((found >= 0) & (found <= scope["x"].numel()))
    assert env.prove(found == 0).verdict == "sometimes" and not env.guards
    with pytest.raises(UndecidedError):
        bool(found > 2)
    small = SymTensor.empty(2, 5, env=env).nonzero(as_tuple=True)
    assert len(small) == 2 and env.bounds(small[0].size(0)) == (0, 10)


def test_a_result_outlives_the_scope_that_it_was_made_in():
    env, scope = names()
    with env.assuming(scope["n"] >= 5):
        head = scope["x"][:5]
    assert head.size(0).evaluate({"n": 2}) == 2


def test_a_deep_model_keeps_short_strides():
    env, scope = names(1)
    x, (n, m, _) = SymTensor.empty(scope["m"], scope["n"], 64).transpose(0, 1), scope["x"].sizes
    for _ in range(400):
        x = x + (x.view(n, m, 4, 16).transpose(1, 2) * 2).transpose(1, 2).reshape(n, m, 64)
    assert x.strides == (64, 64 * n, 1) and not env.guards


def test_views_that_are_copied_together_share_new_storage():
    x = SymTensor.empty(4)
    whole, part = copy.deepcopy((x, x[1:]))
    assert whole.is_alias_of(part) and not whole.is_alias_of(x)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "x + empty(m, 7)",
            "add([n, m, k], [m, 7]): the sizes k and 7 of dimension 2 do not broadcast\n"
            "  It fails at k=8",
        ),
        (
            "x @ x",
            "matmul([n, m, k], [n, m, k]): the inner sizes k and m differ\n  It fails at m=6 k=8",
        ),
        (
            "x.view(7, -1)",
            "view([n, m, k], [7, -1]): k*m*n is not a multiple of 7\n"
            "  It fails at n=4 m=6 k=8, where k*m*n is 192",
        ),
        (
            "SymTensor.cat([x, x.mT])",
            "cat([n, m, k], [n, k, m]): the sizes m and k of dimension 1 differ\n"
            "  It fails at m=6 k=8",
        ),
    ],
)
def test_a_shape_error_gives_the_operator_both_shapes_and_a_failing_size(line, message):
    env, scope = names(1)
    with pytest.raises(ShapeError) as error:
        eval(line, scope)
    assert str(error.value) == f"<string>:1: {message}" and not env.guards


def test_without_hints_a_shape_error_finds_a_failing_size():
    _, scope = names(2, hinted=False)
    with pytest.raises(ShapeError, match=r"It fails at k=2, where k \+ 1 is 3"):
        scope["x"] + SymTensor.empty(scope["k"] + 1)


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("x.transpose(0, 1).view(-1)", RuntimeError, "use reshape"),
        ("x.view(-1, -1)", ShapeError, "only one size"),
        ("x.sum(3)", IndexError, r"dimension 3 is not in -3\.\.2"),
        ("x[4]", IndexError, "the index 4 is outside dimension 0"),
        ("x[0, 0, 0, 0]", IndexError, "too many"),
        ("x[::-1]", ShapeError, "the step is -1"),
        ("x[1.5]", TypeError, "not float"),
        ("x[x]", IndexError, "must be int32, int64 or a mask"),
        ("x.permute(0, 0, 1)", ShapeError, "repeated"),
        ("x.as_strided([n, m, k + 1], x.strides)", ShapeError, "in a storage of"),
        ("x.div(2, rounding_mode='up')", InvalidError, "not a rounding mode"),
        ("x.long().add_(0.5)", ShapeError, "does not fit in int64"),
        ("x + x.cuda()", ShapeError, "cpu and cuda"),
        ("x + empty(type(x.env)().size('k'))", InvalidError, "two ShapeEnvs"),
        ("SymTensor.stack([])", ShapeError, "at least one tensor"),
        ("empty(n - 5)", ShapeError, "negative"),
        ("empty([1] * 65)", LimitError, "the limit is 64"),
        ("empty(10**9).split(1)", LimitError, "the limit is 10,000"),
        ("empty(2, dtype='float8')", InvalidError, "not a dtype"),
        ("empty(2, memory_format='channels_last')", ShapeError, "needs rank 4"),
        ("SymTensor.empty_strided([2, 3], [1])", ShapeError, "2 sizes and 1 strides"),
        ("SymTensor([2])", TypeError, "SymTensor.empty"),
        ("empty(2, env=3)", TypeError, "must be a ShapeEnv"),
        ("x.add(x, out=x.new_empty(0))", UnsupportedError, "resizing"),
        ("-(x > 0)", ShapeError, "does not take bool"),
        ("x.relu(decimals=2)", TypeError, "decimals"),
        ("x.masked_fill(x > 0, x)", ShapeError, "rank 0"),
        ("x.interpolate(4, mode='bilinear')", ShapeError, "not a mode for rank 3"),
        ("x.dropout(3)", InvalidError, "between 0 and 1"),
        ("x.to_sparse().view(-1)", UnsupportedError, "rules for: ADInplaceOrView, Dense on every"),
        ("SymTensor.from_torch(x)", TypeError, "torch.Tensor"),
        ("bool(x)", UnsupportedError, "no data"),
    ],
)
def test_bad_input(line, error, message):
    with pytest.raises(error, match=message):
        eval(line, names(1)[1])


def test_an_out_that_pytorch_may_restride_is_refused():
    vector, matrix = SymTensor.empty(4), SymTensor.empty(4, 5)
    assert SymTensor.matmul(vector, matrix, out=SymTensor.empty(5)).stride() == (1,)
    with pytest.raises(UnsupportedError, match="must be contiguous"):
        SymTensor.matmul(vector, matrix, out=SymTensor.empty(10)[::2])
