"""Verdicts against Triton's own interpreter."""

import json
from itertools import product
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symshape import answer

from .kernels import CHECKS, query

replay = pytest.importorskip("tests.triton.replay", reason="needs Triton")

LINES = (Path(__file__).parents[1] / "cases" / "triton.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
FEWER = settings(max_examples=settings().max_examples // 3)


def small_points(case, count):
    rng, found = Random(0), []
    while len(found) < count:
        at = {
            name: min(span["max"], span["min"] * rng.choice((1, 2)) + rng.choice((0, 0, 1, 2, 17)))
            for name, span in case["symbols"].items()
        }
        if all(eval(fact, {}, at) for fact in case.get("assume", ())):
            found.append(at)
    return sorted(found, key=lambda at: sum(at.values()))


@pytest.mark.parametrize("name", CASES)
def test_cases(name):
    case = CASES[name]
    result = answer(case | {"timeout_ms": 60_000})
    for check, holds in case["expect"].items():
        assert result[check]["verdict"] == ("proved" if holds else "refuted")
        assert holds or replay.replays(case, check, result[check]["counterexample"])
    for at in small_points(case, 6)[:2]:
        run = replay.Run(case, at)
        faults = zip(CHECKS, (run.strays, run.races, run.wrapped), strict=True)
        assert not [check for check, seen in faults if seen and case["expect"][check]]


def integers(*leaves, operators="+ + - * // % min max where"):
    def combined(parts):
        def spelled(op, a, b, c):
            if op in ("//", "%"):
                return f"({a} {op} {c})"
            if op == "where":
                return f"tl.where({a} < {c}, {a}, {b})"
            return f"tl.{op}imum({a}, {b})" if op in ("min", "max") else f"({a} {op} {b})"

        divisors = st.sampled_from(["2", "3", "m", "n", "(m * n)", "(2 * n)"])
        return st.builds(spelled, st.sampled_from(operators.split()), parts, parts, divisors)

    return st.recursive(st.sampled_from(leaves), combined, max_leaves=4)


@st.composite
def accesses(draw, *leaves):
    index = draw(integers("i", "i", "pid", "n", "m", "(pid * 0 + 1)", *leaves))
    mask = draw(
        st.sampled_from(["i < n", "(j >= 0) & (j < n)", "j < n * m", "j % 2 == 0", "i >= 0"])
    )
    call = draw(
        st.sampled_from(["load(x + j, {})", "store(x + j, 0, {})", "atomic_add(x + j, 1, {})"])
    )
    return [f"j = {index} + 0 * i", f"tl.{call.format(mask)}"]


@st.composite
def kernels(draw):
    lines = draw(accesses()) if draw(st.booleans()) else []
    scalars = integers("pid", "n", "m", operators="+ - // % min")
    match draw(st.sampled_from(["plain", "if", "return", "for", "while"])):
        case "plain":
            lines += draw(accesses())
        case "if":
            lines += ["t = pid", f"if {draw(scalars)} < m:", f"  t = {draw(scalars)}"]
            lines += draw(accesses("t"))
        case "return":
            lines += [f"if {draw(scalars)} >= n:", "  return", *draw(accesses())]
        case "for":
            limits = draw(st.sampled_from(["m", "pid, n, m", "n, pid, -2", "1, 3", "pid % m + 1"]))
            inside = [*draw(accesses("k", "t")), f"t += {draw(st.sampled_from(['1', 'm', 'i']))}"]
            lines += ["t = i", f"for k in range({limits}):", *(f"  {line}" for line in inside)]
            lines += draw(accesses("t")) if draw(st.booleans()) else []
        case "while":
            test = draw(st.sampled_from(["t < n", "t <= n + pid", "(t < n) & (2 * t < m + 4)"]))
            inside = [*draw(accesses("t")), f"t += {draw(st.sampled_from(['1', '2', 'm']))}"]
            lines += [f"t = {draw(scalars)}", f"while {test}:", *(f"  {line}" for line in inside)]
            lines += draw(accesses("t"))
    view = draw(st.sampled_from(["n", "m, n", "m, n, strides=(n + 1, 1)", "n, strides=m"]))
    grid = draw(st.sampled_from(["cdiv(n, 4)", "m"]))
    return query("\n".join(lines), grid, "n=1..5 m=1..3", x=f"tensor({view})", m="m")


def test_random_kernels_at_every_size():
    decided = []
    FEWER(given(kernels())(lambda asked: compare_at_every_size(asked, decided)))()
    assert sum(decided) >= 0.9 * len(decided) > 0


def compare_at_every_size(asked, decided):
    result = answer(asked)
    sizes = ({"n": n, "m": m} for n, m in product(range(1, 6), range(1, 4)))
    decided.extend(result[check]["verdict"] != "unknown" for check in CHECKS)
    for check in CHECKS:
        if example := result[check].get("counterexample"):
            assert replay.replays(asked, check, example)
    if "proved" in (result["in_bounds"]["verdict"], result["race_free"]["verdict"]):
        for run in (replay.Run(asked, at) for at in sizes):
            assert not (run.strays and result["in_bounds"]["verdict"] == "proved")
            assert not (run.races and result["race_free"]["verdict"] == "proved")


@FEWER
@given(integers("i", "pid", "n", "m", "(pid * 2**29)", "n.to(tl.int64)", operators="+ - * // min"))
def test_random_overflows(index):
    asked = query(f"tl.load(x + {index})", "3", "n=46340..46342 m=2..3", m="m")
    finding = answer(asked)["no_overflow"]
    sizes = ({"n": n, "m": m} for n, m in product(range(46340, 46343), (2, 3)))
    wraps = any(replay.Run(asked, at).wrapped for at in sizes)
    assert finding["verdict"] == ("refuted" if wraps else "proved")
