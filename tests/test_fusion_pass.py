"""The example's guards, against its rewrites carried out in plain Python."""

import runpy
from itertools import product
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples" / "fusion_pass.py"


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


def arena_after(steps):
    """Each step writes one address from another, and says how."""
    arena = {}
    for target, operation, source in steps:
        arena[target] = operation, arena.get(source, source)
    return arena


def keeps_the_result(rewrite, m, n, ld, out):
    rows = list(product(range(m), range(n)))
    scale = {(i, j): (m * ld + i * n + j, "scale", i * ld + j) for i, j in rows}
    shift = {(i, j): (out + i * n + j, "shift", m * ld + i * n + j) for i, j in rows}
    if rewrite == "fuse":
        fused = (step for at in rows for step in (scale[at], shift[at]))
        return arena_after(fused) == arena_after([*scale.values(), *shift.values()])
    if rewrite == "interchange":
        by_columns = sorted(rows, key=lambda at: at[::-1])
        return arena_after(map(shift.get, by_columns)) == arena_after(shift.values())
    packed = [(i * n + j, "both", i * ld + j) for i, j in rows]
    return arena_after(packed) == {target: (how, source) for target, how, source in packed}


@pytest.mark.parametrize("rewrite", ["fuse", "interchange", "reuse"])
def test_a_rewrite_is_right_wherever_its_guard_holds(example, rewrite):
    check = {}
    exec(example[rewrite].to_python(), check)
    sizes = list(product(range(1, 5), range(1, 5), range(1, 7), range(1, 45)))
    accepted = [at for at in sizes if check["check"](*at)]
    assert all(keeps_the_result(rewrite, *at) for at in accepted)
    assert not all(keeps_the_result(rewrite, *at) for at in sizes)
    assert len(accepted) > len(sizes) / 3 and check["check"](64, 100, 128, 20_000)


def test_the_pass_fits_a_page_and_the_manual_shows_it(example):
    text = EXAMPLE.read_text()
    assert text.count("\n") < 60
    assert text.partition("\n\n")[2] in (EXAMPLE.parents[1] / "docs" / "passes.md").read_text()
    assert "bool check(int64_t m, int64_t n, int64_t ld, int64_t out)" in example["guards"].to_c()
