import math

import numpy as np
import pytest
from hypothesis import given

from symshape import InvalidError, parse_kernel
from symshape.ir import OutOfBoundsError, intrinsics
from tests.oracles import value
from tests.strategies import a_point, integers


def result(text, dtype="float64", **integers):
    parameters = "".join(f", {name}: int" for name in integers)
    kernel = parse_kernel(f'def kernel(R: "{dtype}[1]"{parameters}):\n  R[0] = {text}')
    return kernel.run(**integers)["R"][0]


@given(integers(2), a_point())
def test_integers_are_pythons(text, point):
    if (expected := value(text, point)) is None:
        with pytest.raises(ZeroDivisionError):
            result(text, "int64", **point)
    else:
        assert result(text, "int64", **point) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(6 & 3) + (6 | 3) + (6 ^ 3) + ~6 + (1 << 4) + (-9 >> 1)", 18),
        ("next_power_of_2(5) + next_power_of_2(uint8(200)) + next_power_of_2(-3)", 264),
        ("cast(300, int8)", 44),
        ("int(-2.7)", -2),
        ("bitcast(1.0, int32)", 0x3F800000),
        ("cast(1.001, bfloat16)", 1),
        ("select(1 < 2, 5, 6) + (7 if 0 else 8) + (0 or 3) + (not 2)", 16),
        ("7/2", 3.5),
    ],
)
def test_operators(text, expected):
    assert result(text) == expected


def test_lanes():
    assert result("broadcast(2, 4)*broadcast(1.5, 4)", "float32x4").tolist() == [3] * 4


@pytest.mark.parametrize("name", sorted({*dir(intrinsics)} - {"next_power_of_2"}))
def test_intrinsics(name):
    x, y = 0.75, 0.5
    known = {"sigmoid": 1 / (1 + math.exp(-x)), "rsqrt": x**-0.5, "remainder": x % y, "round": 1}
    known |= dict.fromkeys(("abs", "frac", "relu"), x)
    plain = name.removeprefix("fast_").removesuffix("_vml")
    arguments = (x, y)[: intrinsics.ARITY[name]]
    expected = known[plain] if plain in known else getattr(math, plain)(*arguments)
    call = f"{name}({', '.join(map(str, arguments))})"
    assert result(call) == pytest.approx(float(expected), 1e-6)


REVERSE = """
def reverse(A: "float32[n]"):
    S = allocate(float32[n](memory="shared"))
    for t in prange(n, axis="threadIdx.x"):
        S[t] = A[t]
        barrier()
        A[t] = S[n - 1 - t]
"""


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_threads_wait_at_a_barrier(seed):
    kernel, log = parse_kernel(REVERSE), []
    assert kernel.run(n=5, A=range(5), shuffle=seed, log=log)["A"].tolist() == [4, 3, 2, 1, 0]
    assert [event.phase for event in log] == [0] * 10 + [1] * 10
    assert (seed is None) == ([event.indices for event in log[:10:2]] == [(t,) for t in range(5)])
    racy = parse_kernel(REVERSE.replace("barrier()", "pass"))
    assert np.isnan(racy.run(n=5, A=range(5), shuffle=seed)["A"]).any()


def test_faults_and_bad_arguments():
    kernel = parse_kernel(REVERSE.replace("n - 1 - t", "n - t"))
    with pytest.raises(OutOfBoundsError, match=r"7:16: S\[2\] is out of bounds"):
        kernel.run(n=2)
    with pytest.raises(InvalidError, match=r"has shape \(2,\), not \(3,\)"):
        kernel.run(n=2, A=[1, 2, 3])
    with pytest.raises(InvalidError, match="`B` is no parameter"):
        kernel.run(n=2, B=[1])
