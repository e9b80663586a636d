"""`export`: the small sizes, the refusals and their fixes, and the ways to call it."""

import linecache
import math
import subprocess
import sys
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim, ShapesCollection
from torch.fx.experimental.symbolic_shapes import guard_or_false

from symshape.torch import ExportError, export

from ..checking import Binary, Function, assert_agrees, export_rows, matrices, reloaded, rows


def pad_and_pool(x):
    return F.pad(x, (0, 0, 0, -x.shape[0] % 8)).view(-1, 8, 4).mean(1)


def write_through_contiguous(x):
    y = x.clone().t()
    y.contiguous().add_(1)  # which writes to `y` itself, if that has one column
    return y


def copy_if_needed(x):
    y = x.t()
    return (y if y.is_contiguous() else y.contiguous())[:, :2] + 1


RIGHT_EVERYWHERE = {
    "pad": pad_and_pool,
    "true branch": lambda x: x + 1 if (x.shape[0] + 1) // 2 <= x.shape[0] else x - 1,
    "both sides alike": lambda x: x + 1 if x.shape[0] > 1 else 1 + x,
    "squeeze": lambda x: x.squeeze(0).sum(0),
    "transposed copy": lambda x: x.t().contiguous().view(-1),
    "write through a copy": write_through_contiguous,
    "copy if needed": copy_if_needed,
    "clamped slices": lambda x: x[:5] + x[-5:],
    "differences": lambda x: x[1:] - x[:-1],
    "cond": lambda x: torch.cond(x.shape[0] > 4, lambda x: x + 1, lambda x: x - 1, (x,)),
    "negative divisor": lambda x: x * (x.shape[0] // 2 // -2),
    "squeezed indices": lambda x: x[(x[:, 0] > 0).nonzero().squeeze()].reshape(-1, 4),
    "bit masks": lambda x: x.new_ones(x.shape[0] + 7 & ~7, x.shape[0] | 2, 5 & x.shape[0]),
    "mask": lambda x: x[x[:, 0] > 0].sum(0),
}


@pytest.mark.parametrize("name", RIGHT_EVERYWHERE)
def test_sizes_0_and_1_are_right(name):
    function = RIGHT_EVERYWHERE[name]
    program = reloaded(export_rows(function, 0, 20, 9))
    assert_agrees(program, function, matrices(range(21)))


def test_arithmetic_that_pytorch_cannot_save_is_rewritten():
    def sizes(x):
        n = x.shape[0]
        roundings = (math.ceil, math.floor, round)
        values = [f(v) for f in roundings for v in (n / 2, (n - 9) / 4, (n - 7) * 0.3)]
        return [x * value for value in (*values, abs(n - 5), abs(n / 2 - 4))]

    assert_agrees(reloaded(export_rows(sizes, 2, 20, 9)), sizes, matrices(range(2, 21)))


@pytest.mark.parametrize(
    ("function", "origin", "guard", "failing"),
    [
        (lambda x: x + 1 if (x.shape[0] + 1) // 2 < x.shape[0] else x, "user", None, 1),
        (lambda x: x + 1 if x.shape[0] == 1 else x, "user", "n != 1", 1),
        (lambda x: x + 1 if guard_or_false(x.shape[0] == 1) else x, "user", "n != 1", 1),
        (lambda x: x + 1 if x.shape[0] != 77_777 else x, "user", "n != 77777", 77_777),
        (lambda x: x + 1 if x.shape[0] & 1 else x, "user", "n % 2 == 0", 1),
        (lambda x: x * x.squeeze().dim(), None, "n != 1", 1),
        (lambda x: x * len(x), "user", "n == 8", 1),
        (lambda x: sum(x.unbind(0)), "user", "n == 8", 1),
        (lambda x: x * (12 // (x.shape[0] - 1)), "user", "n != 1", 1),
        (lambda x: x + 1 if x.t().is_contiguous() else x, "user", "n != 1", 1),
        (lambda x: x.view(-1, 8), "pytorch", "n % 2 == 0", 1),
        (lambda x: x.reshape(-1, 8), "pytorch", "n % 2 == 0", 1),
        (lambda x: x.topk(3, 0).values, "pytorch", "n >= 3", 1),
    ],
)
def test_a_refusal_names_the_size_and_its_fix_works(function, origin, guard, failing):
    with pytest.raises(ExportError) as caught:
        export_rows(function, 1, 100_000, 8)
    error = caught.value
    assert error.failing_at == {"n": failing}
    assert origin in (None, error.origin) and guard in (None, error.guard)
    assert error.source.file == __file__
    assert linecache.getline(*error.source).strip() in str(error)
    dim = error.dims["n"]
    program = export(Function(function), (rows(8),), dynamic_shapes=({0: dim},))
    sizes = [8] if dim is Dim.STATIC else [dim.min, 8, dim.max]
    assert_agrees(program, function, matrices(sizes))


def test_code_without_a_file_is_the_users_too():
    function = eval("lambda x: x + 1 if guard_or_false(x.shape[0] == 1) else x")
    with pytest.raises(ExportError) as caught:
        export_rows(function, 1, 20, 8)
    assert (caught.value.origin, caught.value.failing_at) == ("user", {"n": 1})


@pytest.mark.parametrize("low", [2, 3])
@pytest.mark.parametrize("test", [lambda n: n ^ 8 < 5, lambda n: abs(3**n - 269001) <= 262440])
def test_bits_are_modelled_and_any_other_function_is_evaluated(low, test):
    def function(x):
        return x + 1 if test(x.shape[0]) else x

    with pytest.raises(ExportError) as caught:
        export_rows(function, low, 40, 9)
    assert caught.value.failing_at == {"n": low}
    assert caught.value.fix == "n = Dim('n', min=8, max=12)"
    assert_agrees(export_rows(function, 8, 12, 9), function, matrices(range(8, 13)))


def test_an_empty_input_that_cannot_be_traced_is_refused_with_a_warning():
    with pytest.warns(UserWarning, match="refuses n=0"):
        program = export_rows(lambda x: x.diff(dim=0), 0, 20, 8)
    assert_agrees(program, lambda x: x.diff(dim=0), matrices(range(1, 21)))
    with pytest.raises(AssertionError, match="Guard failed"):
        program.module()(rows(0))


@pytest.mark.parametrize(("low", "size"), [(1, 0), (2, 1), (5, 4), (2, 21)])
def test_the_program_refuses_what_is_outside_its_range(low, size):
    program = reloaded(export_rows(lambda x: x + 1, low, 20, 8))
    with pytest.raises(AssertionError, match="Guard failed"):
        program.module()(rows(size))


@pytest.mark.parametrize("example", [0, 1])
def test_the_example_may_have_size_0_or_1(example):
    program = export_rows(pad_and_pool, 0, 20, example)
    assert_agrees(program, pad_and_pool, matrices(range(21)))


def test_an_example_outside_the_range_is_named():
    with pytest.raises(ExportError, match=r"x.shape\[0\] == 30, outside 2 <= n <= 20"):
        export_rows(pad_and_pool, 2, 20, 30)


def test_an_error_that_is_not_about_sizes_is_left_alone():
    with pytest.raises(KeyError, match="missing"):
        export_rows(lambda x: {}["missing"], 2, 20, 8)


def test_two_dims_that_must_be_equal():
    module, example = Binary(lambda x, y: x[1:] * y), (rows(9), rows(8))
    a, b = Dim("a", min=3, max=30), Dim("b", min=2, max=20)
    with pytest.raises(ExportError) as caught:
        export(module, example, dynamic_shapes=({0: a}, {0: b}))
    dims = caught.value.dims
    program = export(module, example, dynamic_shapes=({0: dims["a"]}, {0: dims["b"]}))
    assert_agrees(program, module, [(rows(n + 1), rows(n)) for n in range(2, 21)])


def test_a_check_relates_two_dims():
    def branching(x, y):
        return x[: y.shape[0]] + y

    def checked(x, y):
        torch._check(x.shape[0] >= y.shape[0])
        return branching(x, y)

    example, shapes = (rows(9), rows(5)), [{0: Dim(name, min=2, max=12)} for name in "ab"]
    with pytest.raises(ExportError) as caught:
        export(Binary(branching), example, dynamic_shapes=shapes)
    assert "torch._check(x.shape[0] >= y.shape[0])" in str(caught.value)
    program = export(Binary(checked), example, dynamic_shapes=shapes)
    pairs = [(rows(a), rows(b)) for a, b in product(range(2, 13), repeat=2) if a >= b]
    assert_agrees(program, checked, pairs)
    with pytest.raises((AssertionError, RuntimeError), match="failed"):
        program.module()(rows(3), rows(4))


def test_a_branch_on_two_small_sizes_at_once():
    module = Function(lambda x: x + 1 if x.numel() == 1 else x)
    shapes = ({0: Dim("h", min=1, max=9), 1: Dim("w", min=1, max=9)},)
    with pytest.raises(ExportError) as caught:
        export(module, (torch.randn(3, 4),), dynamic_shapes=shapes)
    assert caught.value.failing_at == {"h": 1, "w": 1}


@pytest.mark.parametrize(
    "packed", [lambda y: y.contiguous(), lambda y: y if y.is_contiguous() else y.contiguous()]
)
def test_a_reshape_that_copies_except_at_size_1(packed):
    module = Function(lambda x: packed(x.transpose(0, 2).reshape(3, -1)).view(-1))
    shapes = ({0: Dim("a", min=1, max=4), 1: Dim("b", min=1, max=4)},)
    program = export(module, (torch.randn(2, 4, 3),), dynamic_shapes=shapes)
    assert_agrees(program, module, [(torch.randn(a, b, 3),) for a, b in product((1, 2, 4), (1, 4))])


def test_a_derived_dim():
    def halves(x):
        return x[1:].view(-1, 2, 4).sum(1)

    shapes = ({0: 2 * Dim("k", min=1, max=9) + 1},)
    program = reloaded(export(Function(halves), (rows(7),), dynamic_shapes=shapes))
    assert_agrees(program, halves, matrices(range(3, 20, 2)))
    with pytest.raises(AssertionError, match="Guard failed"):
        program.module()(rows(6))


@pytest.mark.parametrize("dim", [Dim.AUTO, Dim.DYNAMIC, Dim.DYNAMIC(min=2, max=20), Dim("n")])
def test_every_kind_of_dim(dim):
    program = export(Function(pad_and_pool), (rows(9),), dynamic_shapes={"x": {0: dim}})
    assert_agrees(program, pad_and_pool, matrices(range(2, 21)))


def test_a_size_with_no_range_is_guarded_and_never_wrong():
    function = Function(lambda x: x + 1 if 1 < x.shape[0] < 12 else x)
    exported = export(function, (rows(9),), dynamic_shapes=({0: Dim.DYNAMIC},))
    assert_agrees(exported, function, matrices(range(2, 12)))
    for size in (1, 12):
        with pytest.raises(AssertionError, match="Guard failed"):
            exported.module()(rows(size))


def test_a_bounded_dynamic_dim_is_a_declared_range():
    shapes = ({0: Dim.DYNAMIC(min=2, max=20)},)
    with pytest.raises(ExportError) as caught:
        export(
            Function(lambda x: x + 1 if x.shape[0] > 5 else x), (rows(9),), dynamic_shapes=shapes
        )
    assert caught.value.failing_at == {"x.shape[0]": 2}


def test_keywords_containers_and_collections():
    class Model(torch.nn.Module):
        def forward(self, pair, *, extra):
            return {"out": pad_and_pool(pair[0] + pair[1] * extra["scale"])}

    def inputs(n):
        return ([rows(n), rows(n)],), {"extra": {"scale": rows(n)}}

    args, kwargs = inputs(9)
    shapes, n = ShapesCollection(), Dim("n", min=1, max=20)
    for tensor in (*args[0], kwargs["extra"]["scale"]):
        shapes[tensor] = {0: n}
    exported = reloaded(export(Model(), args, kwargs, dynamic_shapes=shapes)).module()
    for args, kwargs in map(inputs, (1, 8, 20)):
        torch.testing.assert_close(exported(*args, **kwargs), Model()(*args, **kwargs))


def test_no_dynamic_shapes():
    assert_agrees(export(Function(pad_and_pool), (rows(9),)), pad_and_pool, matrices([9]))


def test_a_strict_export():
    program = export_rows(pad_and_pool, 1, 20, 9, strict=True)
    assert_agrees(program, pad_and_pool, matrices(range(1, 21)))
    with pytest.raises(ExportError) as caught:
        export_rows(lambda x: x + 1 if x.shape[0] == 1 else x, 1, 20, 9, strict=True)
    error = caught.value
    assert (error.origin, error.failing_at, error.source.file) == ("user", {"n": 1}, __file__)


def test_the_program_can_be_decomposed():
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        program = export_rows(pad_and_pool, 2, 20, 9).run_decompositions()
    assert_agrees(program, pad_and_pool, matrices(range(2, 21)))


def test_a_check_on_data_is_kept_and_a_refusal_prints_nothing(capsys):
    def branching(x):
        count = x.nonzero().shape[0]
        return x + 1 if count % 4 == 0 else x

    def checked(x):
        count = x.nonzero().shape[0]
        torch._check(count % 4 == 0)
        return x + 1 if count % 2 == 0 else x

    with pytest.raises(ExportError) as caught:
        export_rows(branching, 2, 20, 8)
    assert caught.value.fix.startswith("torch._check(count % 4 == 0)")
    assert capsys.readouterr() == ("", "")
    program = reloaded(export_rows(checked, 2, 20, 8))
    assert_agrees(program, checked, matrices((2, 20)))
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        program.module()(torch.eye(3, 4))


def test_the_shape_of_squeezed_data_needs_a_check():
    def model(x, checked=False):
        found = (x[:, 0] > 0).nonzero()
        if checked:
            torch._check(found.shape[0] != 1)
        found = found.squeeze()
        return found * (found + 1).dim()

    with pytest.raises(ExportError) as caught:
        export(Function(model), (torch.ones(8, 4),))
    assert "found.squeeze()" in linecache.getline(*caught.value.source)
    assert caught.value.fix.startswith("torch._check(found.shape[0] != 1)")
    program = export(Function(lambda x: model(x, checked=True)), (torch.ones(8, 4),))
    assert_agrees(program, model, [(torch.ones(8, 4),), (torch.zeros(8, 4),)])
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        program.module()(torch.eye(8, 4))


def test_a_saved_program_needs_no_symshape_and_symshape_no_pytorch(tmp_path):
    torch.export.save(export_rows(pad_and_pool, 1, 20, 9), tmp_path / "model.pt2")
    script = (
        "import sys, symshape\n"
        "assert 'torch' not in sys.modules\n"
        "sys.modules.update({name: None for name in sys.modules if name.startswith('symshape')})\n"
        "import torch\n"
        "print(torch.export.load(sys.argv[1]).module()(torch.ones(1, 4)).tolist())"
    )
    command = [sys.executable, "-c", script, tmp_path / "model.pt2"]
    assert subprocess.check_output(command, text=True) == "[[0.125, 0.125, 0.125, 0.125]]\n"


def test_a_strict_export_does_not_guess_the_rank_of_squeezed_data():
    def scaled(x):
        return x * (x[:, 0] > 0).nonzero().squeeze().dim()

    def picked(x):
        return x[(x[:, 0] > 0).nonzero().squeeze(1)]

    with pytest.raises(ExportError):
        export_rows(scaled, 2, 20, 9, strict=True)
    x = torch.eye(3, 4)
    assert export_rows(picked, 2, 20, 9, strict=True).module()(x).equal(picked(x))


def test_a_guard_of_a_model_that_is_all_pytorchs_is_not_blamed_on_the_caller():
    with pytest.raises(ExportError) as caught:
        export(torch.nn.Linear(4, 2), (rows(3),), dynamic_shapes=({1: Dim("n", min=2, max=9)},))
    assert caught.value.source.file == torch.nn.modules.linear.__file__


def test_each_node_has_the_stack_trace_that_pytorch_gives_it():
    module = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.ReLU(), torch.nn.Linear(3, 2))
    example, shapes = (torch.ones(5, 3),), ({0: Dim("n", min=2, max=9)},)
    ours, stock = (
        {node.name: node.stack_trace for node in program.graph.nodes}
        for program in (
            export(module, example, dynamic_shapes=shapes),
            torch.export.export(module, example, dynamic_shapes=shapes),
        )
    )
    for name in ("linear", "relu", "linear_1"):
        assert "in forward" in ours[name]
        assert ours[name] == stock[name]
