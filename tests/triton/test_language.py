"""Each construct, in a kernel that is safe and in one that is not."""

import pytest

from symshape import answer

from .kernels import CHECKS, query, verdicts

HELPER = "@triton.jit\ndef tile(p, W: tl.constexpr = 4):\n    return p * W + tl.arange(0, W)\n"
ROWS = {"x": "tensor(m, n)", "m": "m", "declared": "m,n=1..1000", "grid": "m"}
HUGE = {"x": "tensor(m, n)", "declared": "m,n=1..100000", "grid": "m"}
STRIDED = {"x": "tensor(n, strides=s)", "s": "s", "declared": "n,s=0..999"}
LONG = {"x": "tensor(3*n)", "declared": "n=1..2000000000", "grid": "1"}
SHIFTED = {"x": "tensor(n, storage=s)", "y": "tensor(n, storage=s, offset=1)"}
INDICES = "tensor(n, dtype=int32, min=0, max=n - 1{})"
SEGMENTS = {"declared": "n,m=1..1000", "grid": "m"}
STARTS = "tensor(m + 1, dtype=int32, min=0, max=n{})"
SCATTER = "tl.store(x + tl.load(at + i, mask=i < n), 0, mask=i < n)"
SEGMENT = "for k in range(tl.load(at + pid), tl.load(at + pid + 1)):\n  tl.store(x + k, 0)"
ADVANCE = "p = x + pid * n\nfor k in range(n):\n  tl.store(p, 0)\n  p += {}"
SWIZZLE = "a, b = tl.swizzle2d(pid, tl.program_id(1), m, n, 4)\ntl.store(x + a * n + b, 0)"
GRID_STRIDE = "for k in tl.range(pid, n, tl.num_programs(0){}):\n  tl.store(x + k, 0)"
WHOLE_ROW = "j = tl.arange(0, B)\ntl.store(x + pid * n + j, 0, mask=j {} n)"
TILE = "r = tl.arange(0, 2)[:, None] + 2 * pid\nc = tl.arange(0, 4)[None, :]\n"
FLAT = ROWS | {"grid": "m*n"}
TRIANGLE = "for k in range(pid % n + {}):\n  tl.load(x + pid // n * n + k)"
LEADER = "if pid % n < {}:\n  for k in range(n):\n    tl.store(x + pid // n * n + k, 0)"
CUBE = {"x": "tensor(c, n, m)", "c": "c", "m": "m", "declared": "c,m,n=1..99", "grid": "c*m*n"}
OUTER_LAST = "w = pid % n\nh = pid // n % m\ntl.store(x + (pid // (m * n) * n + w) * {} + h, 0)"
OUTER_FIRST = "b = pid // (m * n)\nh = pid // n % m\ntl.store(x + (b * n + pid % n) * {} + h, 0)"
BANDS = (
    "top = pid // (4 * n) * 4\nrows = min(m - top, 4)\n"
    "tl.store(x + (top + pid % rows) * n + pid % (4 * n) // {}, 0)"
)
COUNTING = "k = 0\nwhile k < n:\n  tl.load(x + k)\n  k += 3\ntl.load(x + k - {})"

