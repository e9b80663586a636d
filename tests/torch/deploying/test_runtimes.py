"""onnxruntime and AOTInductor. A build is slow, so each has many kinds of operator."""

import io

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from symshape import InvalidError
from symshape.torch import ExportError, aoti_compile_and_package, decompose, export

from ..cases import CASES
from ..checking import Function, export_rows, reloaded, rows
from .kinds import HAZARDS, KINDS
from .outcomes import all_kinds, refused, refused_rows

SIZES = range(27)
OUTSIDE = [0, 25, 26]


def in_onnxruntime(program):
    onnxruntime = pytest.importorskip("onnxruntime", reason="this needs the `[onnx]` extra")
    model = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def run(*tensors):
        feed = {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}
        return [torch.tensor(each) for each in session.run(None, feed)]

    return run


def built_by_pytorch(program, folder):
    path = torch._inductor.aoti_compile_and_package(program, package_path=f"{folder}/model.pt2")
    return torch._inductor.aoti_load_package(path)


@pytest.fixture(scope="module")
def kinds():
    return export_rows(all_kinds, 1, 24, 4)


def test_onnx_serves_the_range_and_refuses_the_rest(kinds):
    assert refused_rows(in_onnxruntime(reloaded(kinds)), all_kinds, SIZES) == OUTSIDE


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_onnx_checks_guards_whatever_the_output(dtype):
    def function(x):
        return (x * 9 if x.shape[0] > 1 and x.shape[0] % 3 else x).to(dtype)

    program = export(Function(function), (rows(5),), dynamic_shapes=({0: Dim.AUTO},))
    run = in_onnxruntime(decompose(program))
    assert refused_rows(run, function, range(10)) == [0, 1, 3, 6, 9]


@pytest.mark.parametrize("name", ["window_roundtrip", "kv_sliding", "mha_min1"])
def test_a_realistic_module_in_onnx(name):
    module, example, shapes, others = CASES[name]()
    run = in_onnxruntime(export(module, example, dynamic_shapes=shapes))
    assert not list(refused(run, module, others))


def test_pytorchs_own_build_is_never_wrong(kinds, tmp_path):
    run = built_by_pytorch(reloaded(kinds), tmp_path)
    assert refused_rows(run, all_kinds, SIZES) == OUTSIDE


def test_pytorchs_own_build_refuses_what_it_assumed_away(tmp_path):
    names = ("squeeze", "aligned grid", "write through a copy", "window past the end")

    def function(x):
        return {name: HAZARDS[name](x) for name in names}

    run = built_by_pytorch(export_rows(function, 1, 24, 8, strict=True), tmp_path)
    assert {1, *OUTSIDE} <= set(refused_rows(run, function, SIZES)) < set(SIZES)


def test_our_build_serves_the_range(tmp_path):
    weights = torch.randn(8, 4, 3, 3)

    def function(x):
        heads = x.view(1, -1, 2, 2).transpose(1, 2)
        attention = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        images = x[:, None, None].expand(-1, 3, 5, -1).permute(0, 3, 1, 2)
        return all_kinds(x) | {
            "attention": attention.transpose(1, 2).reshape(-1, 4),
            "convolution": F.conv2d(images + 1, weights, padding=1).relu(),
            **{name: HAZARDS[name](x) for name in ("aligned grid", "long roll")},
        }

    program = reloaded(export_rows(function, 1, 24, 4))
    before = str(program)
    path = tmp_path / "built" / "model.pt2"
    assert aoti_compile_and_package(program, package_path=path) == path
    assert str(program) == before
    run = torch._inductor.aoti_load_package(str(path))
    assert refused_rows(run, function, SIZES) == OUTSIDE


@pytest.mark.parametrize(
    ("program", "failing"),
    [
        (lambda: export_rows(HAZARDS["squeeze"], 1, 24, 8), {1}),
        (lambda: export_rows(HAZARDS["window past the end"], 2, 24, 8), {2, 3}),
        (
            lambda: torch.export.export(
                Function(KINDS["adaptive mean"]),
                (rows(8),),
                dynamic_shapes=({0: Dim("n", min=4, max=24)},),
            ),
            {4, 5},
        ),
    ],
)
def test_a_build_that_would_lose_a_size_is_refused(program, failing):
    stream = io.BytesIO()
    with pytest.raises(ExportError, match="cannot compile for all of") as caught:
        aoti_compile_and_package(program(), package_path=stream)
    assert caught.value.failing_at["x.shape[0]"] in failing
    assert not stream.getvalue()


def test_the_package_must_be_a_pt2_file(kinds):
    with pytest.raises(InvalidError, match=r"must end in \.pt2"):
        aoti_compile_and_package(kinds, package_path="model.so")
