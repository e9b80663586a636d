"""What real kernels do with masks, dtypes, reductions and loops, held to Triton's compiler."""

import pytest

from symshape import SymTensor, UnsupportedError

from .oracle.asserting import agrees, needs_triton
from .oracle.cases import small_case
from .oracle.reports import claims_of_check, claims_of_query

LONG = {"sizes": {"n": (1, 2**30)}, "grid": "1"}
AT = {"at": 'tensor(n, dtype="int32", min=0, max=n - 1)'}
ROW = "k = tl.arange(0, 16)\nv = tl.load(at + k, k < n, 0)\nf = ((v > 1) & (k < n)).to(tl.int32)\n"
SEARCH = """
low, high = 0, pid * 0 + {last}
while low {test} high:
    middle = (low + high) // 2
    if tl.load(at + middle) <= pid:
        low = middle + {step}
    else:
        high = {lower}
tl.load(x + low - 1, low > 0)
"""


def search(last="n", test="<", step=1, lower="middle"):
    return SEARCH.format(last=last, test=test, step=step, lower=lower)


def verdicts(body, **launch):
    """Give the checks that are not proved. Those that are must hold of the TTIR."""
    found = agrees(body, unknown="in_bounds no_overflow", **launch)
    return {name: verdict for name, verdict in found.items() if verdict != "proved"}


@pytest.mark.parametrize(
    ("mask", "refuted"),
    [
        ("(i < 2) & (i * n < 1)", ""),
        ("(i * n < 1) & (i < 2)", ""),
        ("~((i > 1) | (i * n > 0))", ""),
        ("(i < 2) & (i * n < 1) & (i * n >= 0)", ""),
        ("(i < 3) & (i * n < 1)", "no_overflow"),
        ("(i < 1) | (i * n < 1)", "no_overflow"),
        ("(i * n < 1) & (i * n + i < 1)", "no_overflow"),
    ],
)
def test_a_wrap_is_harmless_in_a_lane_that_the_rest_of_the_mask_decides(mask, refuted):
    agrees(f"tl.load(x + i * 0, {mask})", refuted=refuted, **LONG)


@pytest.mark.parametrize(
    ("other", "mask", "refuted"), [("", "", "in_bounds"), (", 0", "", ""), ("", ", i < n", "")]
)
def test_a_masked_lane_with_no_other_holds_any_value(other, mask, refuted):
    body = f"tl.load(x + tl.load(at + i, i < n{other}){mask})"
    agrees(body, refuted=refuted, unknown="race_free" if refuted else (), **AT)


def test_a_counterexample_says_what_the_masked_lanes_hold():
    case = small_case("tl.load(x + tl.load(at + i, i < n))", **AT)
    witness = claims_of_query(case, 20_000)["in_bounds"].witness
    ((line, value),) = witness.undefined.items()
    assert value == witness.offset
    assert f"lanes at line {line}, which have no `other`, hold {value}" in witness.message


@pytest.mark.parametrize(("step", "refuted"), [(4, ""), (2, "in_bounds")])
def test_a_constexpr_may_drop_the_mask(step, refuted):
    body = "if EVEN:\n  mask = None\nelse:\n  mask = i < n\ntl.store(x + i, 1.0, mask)"
    agrees(body, EVEN=f"n % {step} == 0", refuted=refuted)


@pytest.mark.parametrize("dtype", "float8_e4m3fn float8_e5m2 uint16 uint32 uint64 bfloat16".split())
def test_what_a_kernel_asks_of_a_dtype(dtype):
    body = "t: tl.constexpr = x.dtype.element_ty\n"
    body += "tl.load(x + t.itemsize + t.is_fp8() + 2 * t.is_standard_floating(), n > 9)\n"
    body += "tl.load(x + t.is_int_unsigned() + t.primitive_bitwidth // 8, n > 9)\n"
    body += "tl.load(x + t.is_block() + tl.int16.int_bitwidth // 8, n > 9)"
    agrees(body, x=f'tensor(n, dtype="{dtype}")', refuted="")


def test_an_unsigned_index_wraps_where_a_signed_one_is_negative():
    body = "j = tl.load(at + i, i < n, 0) - 1\ntl.load(x + j, j < n)"
    agrees(body, at='tensor(n, dtype="uint32")', refuted="")
    agrees(body, at='tensor(n, dtype="int32", min=0)', refuted="in_bounds")


