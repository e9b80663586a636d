import pytest
from hypothesis import given

from symshape import answer
from tests.queries.test_cases import load
from tests.strategies import seeded

pytest.importorskip("islpy", reason="islpy is not installed")
from benchmarks.peers import isl


def assert_same_verdicts(query):
    ours, theirs = answer({**query, "timeout_ms": 60_000}), isl.verdicts(query)
    assert ours["in_bounds"]["verdict"] == theirs["in_bounds"]["verdict"]
    assert {k: {"verdict": c["verdict"]} for k, c in ours["parallel"].items()} == theirs["parallel"]


def test_the_affine_kernels():
    cases = [case for case in load("kernels") if case["id"].startswith("affine/")]
    assert cases
    for case in cases:
        assert_same_verdicts(case)


def random_affine_source(rng):
    def index():
        i, j, n, k = (rng.choice((0, 0, 1, 1, -1, 2, 3)) for _ in range(4))
        return f"({i}*i + {j}*j + {n}*n + {k}){rng.choice(('', '', '', '//2', ' % 3'))}"

    limits = rng.choice(("n", "i", "i, m", "1, m, 2", "min(i + 3, m)"))
    test = f"{index()} {rng.choice(('<', '>=', '!='))} {index()}"
    body = f"A[{index()}, {index()}] = A[{index()}, {index()}]"
    return f"for i in range(n):\n for j in range({limits}):\n  if {test}:\n   {body}"


@given(seeded(random_affine_source))
def test_random_affine_kernels(source):
    symbols = {"n": {"min": 0}, "m": {"min": 0}}
    buffers = {"A": ["9*n + 3*m + 4"] * 2}
    assert_same_verdicts({"op": "deps", "symbols": symbols, "buffers": buffers, "source": source})
