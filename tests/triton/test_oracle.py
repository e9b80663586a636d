"""The oracle itself, on kernels whose behaviour is worked out by hand."""

from collections import Counter
from random import Random
from unittest.mock import patch

import pytest

from .oracle import comparison
from .oracle.asserting import needs_triton
from .oracle.cases import small_case
from .oracle.faults import CHECKS
from .oracle.generator import generate
from .oracle.points import sample_points
from .oracle.process import with_the_compiler
from .oracle.reports import Claim, Witness
from .oracle.running import traces
from .oracle.tensors import Tensor

pytestmark = needs_triton

IDS = 'tensor(4, dtype="int32", min=0, max=3)'
HELPERS = """
@triton.jit
def ordered(a, b):
    if a > b:
        return b, a
    return a, b
"""


def run(body, n=6, programs=None, options=None, **launch):
    case = small_case(body, **launch)
    return with_the_compiler(traces, case, {"n": n}, programs, **(options or {}))


def offsets(body, **launch):
    (trace,) = run(body, **{"grid": 1, **launch})
    assert "well_formed" not in trace.faults
    return [access.offset for access in trace.accesses if access.argument == "x"]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("(i - 2) // 2", [-1, 0, 0, 0]),
        ("(i - 3) % 2", [-1, 0, -1, 0]),
        ("-3 // 2", [-2]),
        ("i * 2**30", [0, 2**30, -(2**31), -(2**30)]),
        ("i.to(tl.int64) * 2**30", [0, 2**30, 2**31, 3 * 2**30]),
        ("(i.to(tl.uint8) - 1).to(tl.int32)", [255, 0, 1, 2]),
        ("(i * 64).to(tl.int8)", [0, 64, -128, -64]),
        ("((i - 1).to(tl.uint32) // 2**31).to(tl.int32)", [1, 0, 0, 0]),
        ("((i - 1).to(tl.uint32) < 2).to(tl.int32)", [0, 1, 1, 0]),
        ("tl.minimum((i - 1).to(tl.uint32), 1).to(tl.int32)", [1, 0, 1, 1]),
        ("(i - 2) >> 1", [-1, -1, 0, 0]),
        ("(i << 2 | 1) ^ (i & 1)", [1, 4, 9, 12]),
        ("tl.where(i > 1, tl.abs(-i), tl.maximum(i, 1))", [1, 1, 2, 3]),
        ("tl.sum(i, 0) + tl.max(i, 0) * 10 + tl.argmin(-i, 0) * 100", [336]),
        ("tl.cumsum(i, 0, reverse=True)", [6, 6, 5, 3]),
        ("tl.sum(tl.reshape(i, (2, 2)), 0)", [2, 4]),
        ("tl.trans(tl.reshape(i, (2, 2)))", [0, 2, 1, 3]),
        ("tl.arange(0, 2)[:, None] * 10 + tl.arange(2, 4)[None, :]", [2, 3, 12, 13]),
        ("tl.join(i, -i)", [0, 0, 1, -1, 2, -2, 3, -3]),
        ("tl.split(tl.reshape(i, (2, 2)))[1]", [1, 3]),
        ("tl.gather(i * 5, 3 - i, 0)", [15, 10, 5, 0]),
        ("tl.flip(i, 0)", [3, 2, 1, 0]),
        ("tl.sort(-i)", [-3, -2, -1, 0]),
        ("(i * 1.5).to(tl.int32)", [0, 1, 3, 4]),
        ("ordered(n, pid)[1] + tl.num_programs(0)", [7]),
    ],
)
def test_an_index_has_its_compiled_value(index, expected):
    assert offsets(f"tl.load(x + ({index}))", above=HELPERS) == expected


