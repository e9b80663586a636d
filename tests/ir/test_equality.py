"""`==` builds a comparison, and containers still tell nodes apart by identity."""

import numpy as np
import pytest

from symshape import InvalidError, ShapeEnv, check_kernel
from symshape.ir import Buf, For, If, Kernel, Store, Var, clone


def test_equality_builds_a_comparison():
    i, j, n = Var("i"), Var("j"), ShapeEnv().size("n")
    built = [i == j, i != j, i % 2 == 0, 0 != i, i == n, n == i, i == np.int64(3), i == 0.5]  # noqa: SIM300
    texts = ["i == j", "i != j", "i % 2 == 0", "i != 0", "i == n", "i == n", "i == 3", "i == 0.5"]
    assert list(map(str, built)) == texts


@pytest.mark.parametrize(("rest", "verdict"), [(0, "refuted"), (2, "proved")])
def test_a_branch_on_an_equality_is_checked(rest, verdict):
    i, n = Var("i"), ShapeEnv().size("n", min=1)
    kernel = Kernel(For(i, 0, n, If(i % 2 == rest, Store(Buf("A", [n]), n + 5, 1.0))))
    assert check_kernel(kernel).verdict == verdict


def test_containers_go_by_identity():
    i, twin, wide, stored = Var("i"), Var("i"), Var("w", "float32x4"), Var("q", "qint8")
    nodes = [None, "i", wide, stored, twin, i]
    assert i in nodes and nodes.index(i) == 5 and Var("i") not in nodes
    assert len({i, twin, i}) == 2 and {i: 1, twin: 2}[twin] == 2
    assert (i, twin) == (i, twin) and (i, twin) != (twin, i)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda i: i == 0 or i == 1,
        lambda i: i != 0 and i != 1,
        lambda i: i in (0, 1),
        lambda i: bool(clone(i == i)),
        lambda i: i == np.arange(2),
    ],
)
def test_a_comparison_with_a_number_has_no_truth_value(misuse):
    with pytest.raises(TypeError):
        misuse(Var("i"))


def test_dtypes_that_do_not_compare_make_no_condition():
    with pytest.raises(InvalidError, match="differ in lanes"):
        If(Var("i") == Var("w", "int64x4"), [])
