"""`prover()` and the seam."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.testing import CompileCounter
from torch.export import Dim
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, statically_known_true

from symshape import InvalidError, UnsupportedError
from symshape.torch import prover

from .cases import CASES
from .checking import Function, assert_agrees, export_rows, rows, size_in


def methods():
    return dict(vars(ShapeEnv)), dict(vars(SymNode))


def hard_fact(n):
    return (n + -n % 8) % 8 == 0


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


def test_a_bad_budget():
    with pytest.raises(InvalidError, match="timeout_ms"), prover(timeout_ms=0):
        pass
