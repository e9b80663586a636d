"""Programs: their operators, their inputs, and what `run` takes."""

import operator
from itertools import product

import numpy as np
import pytest

from symshape import InvalidError, ShapeEnv, SymTensor
from symshape.schedule import Fusion, IterType, where

X = np.arange(1, 7, dtype="float32").reshape(2, 3) / 8


def result(fusion, tensor, **arguments):
    fusion.output("y", tensor.copy())
    kernel = fusion.lower()
    assert kernel.verify().ok
    return kernel.run(arguments)["y"]


@pytest.mark.parametrize(
    "ours, numpys",
    [
        (lambda t: 2 / t - t**2 % 0.25, None),
        (lambda t: np.float32(2) * t // 0.5, None),
        (lambda t: ~(t > 0.25) | (t >= 0.75) ^ (t <= 0.5), None),
        (lambda t: (t > 0.25) + (t < 0.5), None),
        (lambda t: t.prod(0), None),
        (lambda t: t.sum(), None),
        (lambda t: (t > 0.25).sum(-1), None),
        (lambda t: (t > 0.25).min(1), None),
        (lambda t: t.transpose(), None),
        (lambda t: t.sum(1) / t.shape[1], None),
        (lambda t: t.max((0, 1), keepdim=True), lambda a: a.max(keepdims=True)),
        (lambda t: t.eq(0.25) | t.ne(t), lambda a: a == 0.25),
        (lambda t: t.exp().log1p().sqrt(), lambda a: np.sqrt(np.log1p(np.exp(a)))),
        (lambda t: t.atan2(2).minimum(0.2), lambda a: np.minimum(np.arctan2(a, 2), 0.2)),
        (lambda t: (t * 5).cast("int8").floor(), lambda a: (a * 5).astype("int8")),
        (lambda t: t.broadcast(0, -1), lambda a: a[None, ..., None]),
        (lambda t: t.broadcast([False, True, False]), lambda a: a[:, None]),
        (lambda t: t.broadcast(0).permute(2, 0, 1), lambda a: a[None].transpose(2, 0, 1)),
        (lambda t: where(t > 0.3, -t, 1), lambda a: np.where(a > 0.3, -a, 1)),
    ],
)
def test_operators_equal_numpys(fusion, x, ours, numpys):
    expected = np.asarray((numpys or ours)(X))
    np.testing.assert_allclose(result(fusion, ours(x), x=X), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("op", [operator.add, operator.mul, operator.truediv, operator.lt])
def test_dtypes_are_pytorchs(fusion, op):
    torch = pytest.importorskip("torch")
    names = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64"]
    pairs = [(fusion.input(d, [1], d), torch.ones(1, dtype=getattr(torch, d))) for d in names]
    for (a, p), (b, q) in product(pairs, [*pairs, (True, True), (2, 2), (2.5, 2.5)]):
        assert f"torch.{op(a, b).dtype}" == str(op(p, q).dtype)


@pytest.mark.parametrize("op", [operator.floordiv, operator.mod])
def test_an_integer_divided_by_zero_is_zero(fusion, n, op):
    a, b = np.array([[7, -7, 7, 0], [2, 2, 0, 0]], "int32")
    quotient = op(fusion.input("a", [n], "int32"), fusion.input("b", [n], np.int32))
    with np.errstate(divide="ignore"):
        np.testing.assert_array_equal(result(fusion, quotient, a=a, b=b), op(a, b), strict=True)


@pytest.mark.parametrize(
    "function, expected",
    [(lambda t: t < 300, True), (lambda t: t > -1, True), (lambda t: t / -1, -200)],
)
def test_a_number_does_not_wrap_to_a_narrow_tensors_dtype(fusion, function, expected):
    assert result(fusion, function(fusion.input("x", [], "uint8")), x=200) == expected


def test_a_scalar_is_computed_once_and_only_if_needed(fusion, x):
    scale = fusion.scalar("scale")
    scale.exp()
    for _ in range(60):  # as one expression, this would have 2**60 leaves
        scale = (scale + scale) / 2
    np.testing.assert_array_equal(result(fusion, x * scale, x=X, scale=3), X * 3)
    assert "exp" not in str(fusion.lower())


def test_a_number_beside_a_scalar_keeps_its_precision(fusion, x):
    chosen = where(x > 0.3, fusion.scalar("a", "float64"), 0.1)
    assert result(fusion, chosen, x=X, a=1)[0].tolist() == [0.1, 0.1, 1]


def test_domains(x):
    total = x.broadcast(0).sum(2)
    assert [axis.iter_type for axis in total.root_domain] == [
        IterType.BROADCAST,
        IterType.ITERATION,
        IterType.REDUCTION,
    ]
    assert (str(total.shape), str(x.dtype), x.memory) == ("(1, n)", "float32", "global")


def test_an_input_or_an_output_is_copied_to_be_an_output(fusion, x):
    fusion.output("b", fusion.output("a", x))
    assert {k: v.tolist() for k, v in fusion.lower().run(x=X).items()} == dict.fromkeys(
        "ab", X.tolist()
    )


def test_a_symtensor_brings_its_dtype_and_strides(fusion, n, m):
    x = fusion.input("x", SymTensor.empty([m, n], dtype="float64").transpose(0, 1))
    np.testing.assert_array_equal(result(fusion, x + 1, x=X), X.astype(float) + 1, strict=True)
    assert "x: 'float64[n, m](strides=[1, n])'" in str(fusion.lower())


def test_a_symbolic_stride_is_taken_from_the_array(env, fusion, n, m):
    x = fusion.input("x", [n, m], strides=[env.size("ld"), 1])
    np.testing.assert_array_equal(result(fusion, x, x=X[:, :2]), X[:, :2])


def test_values_at_one_address_must_agree(fusion, n, m):
    x = fusion.input("x", [n, m], strides=[0, 1])
    assert result(fusion, x.sum(0), x=[[1, 2], [1, 2]]).tolist() == [2, 4]
    with pytest.raises(InvalidError, match=r"strides \[0, 1\] put different values"):
        fusion.lower().run(x=X)


def test_symbols_are_solved_from_the_shapes(fusion, n):
    x = fusion.input("x", [2 * n + 1])
    assert result(fusion, x * n, x=np.ones(7)).tolist() == [3] * 7
    with pytest.raises(InvalidError, match=r"no admissible sizes give `x` of shape \(4,\)"):
        fusion.lower().run(x=np.ones(4))


def test_a_symbol_that_no_shape_settles_is_asked_for(env, fusion, x):
    fusion.output("y", x.copy().split(0, env.size("tile")))
    with pytest.raises(InvalidError, match="do not settle `tile`"):
        fusion.lower().run(x=X)
    np.testing.assert_array_equal(fusion.lower().run(x=X, tile=3)["y"], X)


def test_sizes_that_only_the_hints_make_equal_are_guarded():
    env = ShapeEnv()
    fusion = Fusion(env)
    a, b = (fusion.input(name, [env.size(f"{name}_size", hint=4)]) for name in "ab")
    fusion.output("y", a + b)
    kernel = fusion.lower()
    assert [guard.condition for guard in kernel.guards] == ["a_size == b_size"]
    assert kernel.verify().ok
    with pytest.raises(InvalidError, match="break `a_size == b_size"):
        kernel.run(a=[1], b=[1, 2])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "no value is given for the input `x`"),
        ({"x": X[0]}, r"`x` has sizes \[n, m\], not \[3\]"),
        ({"x": X[:0]}, "break `n >= 1`"),
        ({"x": X, "n": 3}, r"`x` has sizes \[n, m\], not \[2, 3\], since n is 3"),
        ({"x": X, "y": X}, "`y` is an output"),
        ({"x": X, "z": X}, "`z` is no parameter"),
        ({"x": [["a"]]}, "`x` holds float32"),
        ({"x": [[1, 2], [3]]}, "`x` is not an array"),
    ],
)
def test_bad_arguments(fusion, x, arguments, message):
    fusion.output("y", x)
    with pytest.raises(InvalidError, match=message):
        fusion.lower().run(arguments)


