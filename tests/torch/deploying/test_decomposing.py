"""Save, load and both decompositions: PyTorch's is never wrong, and ours keeps the range."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from symshape.torch import ExportError, decompose, export, export_all

from ..cases import CASES, USER_BRANCHES
from ..checking import Binary, Function, export_rows, reloaded, rows
from .kinds import HAZARDS, KINDS, LAYOUTS
from .outcomes import graph_alone, refused, refused_rows

_aten = torch.ops.aten
SIZES = range(27)
OUTSIDE = [0, 25, 26]


@pytest.mark.parametrize("name", [name for name in CASES if name not in USER_BRANCHES])
def test_a_realistic_module(name):
    module, example, shapes, others = CASES[name]()
    program = reloaded(export(module, example, dynamic_shapes=shapes))
    assert not list(refused(reloaded(decompose(program)).module(), module, others))
    theirs = program.run_decompositions().module()
    assert len(list(refused(theirs, module, others))) < len(others)


@pytest.mark.parametrize("name", KINDS | LAYOUTS)
def test_a_kind_of_operator(name):
    function = (KINDS | LAYOUTS)[name]
    program = reloaded(export_rows(function, 1, 24, 4))
    for each in (program, decompose(program), program.run_decompositions()):
        assert refused_rows(graph_alone(each), function, SIZES) == OUTSIDE


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [
        ("squeeze", True),
        ("squeezed and reshaped", True),
        ("uneven parts", True),
        ("long roll", True),
        ("aligned interpolation", True),
        ("aligned grid", True),
        ("transform of a fixed length", False),
        ("write through a copy", False),
        ("broadcast at some sizes", False),
        ("window past the end", True),
        ("circular pad", False),
        ("cross on the first axis of 3", False),
        ("pool of a squeezed batch", True),
        ("diagonal or its matrix", False),
    ],
)
def test_what_a_later_trace_must_assume_is_checked_from_then_on(name, is_kept):
    function = HAZARDS[name]
    program = reloaded(export_rows(function, 1, 24, 8))
    assert refused_rows(graph_alone(program), function, SIZES) == OUTSIDE
    lost = refused_rows(graph_alone(program.run_decompositions()), function, range(1, 25))
    assert 0 < len(lost) < 24
    if is_kept:
        ours = reloaded(decompose(program))
        assert refused_rows(graph_alone(ours), function, SIZES) == OUTSIDE
        assert len(refused_rows(ours.run_decompositions().module(), function, range(1, 25))) < 24
    else:
        with pytest.raises(ExportError, match="cannot decompose for all of") as caught:
            decompose(program)
        assert caught.value.failing_at["x.shape[0]"] in lost and caught.value.guard


def test_the_first_of_equal_maxima_gets_the_gradient():
    function, x = KINDS["adaptive maximum"], (rows(11) > -0.5).float().requires_grad_()
    runs = (export_rows(function, 1, 24, 8).module(), function)
    torch.testing.assert_close(*(torch.autograd.grad(run(x).sum(), x) for run in runs))


def test_an_input_that_is_written_and_returned_stays_itself():
    program, x = export_rows(lambda x: (x.add_(1), x.repeat(2, 1)), 1, 24, 8), rows(5)
    assert program.module()(x)[0] is x


def test_a_grid_that_a_later_trace_would_freeze():
    def function(x):
        return F.affine_grid(torch.ones(1, 2, 3), [1, 1, x.shape[0], 3], align_corners=False)

    program = reloaded(export_rows(function, 1, 24, 8))
    assert refused_rows(program.module(), function, SIZES) == OUTSIDE
    with pytest.raises(RuntimeError, match="needs_symshape_torch_decompose"):
        program.run_decompositions()
    with pytest.raises(ExportError, match="`affine_grid_generator` was traced for"):
        decompose(program)


def centre(x):
    return x - x.mean(0) if x.shape[0] > 1 else x * 1


@pytest.mark.parametrize("strict", [False, True])
def test_the_range_outlives_any_mix_of_passes(strict):
    def function(x):
        return centre(x)[-4:]

    program = export_rows(function, 2, 9, 3, strict=strict)
    for step in (torch.export.ExportedProgram.run_decompositions, reloaded, decompose) * 2:
        program = step(program)
        assert refused_rows(graph_alone(program), function, range(12)) == [0, 1, 10, 11]


@pytest.mark.parametrize(
    ("dim", "accepted"),
    [
        (Dim("n", min=1), range(1, 20)),
        (Dim("n", max=9), range(10)),
        (2 * Dim("k", min=1, max=5) + 1, range(3, 12, 2)),
    ],
)
def test_each_kind_of_range_is_in_the_graph(dim, accepted):
    program = reloaded(export(Function(torch.sin), (rows(7),), dynamic_shapes=({0: dim},)))
    for each in (decompose(program), program.run_decompositions()):
        others = [n for n in range(20) if n not in accepted]
        assert refused_rows(graph_alone(each), torch.sin, range(20)) == others


@pytest.mark.parametrize("exporter", [export, torch.export.export])
def test_guards_are_part_of_the_range(exporter):
    def function(x):
        n = x.shape[0]
        return x + 1 if n % 4 == 1 and (n - 30) // 8 != -2 else x

    program = reloaded(exporter(Function(function), (rows(9),), dynamic_shapes=({0: Dim.AUTO},)))
    sizes = range(2, 30)
    others = refused_rows(program.module(), function, sizes)
    assert {8, 17} <= set(others) and 25 not in others
    again = reloaded(decompose(program)).run_decompositions()
    assert refused_rows(graph_alone(again), function, sizes) == others


def test_a_check_that_relates_two_sizes_is_kept():
    def function(x, y):
        torch._check(x.shape[0] >= y.shape[0])
        return x[: y.shape[0]].sum(0) + y

    shapes = [{0: Dim(name, min=1, max=6)} for name in "ab"]
    program = reloaded(export(Binary(function), (rows(5), rows(3)), dynamic_shapes=shapes))
    pairs = [(rows(a), rows(b)) for a in range(1, 7) for b in range(1, 7)]
    for each in (decompose(program), program.run_decompositions()):
        assert [len(x) < len(y) for x, y in refused(graph_alone(each), function, pairs)] == [
            True
        ] * 15


def test_a_size_that_is_derived_from_another_inputs_is_checked():
    def function(x, y):
        return x + y.sum(0) / y.shape[0]

    k = Dim("k", min=1, max=6)
    shapes = ({0: k}, {0: 2 * k})
    program = reloaded(export(Binary(function), (rows(3), rows(6)), dynamic_shapes=shapes))
    pairs = [(rows(a), rows(b)) for a, b in ((1, 2), (3, 6), (3, 8), (3, 7))]
    again = reloaded(decompose(program))
    for each in (again, decompose(again), decompose(again).run_decompositions()):
        assert [len(y) for _, y in refused(each.module(), function, pairs)] == [8, 7]


def test_each_program_of_a_family_keeps_its_own_sizes():
    def function(x):
        return x.cos() if x.shape[0] % 3 == 0 or x.shape[0] == 1 else x[-4:].sin()

    shapes = ({0: Dim("n", min=1, max=12)},)
    served = []
    for program in export_all(Function(function), (rows(5),), dynamic_shapes=shapes):
        others = refused_rows(graph_alone(decompose(reloaded(program))), function, range(14))
        theirs = graph_alone(reloaded(program).run_decompositions())
        assert set(refused_rows(theirs, function, range(14))) >= set(others)
        served += [n for n in range(14) if n not in others]
    assert sorted(served) == list(range(1, 13))


@pytest.mark.parametrize("then", [lambda y: y.softmax(-1), lambda y: y.tile(2)])
def test_squeezed_data_is_checked_once_a_trace_has_fixed_its_rank(then):
    def function(x):
        return then(x[(x[:, 0] > 0).nonzero().squeeze()])

    program = reloaded(export_rows(function, 1, 9, 4))
    inputs = [(torch.eye(3, 4),), (torch.ones(3, 4),), (torch.zeros(3, 4),)]
    assert not list(refused(program.module(), function, inputs))
    for each in (decompose(program), program.run_decompositions()):
        (only,) = refused(each.module(), function, inputs)
        assert only is inputs[0]


def test_the_program_is_not_changed_and_an_earlier_trace_does_no_harm():
    function = KINDS["pad"]
    program = export_rows(function, 1, 24, 21)
    assert refused_rows(program.run_decompositions().module(), function, range(1, 25))
    before = (str(program), program.graph_module.code, list(program._guards_code))
    assert refused_rows(decompose(program).module(), function, SIZES) == OUTSIDE
    assert (str(program), program.graph_module.code, program._guards_code) == before


def test_a_table_and_a_branch_of_its_own():
    program = export_rows(lambda x: F.linear(x, torch.eye(4)).relu(), 1, 24, 8)

    def targets(decomposed):
        return {node.target for node in decomposed.graph.nodes}

    assert _aten.linear.default in targets(decompose(program, {})) - targets(decompose(program))
    branching = {_aten.relu.default: lambda x: x.clamp(min=0) if x.shape[0] < 20 else x}
    with pytest.raises(ExportError, match=r"`relu` was traced for `x.shape\[0\] <= 19`") as caught:
        decompose(program, branching)
    assert caught.value.failing_at == {"x.shape[0]": 20}


def test_weights_buffers_keywords_and_a_nested_graph():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 4)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, input, *, scale):
            self.calls += 1
            with torch.no_grad():
                tail = input[-3:].sum(0)
            y = torch.cond(input.shape[0] > 4, lambda x: x + 1, lambda x: x - 1, (input,))
            return {"out": self.layer(y) * scale + tail}

    model, shapes = Model(), {"input": {0: Dim("n", min=1, max=24)}, "scale": None}
    program = export(model, (rows(8),), {"scale": torch.ones(4)}, dynamic_shapes=shapes)
    run, scale = reloaded(decompose(reloaded(program))).module(), torch.randn(4)
    calls = [lambda x, each=each: each(x, scale=scale) for each in (run, model)]
    assert refused_rows(*calls, SIZES) == OUTSIDE
    assert run.calls == 24


@pytest.mark.parametrize("layer", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_layer_keeps_its_time_axis(layer):
    model = layer(4, 3).eval()
    shapes = ({0: Dim("time", min=1, max=9)},)
    program = reloaded(export(model, (torch.randn(5, 2, 4),), dynamic_shapes=shapes))
    inputs = [(torch.randn(time, 2, 4),) for time in (1, 2, 5, 9)]
    with torch.no_grad():
        assert not list(refused(decompose(program).module(), model, inputs))


def test_no_dynamic_size_and_no_program():
    program = export(Function(centre), (rows(3),))
    assert not refused_rows(decompose(program).module(), centre, [3])
    with pytest.raises(TypeError, match="cannot decompose a str"):
        decompose("model.pt2")
