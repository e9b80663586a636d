"""The recorded and reported cases of `tests/cases`."""

import ast
import json
import math
import os
import random
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symshape import answer, parse_kernel
from tests import loop_nests, oracles
from tests.oracles import is_admissible, value

FILES = sorted((Path(__file__).parent.parent / "cases").glob("*.jsonl"))
MAX_ELEMENTS = 20_000  # of a view whose addresses are listed


def load(name):
    (path,) = (path for path in FILES if path.stem == name)
    return [json.loads(line) for line in path.read_text().splitlines()]


def some_points(case, count=12):
    rng = random.Random(0)

    def draw(spec):
        low = spec.get("min", min(spec.get("max", 0), 0) - 20)
        return min(low + rng.randrange(rng.choice((3, 20, 200))), spec.get("max", math.inf))

    hints = {name: spec.get("hint", draw(spec)) for name, spec in case["symbols"].items()}
    drawn = [{name: draw(spec) for name, spec in case["symbols"].items()} for _ in range(count)]
    return [point for point in (hints, *drawn) if is_admissible(case, point)]


def count(text, *kinds):
    return sum(isinstance(node, kinds) for node in ast.walk(ast.parse(text)))


def check_verdict(case, result, truth, expected):
    assert result["verdict"] == expected or (expected is None and result["verdict"] != "unknown")
    if result["verdict"] == "sometimes":
        assert is_admissible(case, result["true_at"]) and truth(result["true_at"])
        assert is_admissible(case, result["false_at"]) and not truth(result["false_at"])
    else:
        assert all(truth(p) == (result["verdict"] == "always") for p in some_points(case, 3))


def check_collision(case, result, first, second, expected):
    assert (
        result["verdict"]
        in {None: ("proved", "refuted"), True: "proved", False: "refuted"}[expected]
    )
    if example := result.get("counterexample"):
        at, (i, j) = example["at"], example["indices"]
        assert is_admissible(case, at)
        assert oracles.address(first, at, i) == oracles.address(second, at, j)
        assert first is not second or i != j
    elif expected is None:
        for point in some_points(case, 3):
            views = [oracles.concrete(view, point) for view in (first, second)]
            if all(math.prod(sizes) <= MAX_ELEMENTS for sizes, _, _ in views):
                a, b = (oracles.addresses(*view) for view in views)
                assert len(set(a)) == len(a) if first is second else set(a).isdisjoint(b)


def check_prove(case, result, expect):
    if not (expect.get("unknown_ok") and result["verdict"] == "unknown"):
        check_verdict(case, result, lambda p: value(case["claim"], p), expect.get("verdict"))


def check_simplify(case, result, expect):
    costly = (ast.FloorDiv, ast.Mod, ast.Call, ast.IfExp)
    assert count(result["expr"], *costly) <= expect.get("at_most", count(case["expr"], *costly))
    assert "min" not in expect or result["min"] >= expect["min"]
    for point in some_points(case) + ([expect["at"]] if "at" in expect else []):
        expected = value(case["expr"], point)
        assert value(result["expr"], point) == expected
        assert result["min"] is None or result["min"] <= expected
        assert result["max"] is None or expected <= result["max"]


def check_layout(case, result, expect):
    for name in oracles.layout([], []):
        condition = result[name]["condition"]
        check_verdict(case, result[name], lambda p, c=condition: value(c, p), expect.get(name))
    for point in some_points(case, 1):
        for name, truth in oracles.layout(*oracles.concrete(case, point)[:2]).items():
            assert value(result[name]["condition"], point) == truth
        assert value(result["numel"], point) == math.prod(oracles.concrete(case, point)[0])
    check_collision(case, result["non_overlapping"], case, case, expect.get("non_overlapping"))


def check_overlap(case, result, expect):
    check_collision(case, result["disjoint"], case["a"], case["b"], expect.get("disjoint"))


def nearby_points(case):
    """Random sizes seldom pass a model's guards, so move the hints one symbol at a time too."""
    hints = {name: spec.get("hint", spec.get("min", 0)) for name, spec in case["symbols"].items()}
    moved = [{**hints, name: at} for name in hints for at in range(40)]
    return [point for point in moved if is_admissible(case, point)]


def check_guards(case, result, expect):
    kept = result["guards"]
    assert result["irredundant"]
    points = some_points(case, 200) + nearby_points(case)
    for point in points:
        assert all(value(g, point) for g in case["guards"]) == all(value(g, point) for g in kept)
    if "at_most" in expect:
        assert sum(count(guard, ast.Compare) for guard in kept) <= expect["at_most"]
    else:  # Each guard must be the only one to fail somewhere.
        failures = {tuple(guard for guard in kept if not value(guard, point)) for point in points}
        assert {(guard,) for guard in kept} <= failures


def check_deps(case, result, expect):
    shapes = (
        f'{name}: "int64[{", ".join(map(str, dims))}]"' for name, dims in case["buffers"].items()
    )
    parameters = ", ".join((*(f"{name}: int" for name in case["symbols"]), *shapes))
    kernel = parse_kernel(f"def kernel({parameters}):\n{textwrap.indent(case['source'], ' ')}")
    checks = {**result["parallel"], "": result["in_bounds"]}
    for key, holds in {**expect["parallel"], "": expect.get("in_bounds")}.items():
        assert holds is None or checks[key]["verdict"] == ("proved" if holds else "refuted")
        example = checks[key].get("counterexample")
        if example and max(example["at"].values()) < 10:
            assert is_admissible(case, example["at"])
            log = loop_nests.events(kernel, example["at"], example.get("contents"))
            racy = {loop.var.name for loop in loop_nests.racy_loops(log)}
            assert key in racy if key else not all(event.in_bounds for event in log)


@pytest.mark.parametrize("name", [path.stem for path in FILES if path.stem != "triton"])
def test_every_case_is_answered_rightly(name):
    """The Triton cases have tests of their own, with Triton's interpreter."""
    for case in load(name):
        result = answer({**case, "timeout_ms": 20_000})
        assert result["id"] == case["id"]
        try:
            globals()[f"check_{case['op']}"](case, result, case.get("expect", {}))
        except (AssertionError, KeyError) as failure:
            failure.add_note(f"{case['id']}: {result}")
            raise


def test_nearly_all_recorded_claims_are_settled_without_z3():
    stages = [answer(case)["by"] for case in load("models_prove")]
    assert sum(stage.startswith("z3") for stage in stages) <= 0.01 * len(stages)


def test_answers_depend_on_neither_the_process_nor_the_order_nor_threads():
    cases = [case for path in FILES for case in load(path.stem)[::9]] + load("views")
    cases = [{**case, "timeout_ms": 60_000} for case in cases if case["id"] != "reported/cubes"]
    script = (
        "import json, symshape; print(json.dumps([*map(symshape.answer, json.loads(input()))]))"
    )
    backwards = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps(cases[::-1]),
        env={**os.environ, "PYTHONHASHSEED": "7"},
        text=True,
        capture_output=True,
        check=True,
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, cases)) == json.loads(backwards.stdout)[::-1]
