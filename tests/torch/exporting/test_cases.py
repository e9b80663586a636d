"""Realistic modules: each is right on its whole range, or refused at its own branch."""

import linecache
import runpy
from pathlib import Path

import pytest
import torch

from symshape.torch import ExportError, audit, export

from ..cases import CASES, USER_BRANCHES
from ..checking import assert_agrees, reloaded


@pytest.mark.parametrize("name", [name for name in CASES if name not in USER_BRANCHES])
def test_the_saved_program_equals_eager_mode(name):
    module, example, shapes, others = CASES[name]()
    program = reloaded(export(module, example, dynamic_shapes=shapes))
    assert type(program) is torch.export.ExportedProgram
    assert_agrees(program, module, others)
    assert audit(program).rejected == ()


@pytest.mark.parametrize(
    ("name", "code", "guard", "failing_at", "fix"),
    [
        ("pad_if_needed", "if x.shape[1] % 8:", "T % 8 != 0", {"T": 16}, "x.shape[1] % 8 != 0"),
        ("python_chunk_loop", "x.split(16, 1)", "(T + 15)//16 == 3", {"T": 17}, "min=33, max=48"),
        (
            "moe_skip_empty",
            "if idx.numel() > 0:",
            "idx.shape[0] >= 1",
            {"idx.shape[0]": 0},
            "torch._check(idx.shape[0] >= 1)",
        ),
    ],
)
def test_a_branch_is_refused_at_its_line(name, code, guard, failing_at, fix):
    module, example, shapes, _ = CASES[name]()
    with pytest.raises(ExportError) as caught:
        export(module, example, dynamic_shapes=shapes)
    error = caught.value
    assert code in linecache.getline(*error.source) and code in str(error)
    assert (error.origin, error.guard, error.failing_at) == ("user", guard, failing_at)
    assert fix in error.fix
    if error.dims:
        program = export(module, example, dynamic_shapes=({1: error.dims["T"]},))
        same_side = {"pad_if_needed": range(13, 256, 8), "python_chunk_loop": range(33, 49)}[name]
        assert_agrees(program, module, [(torch.randn(2, n, 8),) for n in same_side])


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "rescue_export.py"))
    output = capsys.readouterr().out
    assert "torch.export.export fails" in output and "rejects no size in range" in output
    assert "your code branches on `frames % 8 != 0`" in output
