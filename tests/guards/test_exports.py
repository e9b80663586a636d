"""Every export accepts exactly the points that the guards as written accept."""

import copy
import itertools
import json
import pickle
import shutil
import subprocess

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from symshape import GuardSet, InvalidError, ShapeEnv, UnsupportedError, answer, next_power_of_2
from tests.oracles import admissible_points, is_admissible, points, value
from tests.strategies import NAMES, conditions, settings_of

AROUND = list(points({name: {"min": -5, "max": 8} for name in NAMES}))[::7]
EXTREMES = (-(2**63), -(2**63) + 1, -(2**32), -3, -1, 0, 1, 2, 2**31, 3037000500, 2**63 - 1)
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
any_conditions = conditions() | conditions(1, bits=True)
guard_lists = st.lists(any_conditions, max_size=4)


def passes(query, point):
    return is_admissible(query, point) and all(value(g, point) for g in query["guards"])


def exported(setting, guards):
    query = {"op": "guards", "guards": guards, "smtlib": True, "json": True, **setting}
    result = answer(query)
    if "error" in result:
        assert result["error"]["kind"] == "contradiction"
        assert not admissible_points(query)
    return query, None if "error" in result else result


def load_python(source):
    module = {}
    exec(source, module)
    return module


def run_c(source, arity, rows, folder):
    """For each row, what `failed_guard` says. The sanitizer aborts on undefined behaviour."""
    arguments = ", ".join(f"v[{at}]" for at in range(arity))
    (folder / "main.c").write_text(
        f"""{source}
#include <inttypes.h>
#include <stdio.h>
int main(void) {{
    int64_t v[{arity}];
    for (;;) {{
        for (int i = 0; i < {arity}; i++) if (scanf("%" SCNd64, &v[i]) != 1) return 0;
        puts(check({arguments}) ? "passes" : failed_guard({arguments}));
    }}
}}
"""
    )
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -Wno-type-limits -fsanitize=undefined"
    command = ["gcc", *flags.split(), "-fno-sanitize-recover=all", "main.c", "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    done = subprocess.run(folder / "main", input=text, text=True, capture_output=True, check=True)
    return done.stdout.splitlines()


@given(settings_of(most=1), guard_lists)
def test_python_and_json(setting, guards):
    query, result = exported(setting, guards)
    if result:
        check, stored = load_python(result["python"])["check"], GuardSet.from_json(result["json"])
        for point in AROUND:
            assert check(**point) is passes(query, point)
            assert (stored.failed_guard(point) is None) == passes(query, point)
            assert passes({**query, "guards": result["guards"]}, point) == passes(query, point)


@given(settings_of(finite=True, most=1), st.lists(conditions(1), max_size=5))
def test_no_kept_guard_is_redundant(setting, guards):
    query, result = exported(setting, guards)
    for at in range(len(result["guards"]) if result else 0):
        fewer = {**query, "guards": result["guards"][:at] + result["guards"][at + 1 :]}
        assert any(passes(fewer, p) and not passes(query, p) for p in admissible_points(query))


@settings(max_examples=40)
@given(settings_of(most=1), guard_lists)
def test_smtlib(setting, guards):
    query, result = exported(setting, guards)
    if result:
        context = z3.Context()  # a recursive function is defined only once in each
        script = z3.And(*z3.parse_smt2_string(result["smtlib"], ctx=context), context)
        for point in AROUND[::9]:
            values = [(z3.Int(n, context), z3.IntVal(x, context)) for n, x in point.items()]
            pinned = z3.substitute(script, *values)
            assert z3.is_true(z3.simplify(pinned)) == passes(query, point)


@needs_gcc
@settings(max_examples=30)
@given(st.lists(conditions(), min_size=1, max_size=2))
def test_c_is_exact_on_small_values_and_safe_on_all(tmp_path_factory, guards):
    query, result = exported({"symbols": {name: {} for name in NAMES}}, guards)
    far = [dict(zip(NAMES, row, strict=True)) for row in itertools.product(EXTREMES, repeat=3)]
    rows = [point.values() for point in AROUND + far]
    said = run_c(result["c"], 3, rows, tmp_path_factory.mktemp("c"))
    assert [line == "passes" for line in said[: len(AROUND)]] == [passes(query, p) for p in AROUND]
    for point, line in zip(far, said[len(AROUND) :], strict=True):
        assert line != "passes" or passes(query, point)


@needs_gcc
@pytest.mark.parametrize(
    ("guard", "row", "accepted"),
    [
        ("a % b == 0", (-(2**63), -1), True),
        ("a//b > 0", (-(2**63), -1), False),
        ("a*b > 0", (2**32, 2**32), False),
        ("a <= 2**70 and b >= -2**63", (2**63 - 1, -(2**63)), True),
        ("a % 8 == 7 and a > b", (2**63 - 1, -(2**63)), True),
        ("b == 0 or a % b == 0", (5, 0), True),
        ("a//b < 2**64", (1, 0), False),
        ("(a % 8)**2 < 20", (2**40, 0), True),
        ("a << b > 5", (1, 62), True),
        ("a << b > 5", (2, 62), False),
        ("a << b != 7", (1, -1), False),
        ("a >> b == -1", (-(2**63), 2**63 - 1), True),
        ("a ^ b == -1", (-(2**63), 2**63 - 1), True),
        ("next_power_of_2(a) > b", (2**62, 0), True),
        ("next_power_of_2(a) > b", (2**62 + 1, 0), False),
    ],
)
def test_c_at_the_ends_of_int64(tmp_path, guard, row, accepted):
    _, result = exported({"symbols": {"a": {}, "b": {}}}, [guard])
    assert (run_c(result["c"], 2, [row], tmp_path) == ["passes"]) == accepted


@needs_gcc
@settings(max_examples=12)
@given(st.lists(conditions(1, bits=True), min_size=1, max_size=2))
def test_c_with_bits_is_exact_on_small_values_and_agrees_with_python_on_all(
    tmp_path_factory, guards
):
    query, result = exported({"symbols": {name: {} for name in NAMES}}, guards)
    far = list(itertools.product((*EXTREMES, 62, 63, 64), repeat=3))
    rows = [*(point.values() for point in AROUND), *far]
    said = run_c(result["c"], 3, rows, tmp_path_factory.mktemp("c"))
    assert [line == "passes" for line in said[: len(AROUND)]] == [passes(query, p) for p in AROUND]
    check = load_python(result["python"])["check"]
    assert all(line != "passes" or check(*row) for row, line in zip(rows, said, strict=True))


@pytest.mark.parametrize(
    ("guard", "version"),
    [("a & 5 == 1", 1), ("a >> 2 < b", 1), ("a >> b > 1", 2), ("a ^ b < next_power_of_2(a)", 2)],
)
def test_only_a_set_that_needs_it_has_the_new_version(guard, version):
    stored = exported({"symbols": {"a": {}, "b": {}}}, [guard])[1]["json"]
    assert json.loads(stored)["version"] == version
    assert GuardSet.from_json(stored).to_json() == stored


def test_a_power_that_is_too_large_to_compute_fails():
    env = ShapeEnv()
    names = "shift_left", "next_power_of_2", "ValueError"
    k, n, _ = (env.size(name, hint=3) for name in names)
    assert 2**k > next_power_of_2(n)
    check = load_python(env.guards.to_python())["check"]
    assert [check(count, 3, 0) for count in (2, 3, 10**12)] == [False, True, False]
    assert env.guards.failed_guard(dict(zip(names, (10**12, 3, 0), strict=True))) is not None


AWKWARD = (
    *("lambda", "int", "L['x'].size()[0]", "L_x_size_0", "max", "check", "failed_guard", "guard"),
    *("ok", "INT64_MAX", "ss_add", "int64_t", "größe", "ﬁ", "0", "div", "ZeroDivisionError"),
    *('"); import os #', "*/ ??/ \\", "|) (exit)"),
)


@pytest.fixture
def awkward():
    env = ShapeEnv()
    sizes = [env.size(name, hint=5, max=9) for name in AWKWARD]
    env.assume(sizes[2] != 7)
    assert all(abs(size - 4) // sizes[0] < 1 for size in sizes)
    return env.guards


def test_any_name_survives_python(awkward):
    module = load_python(awkward.to_python())
    good = [5] * len(AWKWARD)
    assert module["check"](*good)
    assert module["check"].__code__.co_varnames[3:5] == ("L_x_size_0", "max")
    assert module["failed_guard"](5, 5, 7, *good[3:]).startswith("L['x'].size()[0] != 7 (")
    assert not module["check"](0, *good[1:])


@needs_gcc
def test_any_name_survives_c(awkward, tmp_path):
    good = [5] * len(AWKWARD)
    said = run_c(awkward.to_c(), len(good), [good, [*good[:-2], 10, 5]], tmp_path)
    assert said == ["passes", "*/ ??/ \\ <= 9"]


def test_any_name_survives_smtlib_and_json(awkward):
    solver = z3.Solver()
    solver.from_string(awkward.to_smtlib())
    assert solver.check() == z3.sat
    assert len(solver.model()) >= len(AWKWARD)
    assert GuardSet.from_json(awkward.to_json()) == awkward


def test_a_guard_set_survives_copying_and_pickling(awkward):
    assert copy.deepcopy(awkward) == pickle.loads(pickle.dumps(awkward)) == awkward


VERSION_1 = """{
  "format": "symshape.guards", "version": 1,
  "symbols": [
    {"name": "n", "min": 1, "max": 64, "hint": 8}, {"name": "x[0]", "alias": "x_0"}
  ],
  "assumptions": [{"condition": "n >= x_0", "sources": [{"file": "model.py", "line": 3}]}],
  "guards": [{"condition": "n % x_0 == 0", "sources": [{"file": "model.py", "line": 41}]}]
}"""


@pytest.mark.parametrize(
    "text", [VERSION_1, "\ufeff" + VERSION_1, VERSION_1.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_format_version_1_opens_whole(text):
    guards = GuardSet.from_json(text)
    assert json.loads(guards.to_json()) == json.loads(VERSION_1)
    assert guards.failed_guard({"n": 8, "x[0]": 4}) is None
    assert str(guards.failed_guard({"n": 8, "x[0]": 0})) == "n % x[0] == 0 (model.py:41)"


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        (VERSION_1[:-9], InvalidError, "not JSON"),
        ("[]", InvalidError, "not stored guards"),
        (VERSION_1.replace('"version": 1', '"version": 3'), UnsupportedError, "version 3"),
        (VERSION_1.replace('"guards":', '"gards":'), InvalidError, "guards"),
        (VERSION_1.replace("n % x", "n % y"), InvalidError, r"guards\[0\]: column 5"),
        (VERSION_1.replace('"alias": "x_0"', '"alias": "n"'), InvalidError, "same alias"),
    ],
)
def test_a_damaged_file_says_what_is_wrong(text, error, words):
    with pytest.raises(error, match=words):
        GuardSet.from_json(text)
