"""Random arithmetic and random modules, against plain integers and eager mode."""

import math
import operator
from itertools import product

import torch
import torch.nn.functional as F
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import ShapeEnv, statically_known_true

from symshape.syntax import normalise
from symshape.syntax.tree import name
from symshape.torch import ExportError, export, prover
from symshape.torch.exporting.arithmetic import FastOperators
from symshape.torch.expressions import Translator
from symshape_solver import Point

from .checking import Function, assert_agrees, matrices, size_in

FEW = max(1, settings.default.max_examples // 6)
BINARY = [operator.add, operator.sub, operator.mul, torch.sym_min, torch.sym_max]
BY_CONSTANT = [
    operator.floordiv,
    operator.mod,
    operator.and_,
    lambda a, k: math.ceil(a / k),
    lambda a, k: math.floor(a / k),
    lambda a, k: math.trunc(a / k),
]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.ge]

# A term is a function of the two sizes, whether they are integers or symbols.
terms = st.recursive(
    st.sampled_from([lambda a, b: a, lambda a, b: b])
    | st.integers(-3, 9).map(lambda k: lambda a, b: k),
    lambda inner: (
        st.builds(lambda f, x, y: lambda *s: f(x(*s), y(*s)), st.sampled_from(BINARY), inner, inner)
        | st.builds(
            lambda f, x, k: lambda *s: f(x(*s), k),
            st.sampled_from(BY_CONSTANT),
            inner,
            st.integers(1, 8),
        )
    ),
    max_leaves=5,
)
conditions = st.builds(
    lambda f, x, y: lambda *s: f(x(*s), y(*s)), st.sampled_from(COMPARISONS), terms, terms
)


def two_sizes():
    env = ShapeEnv()
    return size_in(env, 7, "a"), size_in(env, 4, "b")


@given(terms)
def test_a_translation_keeps_the_value(term):
    sizes = two_sizes()
    assume(isinstance(value := term(*sizes), torch.SymInt))
    translator = Translator(lambda symbol: name(symbol.name))
    poly = normalise.integer(translator.tree(value.node.expr))[0]
    assume(not translator.opaque)
    for point in product((2, 3, 8, 13), repeat=2):
        assert poly.evaluate(Point(zip(map(str, sizes), point, strict=True))) == term(*point)


@given(conditions)
def test_what_is_lent_as_proved_is_true(condition):
    with prover():
        claim = condition(*two_sizes())
        values = {condition(*point) for point in product(range(2, 14), repeat=2)}
        assert False not in values or not statically_known_true(claim)
        assert True not in values or not statically_known_true(torch.sym_not(claim))


@given(st.integers(-70, 70), st.sampled_from(["bitwise_and", "bitwise_or"]))
def test_a_bit_mask_as_remainders(mask, method):
    size = two_sizes()[0].node
    shifted = size.sub(size.wrap_int(40))
    expr = FastOperators(lambda _: None).operate(method, shifted, size.wrap_int(mask), None).expr
    plain = operator.and_ if method == "bitwise_and" else operator.or_
    assert all(expr.subs(size.expr, n) == plain(n - 40, mask) for n in range(2, 200, 23))


STEPS = [
    lambda x: x.t(),
    lambda x: x.contiguous(),
    lambda x: x[1:],
    lambda x: x[:3],
    lambda x: x[:, ::2],
    lambda x: x.reshape(1, -1),
    lambda x: x.contiguous().view(-1, 1),
    lambda x: torch.cat([x, x[-2:] + 1]),
    lambda x: F.pad(x, (0, -x.shape[1] % 3)),
    lambda x: x.sum(0, keepdim=True) + x,
    lambda x: x[None].expand(2, -1, -1).flatten(0, 1),
    lambda x: x @ x.t(),
    lambda x: x * x.shape[0],
]
branches = conditions.map(lambda holds: lambda x: x + 1 if holds(*x.shape) else x * 2)


@settings(max_examples=FEW)
@given(
    st.lists(st.sampled_from(STEPS), min_size=1, max_size=4),
    st.none() | branches,
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
)
def test_an_export_or_its_fix_is_right_at_every_size(steps, branch, lows):
    def function(x):
        for step in [*steps[:1], *filter(None, [branch]), *steps[1:]]:
            x = step(x)
        return x

    def exported(dims):
        return export(Function(function), (torch.randn(6, 5),), dynamic_shapes=(dims,))

    dims = [Dim(label, min=low, max=8) for label, low in zip("hw", lows, strict=True)]
    try:
        program = exported(dims)
    except ExportError as error:
        assert error.failing_at and error.fix
        assume(error.dims)
        dims = [error.dims.get(label, dim) for label, dim in zip("hw", dims, strict=True)]
        program = exported(dims)
    assert_agrees(program, function, matrices(*map(values_of, dims, (6, 5))))


def values_of(dim, example):
    if dim is Dim.STATIC:
        return [example]
    root = getattr(dim, "root", dim)
    return [dim.fn(k) if root is not dim else k for k in range(root.min, root.max + 1)]
