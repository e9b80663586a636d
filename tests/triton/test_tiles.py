"""Block pointers and tensor descriptors."""

import pytest

from symshape import ShapeEnv, SymTensor

from .oracle.asserting import agrees, needs_triton
from .oracle.cases import small_case
from .oracle.generator.language import has_block_pointers
from .oracle.reports import claims_of_check, claims_of_query

MADE = "p = tl.make_block_ptr(x, (n,), (1,), (pid * 4,), (4,), (0,))\n"
LOAD = "tl.load(p, boundary_check=(0,))"
ELSEWHERE = "tl.make_block_ptr(x, (n + 1,), (1,), (0,), (4,), (0,))"

# Each has the checks that are not proved.
BLOCK_POINTERS = {
    "checked": (MADE + LOAD, {}),
    "unchecked": (MADE + "tl.load(p)", {"in_bounds": "refuted"}),
    "below the start": (MADE + "p = p.advance((-9,))\n" + LOAD, {}),
    "too long": (f"p = {ELSEWHERE}\n{LOAD}", {"in_bounds": "refuted"}),
    "in a loop": (MADE + f"for _ in range(n):\n  {LOAD}\n  p = tl.advance(p, (4,))", {}),
    "moved onto another's block": (
        MADE + "for _ in range(n // 8):\n  p = tl.advance(p, (4,))\n"
        "  tl.store(p, tl.zeros((4,), tl.float32), boundary_check=(0,))",
        {"race_free": "refuted"},
    ),
    "replaced in a branch": (
        MADE + f"if pid == 0:\n  p = {ELSEWHERE}\n{LOAD}",
        {"in_bounds": "refuted"},
    ),
    "replaced in a loop": (
        MADE + f"for _ in range(n):\n  {LOAD}\n  p = {ELSEWHERE}",
        {"in_bounds": "unknown"},
    ),
    "an offset that wraps": (
        f"p = tl.make_block_ptr(x, (n,), (1,), (pid * 2**30,), (4,), (0,))\n{LOAD}",
        {"no_overflow": "refuted"},
    ),
}


def unproved(body, **launch):
    claims = claims_of_query(small_case(body, **launch), 20_000)
    return {name: claim.verdict for name, claim in claims.items() if claim.verdict != "proved"}


@pytest.mark.parametrize("name", BLOCK_POINTERS)
def test_a_block_pointer_in_a_file(name):
    body, expected = BLOCK_POINTERS[name]
    assert unproved(body) == expected


@needs_triton
@pytest.mark.parametrize("name", BLOCK_POINTERS)
def test_a_live_block_pointer_follows_the_installed_triton(name):
    body, expected = BLOCK_POINTERS[name]
    refuted = [check for check, verdict in expected.items() if verdict == "refuted"]
    if has_block_pointers():
        agrees(body, refuted=refuted, unknown=expected.keys() - refuted)
        return
    case = small_case(body)
    with case.kernel() as kernel:
        claims = claims_of_check(kernel, *case.symbolic(), 20_000)
    assert "Triton has no block pointers" in claims["well_formed"].witness.message


@pytest.mark.parametrize(
    "body",
    [
        MADE + "tl.advance(p, (pid.to(tl.int64),))",
        MADE + "tl.store(p, i, boundary_check=(0,))",
    ],
)
def test_a_file_must_compile_in_3_7_too(body):
    assert unproved(body, x="tensor(n, dtype=float32)") == {"well_formed": "refuted"}


@pytest.mark.parametrize("load", ["tl.load(p, padding_option='zero')", "tl.load(x, other=0)"])
def test_a_load_fills_only_lanes_that_can_be_masked(load):
    made = "p = tl.make_block_ptr(x, (n,), (1,), (0,), (1,), (0,))\n"
    assert unproved(made + load, x="tensor(n + 1, dtype=float32)") == {"well_formed": "refuted"}


@needs_triton
def test_other_without_a_mask_does_not_compile():
    agrees("tl.load(x, other=0)", refuted="well_formed")


def test_the_versions_differ_on_a_block_pointers_dtype():
    body = MADE + "if p.dtype.element_ty != tl.float32:\n  tl.load(x + n)"
    assert unproved(body, x="tensor(n, dtype=float32)") == {"in_bounds": "unknown"}


