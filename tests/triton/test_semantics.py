"""Where Triton is not Python, or a launch is not its text. Each is held to Triton's compiler."""

import pytest

from symshape import answer

from .kernels import query
from .oracle.asserting import agrees
from .oracle.faults import CHECKS

LARGE = {"x": "tensor(m, n)", "sizes": {"m": (1, 2**17), "n": (1, 2**17)}, "grid": "m"}
ONE_PROGRAM = {"grid": "1"}
BYTES = {"at": 'tensor(8, dtype="uint8")', "x": "tensor(256)", "grid": "1"}
SLOTS = 'tensor(n, dtype="int32", min=0, max=n - 1{})'
TILE = "r = tl.arange(0, 4)[:, None]\nc = tl.arange(0, 4)[None, :]\np = x + pid * 16\n"
TILES = {"x": "tensor(n, 4, 4)", "grid": "n"}
ROW = {"x": "tensor(m, n)", "sizes": {"m": (1, 9)}, "grid": "m"}
SWEEP = "for k in range(0, n, 4):\n    j = k + tl.arange(0, 4)\n    p = x + pid * n\n"


def jitted(head, *lines):
    return "\n    ".join((f"@triton.jit\ndef {head}:", *lines))


def heuristic(name, rule):
    return f"@triton.heuristics({{'{name}': lambda a: {rule}}})"


def tuned(*blocks, options="key=['n']"):
    configs = ", ".join(f"triton.Config({{'B': {block}}})" for block in blocks)
    return f"@triton.autotune([{configs}], {options})"


def widening(rule):
    body = "row = pid\nif WIDE:\n    row = row.to(tl.int64)\ntl.store(x + row * n, 0.0)"
    return body, {**LARGE, "decorators": heuristic("WIDE", rule), "WIDE": ...}


def pruning(key):
    above = "def fit(configs, named, **more):\n    n = (named | more)['n']\n"
    above += "    return [c for c in configs if c.kwargs['B'] <= n]"
    decorators = tuned(1, 8, options=f"key={key}, prune_configs_by={{'early_config_prune': fit}}")
    options = {"above": above, "decorators": decorators, "B": ..., **ONE_PROGRAM}
    return "tl.load(x + tl.arange(0, B))", options


