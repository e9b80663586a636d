"""`prover()` and the seam."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
import sympy
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounter
from torch.export import Dim, ShapesCollection
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, statically_known_true
from torch.utils._sympy.functions import Max

from symshape import InvalidError, UnsupportedError
from symshape.torch import ExportError, export, prover
from symshape.torch.probing import Probe

from .cases import CASES
from .checking import Function, assert_agrees, export_rows, rows, size_in


def methods():
    return dict(vars(ShapeEnv)), dict(vars(SymNode))


def hard_fact(n):
    return (n + 7) // 8 * 8 - n == -n % 8


def test_it_rescues_an_export_and_reports_what_it_proved():
    module, example, shapes, others = CASES["pad_assert"]()
    with pytest.raises(RuntimeError, match="Constraints violated"):
        torch.export.export(module, example, dynamic_shapes=shapes)
    with prover() as report:
        program = torch.export.export(module, example, dynamic_shapes=shapes)
    assert_agrees(program, module, others)
    assert any("Mod(" in fact for fact in report.proved)
    assert f"settled {len(report.proved)} of {report.asked} questions" in repr(report)


@pytest.mark.parametrize(
    "condition", [lambda n: (n + 1) // 2 < n, lambda n: n % 8 != 0, lambda n: n != 33]
)
def test_it_lets_no_wrong_export_through(condition):
    module = Function(lambda x: x + 1 if condition(x.shape[0]) else x)
    with prover(), pytest.raises(RuntimeError, match="Constraints violated"):
        torch.export.export(module, (rows(9),), dynamic_shapes=({0: Dim("n", min=1, max=40)},))


def test_a_compiled_function_keeps_the_guards_that_it_needs():
    def function(x):
        padded = F.pad(x, (0, 0, 0, -x.shape[0] % 8))
        return padded + 1 if hard_fact(x.shape[0]) and x.shape[0] % 3 else padded

    counter = CompileCounter()
    compiled = torch.compile(function, backend=counter, dynamic=True)
    with prover() as report:
        for size in range(5, 20):
            torch.testing.assert_close(compiled(x := rows(size)), function(x))
    assert counter.frame_count == 2 and report.proved


def test_everything_is_restored():
    before, n = methods(), size_in(ShapeEnv(), 9)
    with pytest.raises(KeyError), prover():
        with prover():
            assert statically_known_true(hard_fact(n))
        assert statically_known_true(hard_fact(n))
        raise KeyError
    assert methods() == before
    assert not statically_known_true(hard_fact(n))


def test_other_threads_are_left_alone():
    def is_proved():
        return statically_known_true(hard_fact(size_in(ShapeEnv(), 9)))

    with prover(), ThreadPoolExecutor(1) as pool:
        assert is_proved() and not pool.submit(is_proved).result()


def test_facts_that_come_later_are_used():
    with prover():
        n = size_in(ShapeEnv(), 24)
        assert not statically_known_true(n % 4 == 0)
        assert n % 12 == 0
        assert statically_known_true(n % 4 == 0)


def test_an_unknown_pytorch_is_not_patched(monkeypatch):
    monkeypatch.setattr(ShapeEnv, "_maybe_evaluate_static", lambda self, expr, other: None)
    before = methods()
    with pytest.raises(UnsupportedError, match="Nothing was patched"), prover():
        pass
    with pytest.raises(UnsupportedError, match="does not know the internals"):
        export_rows(lambda x: x, 2, 9, 5)
    assert methods() == before


def without_maximums(env, expr, is_known):
    """Simplify as PyTorch 2.14 does, which asks from a helper."""
    pairs = [(each, each.args[1]) for each in expr.atoms(Max) if each.args[0] == 0]
    return expr.xreplace({each: value for each, value in pairs if is_known(env, value >= 0)})


def asks_directly(env, condition):
    return env._maybe_evaluate_static(condition) is sympy.true


def asks_as_a_model_does(env, condition):
    return statically_known_true(torch.SymBool(SymNode(condition, env, bool, True)))


@pytest.mark.parametrize("is_known", [asks_directly, asks_as_a_model_does])
def test_a_guard_never_proves_itself(monkeypatch, is_known):
    def simplify(env, expr, *args, **options):
        return stock(env, without_maximums(env, expr, is_known), *args, **options)

    def function(x, y):
        a, b = x.shape[0], y.shape[0]
        return x + 1 if torch.sym_max(0, a - b) + b == a else x - 1

    stock = ShapeEnv.simplify
    monkeypatch.setattr(ShapeEnv, "simplify", simplify)
    torch._dynamo.reset()
    compiled = torch.compile(function, backend="eager", dynamic=True)
    with prover():
        for a, b in ((8, 3), (3, 8)):
            inputs = torch.zeros(a), torch.zeros(b)
            torch.testing.assert_close(compiled(*inputs), function(*inputs))


def test_an_asker_that_is_not_known_gets_no_guards_for_facts():
    with prover():
        n = size_in(ShapeEnv(), 24)
        assert n % 12 == 0
        assert statically_known_true(n % 4 == 0)
        assert not asks_directly(n.node.shape_env, (n % 4 == 0).node.expr)
        assert asks_directly(n.node.shape_env, hard_fact(n).node.expr)


def pruning_guards(stock):
    def produce(env, *args, **options):
        env.guards = [each for each in env.guards if not asks_as_a_model_does(env, each.expr)]
        return stock(env, *args, **options)

    return produce


def unlogged(stock):
    def run(env, *args, **options):
        with patch.object(env, "_log_guard"):
            return stock(env, *args, **options)

    run.cache_clear = lambda: None
    return run


@pytest.mark.parametrize(
    ("owner", "name", "changed", "cause"),
    [
        (ShapeEnv, "produce_guards", pruning_guards, "would prove itself"),
        (ShapeEnv, "evaluate_expr", unlogged, "a guard is added unseen"),
        (ShapeEnv, "guard_or_defer_runtime_assert", unlogged, "on data is added unseen"),
        (symbolic_shapes, "guard_or_true", lambda stock: lambda condition: True, "default answer"),
        (symbolic_shapes, "_guard_or", lambda stock: lambda _, default: default, "`squeeze`"),
        (ShapeEnv, "produce_guards", lambda stock: None, "raised TypeError"),
    ],
)
def test_a_pytorch_that_behaves_otherwise_is_refused(monkeypatch, owner, name, changed, cause):
    with prover():
        pass
    monkeypatch.setattr(owner, name, changed(getattr(owner, name)))
    before = methods()
    with pytest.raises(UnsupportedError, match=cause), prover():
        pass
    with pytest.raises(UnsupportedError, match=cause):
        export_rows(lambda x: x, 2, 9, 5)
    assert methods() == before


def test_the_behaviour_is_tested_once():
    export_rows(lambda x: x, 2, 9, 5)
    with patch.object(Probe, "differences") as test:
        export_rows(lambda x: x + int(x.shape[0] / 2), 2, 9, 5)
        with prover():
            pass
    assert not test.called


def test_the_test_of_behaviour_leaves_a_running_trace_alone(monkeypatch):
    def function(x):
        with prover():
            return x + 1

    monkeypatch.setattr(ShapeEnv, "added_by_another_library", None, raising=False)
    program = torch.export.export(Function(function), (rows(5),), dynamic_shapes=({0: Dim("n")},))
    assert [node.name for node in program.graph.nodes] == ["x", "add", "output"]


class Keywords(torch.nn.Module):
    def forward(self, x, **others):
        y = others.get("y", x)
        return y + 1 if y.shape[0] % 3 else y


def test_a_range_is_seen_in_a_collection_of_shapes():
    shapes = ShapesCollection()
    shapes[x := rows(7)] = {0: Dim.DYNAMIC(min=2, max=30)}
    with pytest.raises(ExportError, match="for all of 2 <= x"):
        export(Keywords(), (x,), dynamic_shapes=shapes)


@pytest.mark.skipif(torch.__version__ < "2.14", reason="these forms of `dynamic_shapes` are newer")
def test_the_newer_forms_of_dynamic_shapes():
    from torch.fx.experimental.dynamic_spec import ParamsSpec

    shapes = {"x": None, "y": {0: Dim.DYNAMIC(min=2, max=30)}}
    with pytest.raises(ExportError, match="for all of 2 <= others"):
        export(Keywords(), (rows(7),), {"y": rows(7)}, dynamic_shapes=shapes)
    with pytest.raises(UnsupportedError, match="ParamsSpec"):
        export(Keywords(), (rows(7),), dynamic_shapes=ParamsSpec({"x": None}))


def test_a_bad_budget():
    with pytest.raises(InvalidError, match="timeout_ms"), prover(timeout_ms=0):
        pass