@pytest.mark.parametrize("dtype, value", [("uint8", 300), ("uint8", -1), ("bool", 2)])
def test_an_input_is_not_wrapped_into_its_dtype(fusion, n, dtype, value):
    fusion.output("y", fusion.input("x", [n], dtype))
    assert fusion.lower().run(x=[0, 1])["y"].tolist() == [0, 1]
    with pytest.raises(InvalidError, match=f"`x` holds {dtype}, so it cannot take {value}"):
        fusion.lower().run(x=[0, value])


def test_outputs_keep_their_names_when_their_tensors_are_renamed(fusion, x):
    for name in "yz":
        fusion.output(name, x + 1).name = "x"
    assert list(fusion.lower().run(x=X)) == ["y", "z"]


@pytest.mark.parametrize("name", "xys")
def test_a_later_symbol_may_not_take_a_parameters_name(env, fusion, x, name):
    fusion.output("y", x * fusion.scalar("s"))
    kernel = fusion.lower()
    env.size(name)
    assert kernel.run(x=X, s=2)["y"].tolist() == (X * 2).tolist()
    with pytest.raises(InvalidError, match=f"`{name}` is a parameter"):
        fusion.lower()


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda f, x: x + x.transpose(), r"size n and `transpose1` has size m.*env.assume\(n == m"),
        (lambda f, x: x & 1, r"and\(x, 1\): `&` takes integers"),
        (lambda f, x: x.cast("uint8") + 300, "does not fit in uint8"),
        (lambda f, x: x.sum(2), "dimension 2 is out of range for rank 2"),
        (lambda f, x: x.sum([0, -2]), "repeated"),
        (lambda f, x: x.permute(0), "list them all"),
        (lambda f, x: x.broadcast([True, False]), "needs 2 False"),
        (lambda f, x: x + Fusion().input("z", []), "another Fusion"),
        (lambda f, x: where(x, 1, 2), "bool tensor"),
        (lambda f, x: f.input("x", []), "already names"),
        (lambda f, x: f.scalar("n"), "already names"),
        (lambda f, x: f.input("a\nb", []), "printable"),
        (lambda f, x: f.input("z", [-1]), "negative size"),
        (lambda f, x: f.input("z", [2], strides=[1, 1]), "1 sizes, but 2 strides"),
        (lambda f, x: f.input("z", [2], "float32x4"), "bools, integers or floats"),
        (lambda f, x: f.input("z", [ShapeEnv().size("n")]), "another ShapeEnv"),
        (lambda f, x: f.output("y", x.copy().set_memory("shared")), "shared memory"),
        (lambda f, x: f.lower(), "no output"),
    ],
)
def test_bad_programs(fusion, x, build, message):
    with pytest.raises(InvalidError, match=message):
        build(fusion, x)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda f, x: x + "1", "not str"),
        (lambda f, x: x + X, "not ndarray"),
        (lambda f, x: x + np.dtype(int), "an operand is"),
        (lambda f, x: bool(x > 0), "no truth value"),
        (lambda f, x: x.sum(1.0), "a dimension is an int"),
        (lambda f, x: f.input("z", 3), "sizes are a list"),
        (lambda f, x: f.output("y", 3), "not int"),
    ],
)
def test_wrong_types(fusion, x, build, message):
    with pytest.raises(TypeError, match=message):
        build(fusion, x)


def test_a_scoped_assumption_never_reaches_a_kernel(env, fusion, x, n):
    y = fusion.output("y", x.copy().split(0, 4))
    with env.assuming(n % 4 == 0):
        kernel = fusion.lower()
        assert not kernel.without(*kernel.predicates).verify().ok
        with pytest.raises(InvalidError, match="outlives"):
            y.split(0, 2)