@pytest.mark.parametrize(
    ("made", "used", "refuted"),
    [
        ("x, [n], [1], [4]", "d.store([pid * 4], d.load([pid * 4]))", ""),
        ("x, [n + 1], [1], [4]", "d.load([pid * 4])", "in_bounds"),
        ("x, [n], [1], [8]", "d.store([pid * 4], d.load([0]))", "race_free lane_race_free"),
        ("x, [n], [1], [4]", "d.load([pid])", "well_formed"),
        ("x + 1, [n - 1], [1], [4]", "d.load([0])", "well_formed"),
        ("x, [n], [1], [4]", "d.load([pid * 2**30])", "no_overflow"),
    ],
)
def test_a_descriptor_agrees_with_ttir(made, used, refuted):
    agrees(f"d = tl.make_tensor_descriptor({made})\n{used}", refuted=refuted)


DESCRIBED = "d = tl.make_tensor_descriptor(x, [n], [1], [16])\n"


@pytest.mark.parametrize(
    ("name", "dtype", "refuted"),
    [
        ("add", "float32", ""),
        ("add", "int64", "well_formed"),
        ("max", "int64", ""),
        ("max", "float32", "well_formed"),
        ("xor", "uint32", ""),
        ("and", "float32", "well_formed"),
    ],
)
def test_a_descriptors_atomics_take_only_some_dtypes(name, dtype, refuted):
    body = f"{DESCRIBED}d.atomic_{name}([0], tl.zeros([16], tl.{dtype}))"
    agrees(body, x=f"tensor(n, dtype='{dtype}')", refuted=refuted)


@pytest.mark.parametrize(
    "used",
    [
        "d.store([0], 0.0)",
        "d.store([0], n)",
        "d.atomic_add([0], 1.0)",
        "d.atomic_add([0], tl.arange(0, 16))",
        "tl.cumsum(pid, None)",
    ],
)
def test_what_triton_refuses_is_not_proved_well_formed(used):
    assert unproved(DESCRIBED + used, x="tensor(n, dtype=float32)")["well_formed"] == "unknown"


@pytest.mark.parametrize(
    ("used", "refuted"),
    [
        ("tl.load(x + i, i < n, other=0)", "well_formed"),
        ("tl.load(x + i, i < n, other=0.0)", ""),
        ("tl.store(x + i, 0, i < n)", "well_formed"),
        ("tl.store(x + i, i, i < n)", "well_formed"),
        ("tl.store(x + i, 0.0, i < n)", ""),
        (DESCRIBED + "d.load([0])", ""),
    ],
)
def test_an_integer_is_not_cast_to_fp8(used, refuted):
    agrees(used, x="tensor(n, dtype='float8_e4m3fn')", refuted=refuted)


@pytest.mark.parametrize(("rows", "refuted"), [("n", ""), ("n + 1", "in_bounds")])
def test_a_descriptor_from_the_host_agrees_with_ttir(rows, refuted):
    descriptor = f"descriptor(tensor(n, 8), [{rows}, 8], [8, 1], [4, 8])"
    agrees("x.store([pid * 4, 0], x.load([pid * 4, 0]) * 2)", x=descriptor, refuted=refuted)


@needs_triton
def test_a_hook_may_change_the_block_of_a_descriptor_from_the_host():
    tuned = "@triton.autotune([triton.Config({}, pre_hook=hook)] * 2, key=[])"
    tuned = f"def hook(named):\n    named['x'].block_shape = [8]\n{tuned}"
    descriptor = "descriptor(tensor(n), [n], [1], [4])"
    case = small_case("x.store([pid * 4], x.load([pid * 4]))", x=descriptor, decorators=tuned)
    with case.kernel() as kernel:
        claims = claims_of_check(kernel, *case.symbolic(), 20_000)
    assert claims["race_free"].verdict == "unknown"


@needs_triton
def test_a_descriptor_of_a_real_tensor():
    torch = pytest.importorskip("torch")
    from triton.tools.tensor_descriptor import TensorDescriptor

    descriptor = TensorDescriptor.from_tensor(torch.empty(10, 8), [4, 8])
    n = ShapeEnv().size("n", min=1, max=99)
    with small_case("x.store([pid * 4, 0], x.load([pid * 4, 0]))").kernel() as kernel:
        claims = claims_of_check(kernel, (n,), (descriptor, n), {}, 20_000)
        assert {claim.verdict for claim in claims.values()} == {"proved"}
        claims = claims_of_check(kernel, (n,), (SymTensor.empty(n), n), {}, 20_000)
        assert claims["in_bounds"].verdict == "unknown"