def test_a_tensor_of_a_storage_dtype_mixes_with_no_other():
    stored = SymTensor.empty(4, dtype="float8_e4m3fn")
    assert stored.element_size() == 1
    assert stored.to("float32").dtype == "float32"
    with pytest.raises(UnsupportedError, match="cast one"):
        stored + SymTensor.empty(4)


@needs_triton
@pytest.mark.parametrize(("end", "verdict"), [("n", "proved"), ("n + 1", "refuted")])
def test_a_live_kernel_follows_helpers_from_other_modules(tmp_path, monkeypatch, end, verdict):
    module = f"helpers_{verdict}"
    (tmp_path / f"{module}.py").write_text(
        "import triton\nimport triton.language as lang\nSTEP = lang.constexpr(1)\n"
        "@triton.jit\ndef below(i, n):\n    return i + STEP <= n\n"
        "@triton.jit\ndef fetch(p, i, n):\n    return lang.load(p + i, below(i, n))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    above = f"import {module} as other\nfrom {module} import fetch"
    case = small_case(f"fetch(x, i, n)\nother.fetch(x, i, {end})", above=above)
    with case.kernel() as kernel:
        assert claims_of_check(kernel, *case.symbolic(), 20_000)["in_bounds"].verdict == verdict


@pytest.mark.parametrize(
    ("index", "mask"),
    [
        ("tl.sum(f, 0) - 1", "tl.sum(f, 0) < 0"),
        ("j - 1", "j > 0"),
        ("tl.cumsum(f, 0) - 1", "f > 0"),
        ("n - tl.cumsum(f, 0, reverse=True)", "f > 0"),
        ("tl.argmax(f, 0)", "None"),
        ("tl.argmin(-f, 0)", "None"),
        ("tl.max(tl.where(f > 0, k, 0), 0)", "None"),
        ("tl.sum(tl.where(k == pid, v, 0), 0)", "None"),
    ],
)
def test_an_index_from_a_reduction_is_bounded_by_the_live_lanes(index, mask):
    assert not verdicts(f"{ROW}j = tl.sum(f, 0)\ntl.load(x + {index}, {mask})", **AT)


@pytest.mark.parametrize(
    ("index", "mask"),
    [
        ("tl.sum(f, 0)", "n > 2"),
        ("tl.cumsum(f, 0) - 1", "k < n"),
        ("tl.cumsum(f, 0)", "f > 0"),
        ("tl.argmin(f, 0)", "None"),
        ("tl.argmax(f, 0, tie_break_left=False)", "None"),
        ("tl.sum(tl.where(k <= pid, v, 0), 0)", "None"),
        ("tl.sum(tl.where(k == pid, v, 1), 0)", "None"),
    ],
)
def test_an_index_from_a_reduction_that_can_leave_is_not_proved(index, mask):
    assert "in_bounds" in verdicts(f"{ROW}tl.load(x + {index}, {mask})", **AT)


def test_a_sum_picks_a_column_of_each_row():
    body = "k = tl.arange(0, 16)\nt = k[:, None] * 16 + k[None, :]\n"
    body += "tl.load(x + tl.sum(tl.where(k[None, :] == k[:, None] + pid - 3, t, 0), {}), n > 255)"
    for axis in (0, 1):
        agrees(body.format(axis), refuted="")


@pytest.mark.parametrize(
    "body",
    [
        search(),
        search("n - 1", "<=", 1, "middle - 1"),
        search("n + pid.to(tl.int64) * 0").replace("= 0,", "= pid.to(tl.int64) * 0,"),
        "k = 0\nwhile (k < n) & (tl.load(at + k, k < n, 0) > 1):\n  k += 1\n"
        "tl.load(x + k - 1, k > 0)",
        "k = pid * 0 + n - 1\nwhile k > 0:\n  tl.load(x + k)\n  k = k // 2",
    ],
)
def test_a_loop_keeps_its_integers_in_order(body):
    assert not verdicts(body, **AT)


@pytest.mark.parametrize(
    ("body", "check", "launch"),
    [
        (search(step=2), "in_bounds", AT),
        (search(test="<=", lower="middle - 1"), "in_bounds", {"at": 'tensor(n, dtype="int32")'}),
        (search(), "no_overflow", AT | {"sizes": {"n": (1, 2**31 - 1)}}),
        (
            "k = pid.to(tl.int64)\nfor _ in range(n + 70):\n  k += k + 1\ntl.load(x + n, k < 0)",
            "in_bounds",
            {},
        ),
    ],
)
def test_an_order_that_a_loop_can_break_is_not_used(body, check, launch):
    assert check in verdicts(body, **launch)
