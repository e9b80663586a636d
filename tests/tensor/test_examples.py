import runpy
from pathlib import Path

import pytest

from symshape import SymTensor

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(capsys):
    def run(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_attention_kv_cache(run_example):
    lines = run_example("attention_kv_cache.py")
    assert "merging the heads is free if: tokens == 1" in lines
    assert [line.split(": ")[1] for line in lines[3:]] == [*["proved"] * 3, "refuted", "0"]


def test_hidden_copies(run_example):
    assert run_example("hidden_copies.py") == [
        "reshape from rank 5 to 4 copies: always",
        "conv2d with [32, 8, 3, 3] converts its input: always",
        "reshape from rank 4 to 2 copies: always",
        "logits: SymTensor(sizes=[batch, 10], strides=[10, 1])",
        "guards recorded: 0",
    ]


def test_custom_operator(run_example):
    try:
        lines = run_example("custom_operator.py")
    finally:
        del SymTensor.swiglu
    assert lines[0] == "cpu: contiguous always"
    assert lines[1].startswith("cuda: contiguous sometimes")
    assert "CUDA          fused_kernel" in lines


def test_the_benchmarks_models_give_pytorchs_sizes_with_no_more_guards():
    pytest.importorskip("torch", reason="compares with FakeTensorMode")
    from benchmarks import tracing

    for model in tracing.MODELS:
        ours, theirs = tracing.ours(model, 0, cold=False), tracing.theirs(model)
        assert ours.sizes == theirs.sizes and ours.guards <= theirs.guards
