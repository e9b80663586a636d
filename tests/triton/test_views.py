"""Membership of a strided view, against a list of its addresses."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from symshape import answer
from symshape.analysis.safety.views import is_outside

from .kernels import query

AXES = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), max_size=3)


def addresses(axes):
    return {sum(steps) for steps in product(*([i * s for i in range(n)] for n, s in axes))}


@given(AXES, st.integers(-2, 40))
def test_is_outside(axes, address):
    sizes, strides = ([axis[part] for axis in axes] for part in (0, 1))
    assert is_outside(address, sizes, strides) == (address not in addresses(axes))


@given(AXES, st.integers(0, 9), st.integers(0, 9))
def test_a_verdict_is_never_wrong(axes, start, step):
    sizes, strides = (str([axis[part] for axis in axes]) for part in (0, 1))
    view = f"tensor({sizes}, strides={strides})"
    finding = answer(query(f"tl.load(x + {start} + pid * {step})", "3", x=view))["in_bounds"]
    inside = {start + pid * step for pid in range(3)} <= addresses(axes)
    assert finding["verdict"] != ("refuted" if inside else "proved")
