"""Whole queries with powers of two, shifts and bitwise operators."""

import json

import pytest
from hypothesis import given, settings

from symshape import answer, check_kernel, parse_kernel
from symshape.notation.arguments import symbols
from tests import random_queries
from tests.oracles import is_finite
from tests.queries.test_random import run_script
from tests.shares import deciding
from tests.strategies import conditions, seeded, settings_of
from tests.triton import kernels

EXAMPLES = settings().max_examples


def prove(declared, claim, *assume, **options):
    """`up` is short for `next_power_of_2`."""
    claim, *assume = (text.replace("up(", "next_power_of_2(") for text in (claim, *assume))
    query = {"op": "prove", "symbols": symbols(declared.split()), "claim": claim, "assume": assume}
    return answer(query | {"timeout_ms": 60_000} | options)


@pytest.mark.parametrize(
    "row",
    [
        ("n=1..", "n <= up(n) < 2*n"),
        ("n=..", "up(up(n)) == up(n)"),
        ("n,m=..", "up(n) <= up(m)", "n <= m"),
        ("n=..", "up(n) % 16 == 0", "n > 8"),
        ("n=..", "up(n) & (up(n) - 1) == 0"),
        ("n=1..", "up(up(n) + 1) == 2*up(n)"),
        ("n,m=1..", "up(n) % up(m) == 0", "n >= m"),
        ("n,k=0..", "up(n) <= 2**k", "n <= 2**k"),
        ("n,k,q=0..", "(q + 1 << k) <= up(n)", "1 << k < n", "q << k < up(n)"),
        ("n=1..", "1024 % min(1024, up(n)) == 0"),
        ("n=1.. x=..", "x & (up(n) - 1) == x % up(n)"),
        ("n=16..", "n % 16 == 0", "n & (n - 1) == 0"),
        ("k=0..", "2**(k + 1) == 2*2**k > k"),
        ("k=4..", "2**k % 16 == 0"),
        ("j,k=0..", "2**(j + k) == 2**j * 2**k"),
        ("j,k=0..", "2**j < 2**k and 2**k % 2**j == 0", "j < k"),
        ("k=0.. x=..", "x & (2**k - 1) == x % 2**k"),
        ("k=0.. x=..", "(x >> k) << k <= x"),
        ("j,k=0.. x=..", "x >> j >> k == x >> j + k"),
        ("n,k=0..", "n <= (n + 2**k - 1) & ~(2**k - 1) == cdiv(n, 2**k) * 2**k"),
        ("a,b,k=0..", "0 <= a ^ b < 2**k", "a < 2**k", "b < 2**k"),
        ("a,b,c,k=0..", "a ^ b ^ c < 2**k", "a < 2**k", "b < 2**k", "c < 2**k"),
        ("a,b,c=..", "a == b", "a ^ c == b ^ c"),
        ("a,b=..", "(a ^ b) & 7 == a & 7 ^ b & 7"),
        ("i,j,k=0..", "i << k | j == i*2**k + j", "j < 1 << k"),
        ("x=1..", "0 < x & -x <= x"),
        ("x,y=0..4294967295", "x == y", "x ^ x >> 1 == y ^ y >> 1"),
        ("x,y=0..", "x == y", "x ^ x >> 5 & 31 == y ^ y >> 5 & 31"),
    ],
    ids=lambda row: row[1],
)
def test_what_kernels_need_is_proved(row):
    result = prove(*row)
    assert (result["verdict"], result.get("given", [])) == ("always", [])


@pytest.mark.parametrize("claim", ["2**k >= 1", "n << k >= n", "n >> k <= n", "1**k == 1"])
def test_a_count_is_given_not_to_be_negative(claim):
    result = prove("n=0.. k=..", claim)
    assert (result["verdict"], result["given"]) == ("always", ["k >= 0"])
    assert not prove("n=0.. k=..", f"k < 0 or {claim}").get("given")


def test_a_law_does_not_outrun_its_side_condition():
    assert prove("k=-1..", "2**(k + 1) % 2 == 0")["false_at"] == {"k": -1}
    assert prove("n=0..", "up(n) < 2*n")["false_at"] == {"n": 0}


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("2**k > k", "always"), ("2**k < 2**200", "sometimes"), ("2**2**k > 5", "sometimes")],
)
def test_a_huge_hint_is_no_witness(claim, verdict):
    huge = {"k": {"min": 0, "hint": 10**9}}
    assert prove("", claim, symbols=huge)["verdict"] == verdict
    assert prove("", claim, "2**k != 3*k + 2", symbols=huge)["verdict"] == verdict


def test_what_is_too_large_to_compute_is_unknown_or_refused():
    assert prove("k=0..", "k < 10**6 or 2**k % 7 == 1")["verdict"] == "unknown"
    for claim in ("1 << 10**9 > k", "2**2**2**2**2**2 > k", "k >> 10**9 == 0"):
        assert prove("k=0..", claim)["error"]["kind"] == "limit"


@deciding(0.95, seeded(lambda rng: rng))
def test_a_verdict_is_right_and_a_finite_problem_is_decided(rng):
    query, result = random_queries.prove(rng, bits=True)
    if result:
        assert result["verdict"] != "unknown" or not is_finite(query["symbols"])
        yield result["verdict"] != "unknown"