@pytest.mark.parametrize(
    ("body", "launch", "expected"),
    [
        ("tl.load(x + (n - 2) // 2)", {"n": 1}, [-1]),
        ("tl.load(x + (a - 2) // 2)", {"a": ("int", 1)}, [0]),
        ("tl.load(x + a)", {"a": ("int", 2**32 + 5)}, [5]),
        ("tl.load(x + a[0] * a[1] * a[2])", {"a": "(2, 1, n)"}, [12]),
        ("tl.load(x + 1)", {"x": ("tl.pointer_type(tl.int64)", "tensor(n)")}, [2]),
        ("for k in range(n, 0, -2):\n    tl.load(x + k)", {}, [6, 4, 2]),
        ("for k in range(n, 0, a):\n    tl.load(x + k)", {"a": -2}, []),
        ("for k in range(n):\n    x += k\ntl.load(x)", {}, [15]),
        ("while pid < n:\n    pid += 4\ntl.load(x + pid)", {}, [8]),
        ("if pid == 1:\n    return\ntl.load(x + pid)", {"grid": 3}, [0, 2]),
        ("tl.store(a, 9)\ntl.atomic_add(a, 2)\ntl.load(x + tl.load(a))", {"a": IDS}, [11]),
        ("tl.load(x + tl.load(a + i, mask=i < 0, other=-4))", {"a": IDS}, [-4] * 4),
    ],
)
def test_arguments_and_control_flow(body, launch, expected):
    assert offsets(body, **launch) == expected


def test_an_access_says_who_made_it():
    (trace,) = run("tl.debug_barrier()\ntl.store(x + i, i * 2.0, mask=i == 5)")
    assert [access[:9] for access in trace.accesses] == [
        ("x", 9, "store", 5, (1, 0, 0), (4,), 1, 10.0, 1)
    ]


ALIASES = {"x": 'tensor(8, storage="s")', "y": 'tensor(8, storage="s", offset=4)'}
HUGE = {"n": 2**16, "grid": "n", "x": "tensor(n, n)"}
ONE = {"grid": 1}