# Each has the checks that fail, a kernel's body, and how it is launched.
CONSTEXPRS = {
    "a right threshold": ("", *widening("a['x'].numel() >= 2**31")),
    "a wrong threshold": ("no_overflow", *widening("a['n'] >= 2**31")),
    "bools add": ("in_bounds", "tl.load(x + ((N > 4) + (N > 5)))", {"x": "tensor(2)", "N": "n"}),
    "a bool's inverse": ("in_bounds", "if ~(N > 4):\n    tl.load(x + i)", {"N": "n"}),
    "or": ("in_bounds", "tl.load(x + (N - 1 or 0) * 2)", {"N": "n"}),
    "and": ("", "tl.load(x + (N > 1 and N // (N - 1) - 1))", {"N": "n"}),
    "a choice": (
        "in_bounds",
        "S: tl.constexpr = -1 if N > 4 else 0\ntl.load(x + S // 2)",
        {"N": "n"},
    ),
    "an assignment": ("", "s = -1 if N > 4 else 0\ntl.load(x + s // 2)", {"N": "n"}),
    "an argument of 1": ("in_bounds", "tl.load(x + (n - 2) // 2)"),
    "a typed argument of 1": ("", "tl.load(x + (n - 2) // 2)", {"n": ("tl.int32", "n")}),
    "1 has no methods": ("well_formed", "tl.load(x + n.to(tl.int64) - 1)"),
    "1 is not carried": ("well_formed", "while n > 4:\n    n -= 4\ntl.load(x + n - 1)"),
    "a comprehension leaks": ("in_bounds", "_ = [pid for pid in (8, 9)]\ntl.load(x + pid)"),
    "an empty static loop": ("", "for k in tl.static_range(0):\n    tl.load(x - 1)"),
    "a static loop leaves a name": (
        "in_bounds",
        "for k in tl.static_range(9):\n    if k == 0:\n        S = 1000\ntl.load(x + S)",
        {"above": "S = tl.constexpr(0)"},
    ),
    "a block's type": ("in_bounds", "if i.dtype != i.type:\n    tl.load(x - 1)"),
    "one result": (
        "in_bounds",
        "tl.load(x + f(True) // 2)",
        {"above": jitted("f(A)", "if A:", "    return -1", "else:", "    return 0")},
    ),
    "a dead result": (
        "",
        "tl.load(x + f(True) // 2)",
        {"above": jitted("f(A)", "if A:", "    return -1", "return 0")},
    ),
}
TYPES = {
    "an int is 32 bits": (
        "no_overflow",
        "tl.load(x + pid * s)",
        {"x": "tensor(2, n)", "s": ("int", "n"), "sizes": {"n": (2**31, 2**33)}, "grid": "2"},
    ),
    "a type in a string": ("", "tl.load(x + pid * s)", {**LARGE, "s": ('"i64"', "n")}),
    "items are tensors": (
        "no_overflow",
        "tl.load(x + (s[0] * s[1] - 1))",
        {**LARGE, "s": "(m, n)"},
    ),
    "2**31 is unsigned": (
        "race_free",
        "s = S\ntl.store(x + pid * s, 0.0)",
        {"x": "tensor(3, 2**31)", "S": "2**31", "grid": "3"},
    ),
    "uint64 to int64": (
        "in_bounds",
        "j = (pid.to(tl.uint64) - 1).to(tl.int64)\ntl.load(x + j, j < n)",
    ),
    "a maximum widens": ("in_bounds", "tl.load(x + tl.max(tl.load(at + i), 0) * 4)", BYTES),
    "a minimum of three": ("", "tl.load(x + min(7, 300, tl.load(at)))", BYTES),
    "other is a bool": ("", "tl.load(x + tl.load(at + i, i < 2, other=True))", BYTES),
    "a byte wraps": ("", "tl.load(x + tl.load(at) * 4)", BYTES),
    "an int64 hash": (
        "no_overflow",
        "tl.load(x + i.to(tl.int64) * 0x4E3779B97F4A7C15 % n)",
    ),
    "a loop's last step": (
        "no_overflow",
        "for k in range(n - 1, n, 4):\n    tl.load(x + k)",
        {"sizes": {"n": (2, 2**31 - 1)}, **ONE_PROGRAM},
    ),
    "a step that is not a constexpr": (
        "in_bounds",
        "p = x + n\nfor k in range(n, 0, s):\n    p -= 1\ntl.load(p)",
        {"s": "-1"},
    ),
}
WRAPPERS = {
    "pruning by the key": ("", *pruning(["n"])),
    "a heuristic wins": (
        "in_bounds",
        "tl.load(x + tl.arange(0, B))",
        {"x": "tensor(4)", "decorators": f"{tuned(4)}\n{heuristic('B', 8)}", "B": ...},
    ),
    "a heuristic branches": (
        "",
        "tl.load(x + tl.arange(0, B))",
        {"decorators": heuristic("B", "8 if a['n'] >= 8 else 1"), "B": ...},
    ),
    "Triton's own power of 2": (
        "",
        "j = tl.arange(0, B)\ntl.load(x + j, j < n)",
        {"decorators": heuristic("B", "triton.next_power_of_2(a['n'])"), "B": ...},
    ),
    "one configuration asserts": (
        "",
        "tl.static_assert(B < 8)\ntl.load(x + tl.arange(0, B))",
        {"x": "tensor(4)", "decorators": tuned(4, 8), "B": ...},
    ),
}
LANES = {
    "in place": ("", "tl.store(x + i, tl.load(x + i, i < n) * 2, i < n)"),
    "a transpose": (
        "lane_race_free",
        f"{TILE}tl.store(p + r * 4 + c, 1.0)\ntl.load(p + c * 4 + r)",
        TILES,
    ),
    "a barrier": (
        "",
        f"{TILE}tl.store(p + r * 4 + c, 1.0)\ntl.debug_barrier()\ntl.load(p + c * 4 + r)",
        TILES,
    ),
    "a barrier in some programs": (
        "lane_race_free",
        f"{TILE}tl.store(p + r * 4 + c, 1.0)\nif pid < 3:\n    tl.debug_barrier()\n"
        "tl.load(p + c * 4 + r)",
        TILES,
    ),
    "the next iteration": (
        "lane_race_free",
        f"{TILE}for k in range(n):\n    tl.store(p + r * 4 + c, 1.0)\n    tl.debug_barrier()\n"
        "    tl.load(p + c * 4 + r)",
        TILES,
    ),
    "two barriers a turn": (
        "",
        f"{TILE}for k in range(n):\n    tl.store(p + r * 4 + c, 1.0)\n    tl.debug_barrier()\n"
        "    tl.load(p + c * 4 + r)\n    tl.debug_barrier()",
        TILES,
    ),
    "a sweep": ("", f"{SWEEP}    tl.store(p + j, tl.load(p + j, j < n), j < n)", ROW),
    "a shift": (
        "lane_race_free",
        f"{SWEEP}    tl.store(p + j, tl.load(p + j + 1, j + 1 < n), j < n)",
        ROW,
    ),
    "one value": ("", "tl.store(x + pid + 0 * i, 1.5)"),
    "one value for each address": (
        "",
        "j = tl.minimum(i, n - 1)\ntl.store(x + j, tl.exp(tl.load(y + j)))",
        {"y": "tensor(n)"},
    ),
    "masked lanes hold any value": (
        "lane_race_free",
        "tl.store(x + pid + 0 * i, tl.load(y + 0 * i, i % 2 == 0, other=1.0))",
        {"y": "tensor(n)"},
    ),
    "many values": ("lane_race_free", "tl.store(x + pid + 0 * i, i)"),
    "atomics": ("", "tl.atomic_add(x + 0 * i, 1.0)"),
    "repeated slots": (
        "lane_race_free",
        "tl.store(x + tl.load(at + i, i < n), i, i < n)",
        {"at": SLOTS.format(""), **ONE_PROGRAM},
    ),
    "unique slots": (
        "",
        "tl.store(x + tl.load(at + i, i < n), i, i < n)",
        {"at": SLOTS.format(", unique=True")},
    ),
}
FORM = {
    "a tall grid": ("well_formed", "pass", {"grid": "1, n * 66"}),
    "a grid at its limit": ("", "pass", {"grid": "1, 1, n + 64535"}),
    "a wide grid": ("well_formed", "pass", {"grid": "n * 2**22"}),
    "a block masks a scalar": ("well_formed", "tl.load(x, i < n)"),
    "a block at one address": ("well_formed", "tl.store(x + pid, tl.zeros((4,), tl.float32))"),
    "a block added at one address": ("well_formed", "tl.atomic_add(x, i * 1.0)"),
    "three lanes": ("well_formed", "tl.load(x + tl.arange(0, 3), False)"),
    "any number of lanes": ("well_formed", "tl.load(x + tl.arange(0, N))", {"N": "n"}),
    "too many lanes": (
        "well_formed",
        "j = tl.arange(0, B)",
        {"B": "next_power_of_2(n)", "sizes": {"n": (2**20 + 1, 2**21)}},
    ),
    "a live division": ("well_formed", "tl.store(x + i, 9 // (n - 1 - i), i < n)"),
    "a masked division": ("", "tl.store(x + i, 9 // (n - i), i < n)"),
    "a division that is not chosen": ("", "tl.store(x + i, tl.where(i > 0, 9 // i, 0), i < n)"),
    "a division behind a test that wraps": (
        "well_formed",
        "b = i.to(tl.int8)\ntl.store(x + i, tl.where(b + 127 < 0, 9 // (i - 1), 0), i < n)",
    ),
    "a true assumption": ("", "tl.assume(pid * 4 < n)"),
    "a false assumption proves nothing": (
        "in_bounds well_formed",
        "tl.assume(n < 0)\ntl.load(x + n)",
    ),
    "a ragged run": ("well_formed", "j = tl.multiple_of(i % n, 4)", {"grid": "n"}),
    "whole runs": (
        "",
        "j = tl.max_contiguous(tl.multiple_of(i % (4 * n), 4), 4)",
        {"grid": "2 * n"},
    ),
    "an aligned pointer": ("", "p = tl.multiple_of(x + i, 16)"),
    "a pointer that is not": ("well_formed", "p = tl.multiple_of(x + i + 1, 16)"),
    "not constant": ("well_formed", "j = tl.max_constancy(i // 2, 4)"),
}
KERNELS = CONSTEXPRS | TYPES | WRAPPERS | LANES | FORM