@pytest.mark.parametrize("op", ["simplify", "guards", "deps"])
@settings(max_examples=EXAMPLES // 5)
@given(rng=seeded(lambda rng: rng))
def test_other_answers_are_right(op, rng):
    assert '"unknown"' not in json.dumps(getattr(random_queries, op)(rng, bits=True)[1])


@settings(max_examples=EXAMPLES // 5)
@given(settings_of(finite=True, most=1), conditions(1, bits=True))
def test_the_smtlib_script_asks_the_same_question(setting, claim):
    if result := random_queries.ask({"op": "prove", "claim": claim, "smtlib": True, **setting}):
        assert run_script(result["smtlib"]) == ["unsat" if result["verdict"] == "always" else "sat"]


SWIZZLES = {
    "i*32 + (j ^ i)": "proved",
    "(i << 5) | (j ^ i)": "proved",
    "(j ^ i)*32 + j": "proved",
    "i*32 + (j ^ (i & 7))": "proved",
    "i*32 + ((j//4) ^ (i % 8))*4 + j % 4": "proved",
    "i*32 + (j ^ ((i >> 1 & 3) << 3))": "proved",
    "(i*32 + j) ^ ((i*32 + j) >> 5 & 31)": "proved",
    "(i*32 + j) ^ (((i*32 + j) & 896) >> 5)": "proved",
    "i*32 + (j | i)": "refuted",
    "i*32 + (j ^ 2*i)": "refuted",
}


def worst(checks):
    return max({check["verdict"] for check in checks}, key=("proved", "refuted", "unknown").index)


def nest_verdict(index, size, side="32", declared=""):
    source = f"for i in range({side}):\n  for j in range({side}):\n    S[{index}] = 0"
    query = {"op": "deps", "source": source, "buffers": {"S": [size]}, "timeout_ms": 60_000}
    result = answer(query | {"symbols": symbols(declared.split())})
    return worst((result["in_bounds"], *result["parallel"].values()))


@pytest.mark.parametrize(("index", "verdict"), SWIZZLES.items())
def test_a_swizzle_in_a_loop_nest(index, verdict):
    cells = sorted(eval(index, {"i": i, "j": j}) for i in range(32) for j in range(32))
    assert (cells == list(range(1024))) == (verdict == "proved")
    assert nest_verdict(index, "1024") == verdict


@pytest.mark.parametrize("side", ["(1 << k)", "next_power_of_2(k)"])
def test_a_swizzle_of_any_power_of_two(side):
    assert nest_verdict(f"i*{side} + (j ^ i)", f"{side}*{side}", side, "k=0..") == "proved"
    assert nest_verdict("i*k + (j ^ i)", "k*k", "k", "k=0..") == "refuted"


def launch_verdict(body, **options):
    result = answer(kernels.query(body, **options))
    return worst(result[check] for check in (*kernels.CHECKS, "lane_race_free", "well_formed"))


@pytest.mark.parametrize(("index", "verdict"), SWIZZLES.items())
@pytest.mark.parametrize("rows", ["lanes", "programs"])
def test_a_swizzle_in_triton(index, verdict, rows):
    if rows == "lanes":  # each program has a tile
        body = "i = tl.arange(0, 32)[:, None]\nj = tl.arange(0, 32)[None, :]\n"
        body += f"tl.store(x + pid*1024 + ({index}), i*32 + j)"
        options = {"grid": "n", "x": "tensor(n*1024)"}
    else:
        body = f"i = pid\nj = tl.arange(0, 32)\ntl.store(x + ({index}), j)"
        options = {"grid": "32", "x": "tensor(1024)"}
    assert launch_verdict(body, **options) == verdict


def test_a_hash_is_followed_by_its_range():
    rounds = "  h = (h ^ (h >> 7)) * 2654435761\n  h = h ^ (h << 3)\n"
    for count in (1, 2, 40):
        body = (
            f"h = i.to(tl.uint32)\nfor r in tl.static_range({count}):\n{rounds}tl.load(x + h % 16)"
        )
        assert launch_verdict(body, x="tensor(16)") == "proved"


def test_a_butterfly_is_safe():
    kernel = parse_kernel("""
def stage(A: "float32[next_power_of_2(n)]", n: int, k: int):
    assert 0 <= k and 1 << k < n <= 4096
    for i in prange(next_power_of_2(n)):
        if i & (1 << k) == 0:
            A[i] += A[i ^ (1 << k)]
""")
    assert check_kernel(kernel, timeout_ms=60_000).verdict == "proved"


ROW = "j = tl.arange(0, B)\ntl.store(x + j, 0, j < n)"


@pytest.mark.parametrize(
    "block", ["next_power_of_2(next_power_of_2(n) + 1)", "1 << n % 7", "next_power_of_2(n) >> 1"]
)
def test_a_block_size_may_nest_powers(block):
    verdict = "refuted" if ">>" in block else "proved"  # a block of no lanes, at n=1
    assert launch_verdict(ROW, grid="1", B=block) == verdict


def test_a_block_size_needs_no_bound():
    result = answer(kernels.query(ROW, "1", "n=1..", B="next_power_of_2(n)"))
    assert [result[check]["verdict"] for check in ("in_bounds", "race_free")] == ["proved"] * 2
    assert result["well_formed"]["counterexample"]["at"] == {"n": 2**20 + 1}


@pytest.mark.parametrize("converted", ["int(x > 0)", "+(x > 0)", "int32(x > 0)", "floor(x > 0)"])
def test_a_converted_condition_is_inverted_as_an_integer(converted):
    assert prove("x=0..3", f"~{converted} == -1 - (x > 0)")["verdict"] == "always"


def test_no_witness_has_an_argument_too_wide_for_its_type():
    asked = kernels.query("tl.store(x + (n & (K - 1)), 0)", "1", "n=1..", K="next_power_of_2(n)")
    assert answer(asked)["well_formed"]["verdict"] != "refuted"


def test_a_guard_is_minimised_though_its_power_is_huge_at_some_sizes():
    guards = ["n >= 100", "12345678 >> n*n == 0"]
    result = answer({"op": "guards", "symbols": {"n": {"min": 1}}, "guards": guards})
    assert result["guards"] == ["n >= 100"]