@pytest.mark.parametrize(
    ("body", "launch", "expected"),
    [
        ("tl.store(x + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)", {}, ""),
        ("tl.load(x + i, mask=i <= n)", {}, "in_bounds"),
        ("tl.load(x + i)", {"x": "tensor(4, 3, strides=(4, 1))"}, "in_bounds"),
        ("tl.load(x.to(tl.pointer_type(tl.int64)) + 2)", {"n": 5}, "in_bounds"),
        ("tl.store(x, 1.0)", {}, "race_free"),
        ("tl.atomic_add(x + 0 * i, 1.0)", {}, ""),
        ("tl.atomic_add(x, 1.0)\ntl.load(x)", {}, "race_free"),
        ("tl.store(x + i, tl.load(y + i))", ALIASES, "race_free"),
        ("tl.store(x + i, tl.load(x + 3 - i))", ONE, "lane_race_free"),
        ("v = tl.load(x + 3 - i)\ntl.debug_barrier()\ntl.store(x + i, v)", ONE, ""),
        ("tl.store(x + i // 2, i)", ONE, "lane_race_free"),
        ("tl.store(x + i // 2, i // 2)", ONE, ""),
        ("tl.store(x, 1.0)\ntl.load(x + 0 * i)", ONE, "lane_race_free"),
        ("tl.load(x + pid * n)", HUGE, "no_overflow in_bounds"),
        ("tl.load(x + pid.to(tl.int64) * n)", HUGE, ""),
        ("tl.load(x + pid * n, mask=pid < 9)", HUGE, ""),
        ("tl.load(x + tl.where(pid < 9, pid * n, 0))", HUGE, ""),
        ("tl.store(x + pid, pid * n)", HUGE, ""),
        ("tl.load(x, mask=pid * n > 0)", HUGE, "no_overflow"),
        ("if pid * n > 0:\n    tl.load(x)", HUGE, "no_overflow"),
        ("tl.load(x, mask=(pid.to(tl.int64) * n).to(tl.int32) > 0)", HUGE, "no_overflow"),
        ("tl.load(x, mask=pid.to(tl.int64) * 2**62 > 0)", HUGE, "no_overflow"),
        ("tl.load(x + (pid * n - pid * n))", HUGE, "no_overflow"),
        ("tl.load(x, mask=a // -1 > 0)", {"a": -(2**31)}, "no_overflow"),
        ("for k in range(0, n, 2**30):\n    tl.load(x)", {"n": 2**31 - 1, **ONE}, "no_overflow"),
        ("for k in range(n, -9, -(2**29)):\n    tl.load(x + k, k >= 0)", {"n": 2**30}, "in_bounds"),
        ("tl.arange(0, 3)", {}, "well_formed"),
        ("tl.load(x)", {"grid": "1, 65536"}, "well_formed"),
        ("tl.load(x)", {"grid": "2**31 - 1, 65535"}, ""),
        ("tl.load(x + 1 // i)", {}, "well_formed"),
        ("tl.load(x + 1 // i, mask=i > 0)", {}, ""),
        ("for k in range(0, n, a):\n    tl.load(x)", {"a": 0}, "well_formed"),
        ("tl.assume(n > 6)", {}, "well_formed"),
        ("tl.multiple_of(n, 4)", {}, "well_formed"),
        ("if n % 4 == 0:\n    tl.multiple_of(n, 4)", {}, ""),
        ("tl.max_contiguous(tl.multiple_of(i, 4), 4)\ntl.max_constancy(i // 2, 2)", {}, ""),
        ("tl.multiple_of(i, 8)", {}, "well_formed"),
        ("tl.max_contiguous(i % 3, 4)", {}, "well_formed"),
        ("tl.max_constancy(i // 2, 4)", {}, "well_formed"),
    ],
)
def test_faults(body, launch, expected):
    (trace,) = run(body, **launch)
    assert set(trace.faults) == set(expected.split())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("tl.load(x, mask=pid.to(tl.uint32) - 1 > 0)", "no_overflow"),
        ("tl.load(x + 0 * i, mask=(i < 0) & (i * 2**30 > 0))", "no_overflow"),
        ("tl.load(x, mask=(pid - 1).to(tl.uint64).to(tl.int64) > 0)", "no_overflow"),
        ("tl.load(x + 1 // i, mask=i > 0)", "well_formed"),
        ("tl.store(x + i[:, None], tl.load(x + i)[:, None])", "lane_race_free"),
    ],
)
def test_what_a_checker_may_report_or_not(body, expected):
    (trace,) = run(body, grid=1)
    assert (trace.faults, set(trace.arguable)) == ({}, {expected})


def test_a_false_hint_about_loaded_data_is_a_broken_promise():
    (trace,) = run("tl.assume(tl.load(a) > 3)", a=IDS)
    assert trace.breaks_promise
    assert not trace.faults


def test_the_wrappers_are_the_real_ones():
    decorators = """
        @triton.autotune(
            [triton.Config({"A": a}) for a in (2, 4, 8)],
            key=["n"],
            prune_configs_by={"early_config_prune": lambda configs, _, **given: configs[:2]},
        )
        @triton.heuristics({"B": lambda args: args["A"] * args["x"].numel()})
    """
    found = run(
        "tl.load(x + B)", grid='lambda meta: (meta["A"],)', decorators=decorators, A=..., B=...
    )
    assert [[access.offset for access in t.accesses] for t in found] == [[12] * 2, [24] * 4]


def test_an_autotuner_passes_over_a_failed_static_assert():
    tuned = '@triton.autotune([triton.Config({"A": a}) for a in (2, 4)], key=[])'
    assert offsets("tl.static_assert(A > 2)\ntl.load(x + A)", decorators=tuned, A=...) == [4]


def test_one_program_of_a_huge_grid_runs_on_given_data():
    options = {"contents": {"a": {0: 3}}}
    body = "tl.load(x + pid.to(tl.int64) * n + tl.load(a))"
    (trace,) = run(body, 2**30, [(2**29, 0, 0)], options, grid="n", x="tensor(n, n)", a=IDS)
    assert (trace.accesses[-1].offset, trace.faults) == (2**59 + 3, {})