NEVER_PROVED = {
    "an integer as fp8": ("well_formed", "v = i.to(tl.float8e5)"),
    "a mask that a run-time branch sets": (
        "in_bounds",
        "mask = None\nif n % 4:\n    mask = i < n\ntl.load(x + i, mask)",
    ),
    "a step that is an item": (
        "in_bounds",
        "p = x + n\nfor k in range(n, 0, S[0]):\n    p -= 1\ntl.load(p)",
        {"S": "(-1,)"},
    ),
}


@pytest.mark.parametrize("name", NEVER_PROVED)
def test_what_the_compiler_treats_oddly_is_not_proved(name):
    check, body, *options = NEVER_PROVED[name]
    assert agrees(body, unknown=CHECKS, **dict(*options))[check] != "proved"


def test_an_offset_that_wraps_back_onto_the_tensor_is_not_refuted():
    body = "a = 2**32\nb = 2**31\ntl.load(x + a * b)"
    assert agrees(body, unknown="in_bounds")["in_bounds"] == "unknown"


def test_a_hint_in_a_branch_speaks_of_the_value_wherever_it_is():
    result = answer(query("j = i + n\nif n % 4 == 0:\n  j = tl.multiple_of(j, 4)"))
    assert result["well_formed"]["verdict"] == "refuted"


@pytest.mark.parametrize("name", KERNELS)
def test_verdicts_agree_with_ttir(name):
    refuted, body, *options = KERNELS[name]
    agrees(body, refuted=refuted, **dict(*options))
