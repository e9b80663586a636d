"""LSTM, GRU and RNN keep a dynamic length and batch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch._decomp import decomposition_table
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from symshape.torch import ExportError, aoti_compile_and_package, decompose, export
from symshape.torch.exporting.recurrent import keeping_time_axis

from ..checking import Function, assert_agrees, reloaded
from ..deploying.outcomes import refused
from ..deploying.test_runtimes import in_onnxruntime

BATCH, STEPS = Dim("batch", min=1, max=8), Dim("steps", min=1, max=60)
SIZES = [(1, 1), (1, 7), (3, 1), (2, 2), (8, 60)]
LAYERS = {
    "lstm": lambda: nn.LSTM(5, 7, batch_first=True),
    "deep lstm": lambda: nn.LSTM(5, 7, 2, bidirectional=True, proj_size=3),
    "lstm without bias": lambda: nn.LSTM(5, 7, bias=False, proj_size=2, batch_first=True),
    "gru": lambda: nn.GRU(5, 7, 2, dropout=0.5, batch_first=True),
    "gru both ways": lambda: nn.GRU(5, 7, bias=False, bidirectional=True),
    "tanh": lambda: nn.RNN(5, 7, bidirectional=True, batch_first=True),
    "relu": lambda: nn.RNN(5, 7, nonlinearity="relu"),
}


class Around(nn.Module):
    def __init__(self, layer, function):
        super().__init__()
        self.layer, self.function = layer, function

    def forward(self, x):
        return self.function(self.layer, x)


def arguments(layer, batch, steps, with_state):
    x = torch.randn((batch, steps, 5) if layer.batch_first else (steps, batch, 5))
    if not with_state:
        return (x,)
    passes = layer.num_layers * (1 + layer.bidirectional)
    hidden = torch.randn(passes, batch, layer.proj_size or 7)
    return x, (hidden, torch.randn(passes, batch, 7)) if layer.mode == "LSTM" else hidden


def exported(layer, with_state, **options):
    shapes = [{0: BATCH, 1: STEPS} if layer.batch_first else {0: STEPS, 1: BATCH}]
    if with_state:
        shapes.append(({1: BATCH}, {1: BATCH}) if layer.mode == "LSTM" else {1: BATCH})
    example = arguments(layer, 2, 9, with_state)
    program = export(layer, example, dynamic_shapes=tuple(shapes), **options)
    return program, [arguments(layer, *sizes, with_state) for sizes in SIZES]


def export_around(function, steps=STEPS, **options):
    module = Around(LAYERS["lstm"](), function).eval()
    shapes = ({0: BATCH, 1: steps},)
    return module, export(module, (torch.randn(2, 9, 5),), dynamic_shapes=shapes, **options)


def sequences():
    return [(torch.randn(batch, steps, 5),) for batch, steps in SIZES]


def operators(program):
    return {str(node.target) for node in program.graph.nodes}


@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_serves_every_length_and_batch(name, with_state):
    layer = LAYERS[name]().eval()
    program, inputs = exported(layer, with_state)
    assert f"aten.{layer.mode.lower()}.input" in operators(program)
    assert_agrees(program, layer, inputs)
    assert_agrees(reloaded(program), layer, inputs)


@pytest.mark.parametrize("name", LAYERS)
def test_the_loop_that_replaces_a_layer_does_what_it_does(name):
    layer = LAYERS[name]().eval()
    program, inputs = exported(layer, with_state=True)
    decomposed = decompose(reloaded(program))
    assert "scan" in operators(decomposed)
    with torch.no_grad():
        assert_agrees(reloaded(decomposed), layer, inputs)


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_a_later_trace_cannot_unroll_the_steps_of_the_example(name):
    layer = LAYERS[name]().eval()
    program, inputs = exported(layer, with_state=False)
    for each in (reloaded(program), program):
        with pytest.raises(GuardOnDataDependentSymNode, match="needs_symshape_torch_decompose"):
            each.run_decompositions()
    assert_agrees(program, layer, inputs)


@pytest.mark.parametrize("name", ["lstm", "gru both ways"])
def test_an_unbatched_sequence(name):
    layer = LAYERS[name]().eval()
    program = export(layer, (torch.randn(1, 5),), dynamic_shapes=({0: STEPS},))
    assert_agrees(reloaded(program), layer, [(torch.randn(n, 5),) for n in (1, 2, 60)])


def without_gradients(layer, x):
    with torch.no_grad():
        return layer(x)[0] + 1


USES = {
    "a derived length": lambda layer, x: (y := layer(x[:, ::2])[0]).sum(1) / y.shape[1],
    "a view that needs its strides": lambda layer, x: layer(x)[0].transpose(0, 1).view(-1, 7),
    "the last step": lambda layer, x: layer(x)[0][:, -1],
    "only the state": lambda layer, x: layer(x)[1][0],
    "twice": lambda layer, x: layer(x.flip(1), layer(x)[1])[0],
    "in a block": without_gradients,
    "asking for gradients": lambda layer, x: (y := layer(x)[0]) + y.requires_grad,
}


@pytest.mark.parametrize("name", USES)
def test_a_layer_within_a_model(name):
    module, program = export_around(USES[name])
    assert_agrees(reloaded(program), module, sequences())


def test_a_table_may_keep_the_layer_or_name_pytorchs_own_rule():
    module, program = export_around(USES["a derived length"])
    kept = reloaded(decompose(program, {}))
    assert "aten.lstm.input" in operators(kept)
    assert_agrees(kept, module, sequences())
    with pytest.raises(GuardOnDataDependentSymNode):
        kept.run_decompositions()
    with torch.no_grad():
        assert_agrees(decompose(kept, torch.export.default_decompositions()), module, sequences())


def test_the_loop_in_onnxruntime():
    module, program = export_around(USES["a derived length"])
    assert not list(refused(in_onnxruntime(decompose(program)), module, sequences()))


def test_the_loop_in_aotinductor(tmp_path):
    module = Around(
        nn.LSTM(5, 7, 2, bidirectional=True, batch_first=True),
        lambda layer, x: layer(torch.cat([x, x])[:, ::2])[0].relu(),
    ).eval()
    program = export(module, (torch.randn(2, 9, 5),), dynamic_shapes=({0: BATCH, 1: STEPS},))
    path = aoti_compile_and_package(program, package_path=f"{tmp_path}/model.pt2")
    assert not list(refused(torch._inductor.aoti_load_package(path), module, sequences()))


def test_dropout_between_layers_is_kept_in_training():
    layer = nn.GRU(5, 7, 2, dropout=1.0)  # which drops everything, so nothing is random
    program, inputs = exported(layer, with_state=False)
    with torch.no_grad():
        assert_agrees(decompose(program), layer, inputs)


def test_autocast_is_refused_since_its_dtypes_depend_on_the_machine():
    def mixed(layer, x):
        with torch.autocast("cpu"):
            return layer(x)[0].float()

    with pytest.raises(ExportError, match="`lstm` was traced for"):
        export(
            Around(LAYERS["lstm"](), mixed), (torch.randn(1, 2, 5),), dynamic_shapes=({1: STEPS},)
        )


def test_a_strict_export():
    module, program = export_around(USES["a derived length"], strict=True)
    assert_agrees(reloaded(program), module, sequences())


def test_the_program_can_be_trained():
    module, program = export_around(USES["the last step"])
    x = torch.randn(3, 4, 5, requires_grad=True)
    ours, eager = (torch.autograd.grad(run(x).sum(), x) for run in (program.module(), module))
    torch.testing.assert_close(ours, eager)


def test_an_empty_sequence_is_refused_as_in_eager_mode():
    with pytest.raises(ExportError) as refusal:
        export_around(lambda layer, x: layer(x[:, 2:])[0])
    assert refusal.value.failing_at["steps"] <= 2
    with pytest.warns(UserWarning, match="refuses steps=0"):
        module, program = export_around(USES["only the state"], Dim("steps"))
    assert_agrees(program, module, sequences())


def test_a_branch_on_the_output_follows_its_real_values():
    def branching(layer, x):
        y = layer(x)[1][0].abs()
        return x + 1 if ((y > 1e-9) & (y < 1)).sum().item() == y.numel() else x

    with pytest.raises(ExportError, match="depends on the data") as refusal:
        export_around(branching)
    assert "==" in refusal.value.guard and "torch._check" in refusal.value.fix


def test_pytorch_keeps_its_own_rules_elsewhere():
    def stock_length():
        shapes = ({1: Dim.AUTO},)
        program = torch.export.export(
            LAYERS["gru"](), (torch.randn(2, 3, 5),), dynamic_shapes=shapes
        )
        return str(program.graph.output_node().args[0][0].meta["val"].shape[1])

    operator = torch.ops.aten.gru.input
    before = dict(operator.py_kernels), decomposition_table[operator]
    with keeping_time_axis(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(stock_length).result() == "3"
    export(Function(torch.relu), (torch.ones(2),))
    assert (operator.py_kernels, decomposition_table[operator]) == before
