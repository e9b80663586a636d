from dataclasses import replace

import pytest

from symshape import InvalidError, ShapeEnv, definitely_true
from symshape.ir import (
    BitCast,
    Block,
    Broadcast,
    Buf,
    Const,
    Dtype,
    For,
    Kernel,
    Load,
    Store,
    Var,
    clone,
    promote,
    rewrite,
    walk,
)

SCALARS = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()


def test_promotion_is_pytorchs():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    for a in SCALARS:
        for b in SCALARS:
            expected = torch.promote_types(getattr(torch, a), getattr(torch, b))
            assert f"torch.{promote(a, b)}" == str(expected)


def test_lanes():
    wide = Broadcast(Var("x", "int32"), 4)
    assert (wide + Broadcast(1.5, 4)).dtype == Dtype("float32", 4)
    assert (wide < wide).dtype == Dtype("bool", 4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Broadcast(1, 4) + 1, "differ in lanes"),
        (lambda: Const(1.5) << 1, "takes integers"),
        (lambda: Const(300, "int8"), "does not fit"),
        (lambda: BitCast(Const(1.0), "int64"), "cannot bit cast"),
        (lambda: Buf("A", [4])[0, 0], "has rank 1"),
        (lambda: Buf("A", [4])[0.5], "must be an integer"),
        (lambda: Buf("A", [4], qscale=0.5), "no scale"),
        (lambda: Var("x", "float99"), "not a dtype"),
        (lambda: Block([Store(Buf("A", [1]), 0, 1)] * 2), "only one place"),
    ],
)
def test_what_makes_no_sense_is_refused(build, message):
    with pytest.raises(InvalidError, match=message):
        build()


def test_variables_with_one_name_are_distinct():
    a, first, second = Buf("A", [3, 3]), Var("i"), Var("i")
    kernel = Kernel(For(first, 0, 3, For(second, 0, 3, Store(a, (first, second), first))))
    assert kernel.run()["A"].tolist() == [[0] * 3, [1] * 3, [2] * 3]
    assert "A[i, i_2] = i" in str(kernel)


def test_cloning_and_rewriting_leave_the_original():
    a, i = Buf("A", [4]), Var("i")
    loop = For(i, 0, 4, Store(a, i, a[i] + 1))
    assert set(walk(loop)) & set(walk(clone(loop))) == {i}
    mirrored = rewrite(loop, lambda n: replace(n, indices=3 - i) if isinstance(n, Load) else None)
    assert (str(loop.body), str(mirrored.body)) == ("A[i] = A[i] + 1", "A[i] = A[3 - i] + 1")
    assert mirrored.body.stmts[0].enclosing_loops == [mirrored]


def test_contiguity():
    env = ShapeEnv()
    n, c, w = (env.size(name, min=2) for name in "ncw")
    last = Buf("A", [n, c, w], strides=[c * w, 1, c])
    assert definitely_true(last.is_channels_last_1d_contiguous & ~last.is_contiguous)
    assert definitely_true(Buf("B", [n, c, w]).is_contiguous)
    wide = Buf("C", [n, c, w, 2], strides=[2 * c * w, 1, 2 * c, c])
    assert definitely_true(wide.is_channels_last_contiguous & ~wide.is_channels_last_3d_contiguous)