KERNELS = {
    "a mask": ("ppp", "tl.store(x + i, 0, mask=i < n)"),
    "no mask": ("rpp", "tl.store(x + i, 0)"),
    "an assumption": ("ppp", "tl.store(x + i, 0)", {"assume": ["n % 4 == 0"]}),
    "where": ("ppp", "tl.load(x + tl.where(i < n, i, 0))"),
    "where, stored": ("prp", "tl.store(x + tl.where(i < n, i, 0), 0)"),
    "a clamp": ("ppp", "tl.load(x + tl.minimum(i, n - 1))"),
    "a neighbour": ("prp", "tl.store(x + i, tl.load(x + i + 1, mask=i + 1 < n), mask=i < n)"),
    "early return": ("ppp", "if pid >= n:\n  return\ntl.store(x + pid, 0)", {"grid": "n + 5"}),
    "late return": ("rpp", "if pid > n:\n  return\ntl.store(x + pid, 0)", {"grid": "n + 5"}),
    "one writer": ("ppp", "if pid == 0:\n  tl.store(x, 0)"),
    "two writers": ("prp", "if pid <= 1:\n  tl.store(x, 0)"),
    "a merged value": ("ppp", "k = 0\nif pid < n:\n  k = pid\ntl.load(x + k)", {"grid": "2*n"}),
    "a constexpr branch": ("ppp", "if B:\n  tl.store(x - 1, 0)", {"B": False}),
    "atomics": ("ppp", "tl.atomic_add(x, 1)\ntl.atomic_max(x, 1)"),
    "an atomic and a load": ("prp", "tl.atomic_add(x, 1)\ntl.load(x)"),
    "division truncates": ("ppp", "tl.load(x + (pid - 1) // 4)"),
    "so does its remainder": ("rpp", "tl.load(x + (pid - 1) % n)", {"declared": "n=2..9"}),
    "a constexpr's floors": ("rpp", "tl.load(x + (B - 1) // 4)", {"B": 0}),
    "an advancing pointer": ("ppp", ADVANCE.format(1), ROWS),
    "a pointer too fast": ("rrp", ADVANCE.format(2), ROWS),
    "a symbolic step": ("ppp", GRID_STRIDE.format(""), SEGMENTS),
    "a step too short": ("prp", GRID_STRIDE.format(" // 2 + 1"), SEGMENTS),
    "a digit in a limit": ("ppp", TRIANGLE.format(1), FLAT),
    "a digit, one too far": ("rpp", TRIANGLE.format(2), FLAT),
    "a digit above a loop": ("ppp", LEADER.format(1), FLAT),
    "two leaders": ("prp", LEADER.format(2), FLAT),
    "three digits": ("ppp", OUTER_LAST.format("m"), CUBE),
    "the outer digit first": ("ppp", OUTER_FIRST.format("m"), CUBE),
    "a wrong radix": ("rrp", OUTER_FIRST.format("n"), CUBE),
    "bands": ("ppp", BANDS.format("rows"), FLAT),
    "a short band": ("prp", BANDS.format(4), FLAT),
    "a while": ("ppp", COUNTING.format(3)),
    "after a while": ("rpp", COUNTING.format(2)),
    "powers": ("ppp", "for k in tl.static_range(8):\n  tl.load(x + (1 << k), (1 << k) < n)"),
    "downwards": ("ppp", "for k in range(n - 1, -1, -1):\n  tl.load(x + k)"),
    "static_range": ("rpp", "for k in tl.static_range(3):\n  tl.load(x + k)"),
    "a call": ("ppp", "j = tile(pid)\ntl.store(x + j, 0, j < n)", {"above": HELPER}),
    "a call, wider": ("ppp", "j = tile(pid, 8)\ntl.store(x + j, 0, j < n)", {"above": HELPER}),
    "an alias": ("rpp", "L.store(x + i, 0)", {"above": "from triton import language as L"}),
    "broadcasting": ("ppp", f"{TILE}tl.store(x + r * n + c, 0, (r < m) & (c < n))", ROWS),
    "half a mask": ("rrp", f"{TILE}tl.store(x + r * n + c, 0, r < m)", ROWS),
    "a transpose": ("ppp", f"{TILE}tl.load(tl.trans(x + r * n + c), ((r < m) & (c < n)).T)", ROWS),
    "a swizzle": ("ppp", SWIZZLE, ROWS | {"grid": "m, n"}),
    "a power of 2": ("ppp", WHOLE_ROW.format("<"), ROWS | {"B": "next_power_of_2(n)"}),
    "a power, off by one": ("rrp", WHOLE_ROW.format("<="), ROWS | {"B": "next_power_of_2(n)"}),
    "padding": ("rpp", "tl.load(x + 1)", {"x": "tensor(n, strides=2)", "declared": "n=2..9"}),
    "any stride": ("ppp", "tl.load(x + i * s, i < n)", STRIDED),
    "a stride of 0": ("prp", "tl.store(x + i * s, 0, i < n)", STRIDED),
    "windows": ("ppp", "tl.load(x + i + 2, i < n)", {"x": "tensor(n, 3, strides=(1, 1))"}),
    "an empty tensor": ("rpp", "tl.load(x)", {"declared": "n=0..9", "grid": "1"}),
    "aliases": ("prp", "tl.store(x + i, tl.load(y + i, i < n), i < n)", SHIFTED),
    "int32 rows": ("ppr", "tl.load(x + pid * n)", HUGE),
    "int64 rows": ("ppp", "tl.load(x + pid.to(tl.int64) * n)", HUGE),
    "a late cast": ("ppr", "tl.load(x + (pid * n).to(tl.int64))", HUGE),
    "two pointer steps": ("ppp", "tl.load(x + n + n)", LONG),
    "one pointer step": ("ppr", "tl.load(x + (n + n))", LONG),
    "a masked-off wrap": ("ppp", "tl.load(x + pid * n, mask=pid < 9)", HUGE),
    "cdiv wraps": ("ppr", "for k in range(tl.cdiv(n, 4)):\n  tl.load(x)", {"declared": "n=1.."}),
    "a scatter": ("prp", SCATTER, {"at": INDICES.format("")}),
    "a permutation": ("ppp", SCATTER, {"at": INDICES.format(", unique=True")}),
    "no promise": ("rrp", SCATTER, {"at": "tensor(n, dtype=int32)"}),
    "segments": ("ppp", SEGMENT, SEGMENTS | {"at": STARTS.format(", sorted=True")}),
    "unsorted segments": ("prp", SEGMENT, SEGMENTS | {"at": STARTS.format("")}),
}


def asked(name):
    _, body, *options = KERNELS[name]
    return query(body, **dict(*options))


@pytest.mark.parametrize("name", KERNELS)
def test_verdicts(name):
    assert verdicts(asked(name)) == KERNELS[name][0]