def test_a_long_loop_runs_at_its_ends_and_where_asked():
    body = "for k in range(n):\n    tl.load(x)\n    x += 2\ntl.load(x)"
    found = offsets(body, n=10**9, options={"counters": [500]})
    assert {0, 1000, 2 * 10**9 - 2} < set(found)
    assert found[-1] == 2 * 10**9


def test_a_long_loop_with_no_closed_form_stops_the_program():
    (trace,) = run("for k in range(n):\n    x += k\ntl.load(x)", n=10**9, grid=1)
    assert (trace.partial, trace.accesses) == ({(0, 0, 0)}, [])


@pytest.mark.parametrize("strides", [(4, 1), (1, 3), (2, 3), (0, 2), (5, 0)])
def test_a_tensor_knows_its_elements(strides):
    tensor = Tensor((3, 4), strides)
    expected = {i * strides[0] + j * strides[1] for i in range(3) for j in range(4)}
    assert set(filter(tensor.has_element_at, range(-5, 30))) == expected


@pytest.mark.parametrize("seed", range(8))
def test_data_keeps_its_promises(seed):
    def data(**promises):
        tensor = Tensor((6,), (2,), "int32", min=3, max=8, **promises)
        return [tensor.content(offset, seed) for offset in range(0, 12, 2)]

    assert sorted(data(unique=True)) == [3, 4, 5, 6, 7, 8]
    assert data(sorted=True) == sorted(data(sorted=True))
    assert set(data() + data(sorted=True)) <= set(range(3, 9))


def disagreements_with(case, claims, modelled):
    """Compare made-up claims, and a model that always gives the same accesses."""
    with (
        patch.object(comparison, "claims_of_check", return_value=claims),
        patch.object(comparison, "_model", return_value=lambda *_: modelled),
    ):
        return [found.kind for found in comparison.compare(case).disagreements]


def out_of_bounds_at(n, program, offset):
    witness = Witness({"n": n}, [(program,)], [], {}, {}, "x", offset, {}, "")
    return {"in_bounds": Claim("refuted", witness=witness)}


PROVED = dict.fromkeys(CHECKS, Claim("proved"))
WRAPS = "tl.load(x + (pid + 2**30) * 4 // 2**30 - 4, mask=pid == 0)"


@pytest.mark.parametrize(
    ("body", "claims", "modelled", "expected"),
    [
        ("tl.load(x)", PROVED, {("x", 8, "load", 0)}, []),
        ("tl.load(x)", PROVED, {("x", 8, "load", 1)}, ["different accesses"]),
        ("tl.load(x + i)", PROVED, None, ["false proof of in_bounds"]),
        ("tl.load(x + i)", out_of_bounds_at(5, 1, 6), None, []),
        ("tl.load(x + i)", out_of_bounds_at(5, 1, 4), None, ["false refutation of in_bounds"]),
        ("tl.load(x + i)", out_of_bounds_at(5, 2, 8), None, ["false refutation of in_bounds"]),
        (WRAPS, PROVED | {"no_overflow": Claim("unknown")}, None, []),
        (WRAPS, PROVED, None, ["false proof of in_bounds", "false proof of no_overflow"]),
    ],
)
def test_the_comparison_catches_wrong_claims(body, claims, modelled, expected):
    assert with_the_compiler(disagreements_with, small_case(body), claims, modelled) == expected


def test_the_generator_makes_safe_launches_and_each_kind_of_fault():
    seen = Counter()
    for seed in range(100):
        _, case = generate(seed)
        assert generate(seed)[1] == case
        points = sample_points(case.sizes, Random(seed), small=2, boundary=0)
        found = [trace for at in points for trace in with_the_compiler(traces, case, at)]
        seen.update({name for trace in found for name in trace.faults} or {"safe"})
    assert set(seen) == {"safe", *CHECKS}
    assert 35 <= seen["safe"] <= 65