@pytest.mark.parametrize("name", [name for name in KERNELS if "r" in KERNELS[name][0]])
def test_counterexamples_replay_under_triton(name):
    pytest.importorskip("triton")
    from .replay import replays

    result = answer(asked(name))
    for check in CHECKS:
        if example := result[check].get("counterexample"):
            assert replays(asked(name), check, example), check


@pytest.mark.parametrize(
    ("body", "expected", "cause"),
    [
        ("for k in range(tl.umulhi(pid, n), n):\n  tl.store(x + k, 0)", "uuu", "`tl.umulhi`"),
        (
            "d = tl.make_tensor_descriptor(x, [n, 16], [16, 1], [1, 16])\nd.scatter(i, i, 0)",
            "uuu",
            "`d.scatter` at line 9",
        ),
        ("tl.load(x + tl.load(x).to(tl.float32).to(tl.int32))", "upp", "at line 8"),
        (
            "tl.store(x + tl.atomic_add(x, 1).to(tl.int64), 0)",
            "uup",
            "the result of an atomic at line 8",
        ),
        (
            "k = 2\nfor _ in range(n):\n  k = k * k\n  tl.load(x + k - 1)",
            "upu",
            "`k`, which the loop at line 9 changes",
        ),
        ("while tl.load(x) > 0:\n  tl.load(x + n)", "upp", "at line 8"),
        ("with x:\n  pass", "uuu", "`with x:` at line 8"),
        ("tl.load(x + tl.cumsum(i))", "upp", "`tl.cumsum` at line 8"),
    ],
)
def test_what_is_not_modelled_is_never_proved(body, expected, cause):
    assert verdicts(query(body)) == expected
    assert cause in answer(query(body))["in_bounds"]["reason"]


@pytest.mark.parametrize(("most", "expected"), [(2**31 - 2, "ppp"), (2**31 - 1, "ppr")])
def test_the_test_that_ends_a_while_can_wrap(most, expected):
    assert verdicts(query("k = 0\nwhile k < n:\n  k += 3", "1", f"n=1..{most}")) == expected


def test_a_pointer_is_followed_from_name_to_name():
    body = "a = y\nb = y\nfor k in range(n):\n  tl.load(a)\n  a = b\n  b = x\ntl.store(x + pid, 0)"
    assert verdicts(query(body, y="tensor(n)"))[1] == "u"


def test_aliases_of_different_widths_are_refused():
    x, y = (f"tensor(n, dtype={dtype}, storage=s)" for dtype in ("int32", "int8"))
    assert "differ in size" in answer(query("pass", x=x, y=y))["error"]["message"]


def test_a_promise_counts_only_for_loads_in_bounds():
    body = "tl.store(x + tl.load(at + i + 1, mask=i < n), 0, mask=i < n)"
    assert verdicts(query(body, at=INDICES.format(", unique=True"))) == "ruu"


@pytest.mark.parametrize(
    ("rule", "expected"), [("a['x'].shape[0] - 1", "ppp"), ("len(a['x'].shape)", "rpp")]
)
def test_a_heuristic_sees_a_tensor_s_shape(rule, expected):
    asked = query("tl.load(x + B)", above=f"@triton.heuristics({{'B': lambda a: {rule}}})", B=0)
    del asked["args"]["B"]
    assert verdicts(asked) == expected
    del asked["args"]["x"]
    assert "no value is given for `x`" in answer(asked)["error"]["message"]


def test_each_configuration_is_checked():
    tuned = '@triton.autotune([triton.Config({"B": b}) for b in (4, 8)], key=["n"])'
    asked = query("tl.load(x + tl.arange(0, B))", "cdiv(n, B)", "n=4..9", tuned, B=4)
    assert verdicts(asked) == "ppp"
    del asked["args"]["B"]
    example = answer(asked)["in_bounds"]["counterexample"]
    assert (example["at"], example["config"], example["lanes"]) == ({"n": 4}, {"B": 8}, [[4]])


@pytest.mark.parametrize(
    ("name", "check", "repair"),
    [
        ("no mask", "in_bounds", "n % 4 == 0"),
        ("a stride of 0", "race_free", "s >= 1"),
        ("int32 rows", "no_overflow", "m*n <= 2147483648"),
    ],
)
def test_a_repair_suffices(name, check, repair):
    assert answer(asked(name) | {"repair": True})[check]["repair"] == repair
    assert answer(asked(name) | {"assume": [repair]})[check]["verdict"] == "proved"


@pytest.mark.parametrize(
    ("name", "check", "safe"),
    [("a stride of 0", "race_free", {"n": 1, "s": 0}), ("no mask", "in_bounds", {"n": 8})],
)
def test_a_repair_accepts_safe_hints(name, check, safe):
    question = asked(name)
    symbols = {n: each | {"hint": safe.get(n)} for n, each in question["symbols"].items()}
    repair = answer(question | {"symbols": symbols, "repair": True})[check]["repair"]
    assert eval(repair, dict(safe))
    assert answer(question | {"assume": [repair]})[check]["verdict"] == "proved"
