"""`explain` on what the installed PyTorch prints."""

import logging
import traceback

import pytest
import torch
from torch.export import Dim
from typer.testing import CliRunner

from symshape import answer
from symshape.cli.app import app

from .cases import CASES
from .checking import Binary, Function, rows

N, K = Dim("n", min=3, max=64), Dim("k", min=3, max=64)


def stock(function, dim=N):
    return torch.export.export(Function(function), (rows(8),), dynamic_shapes=({0: dim},))


def stock_case(name):
    module, example, shapes, _ = CASES[name]()
    torch.export.export(module, example, dynamic_shapes=shapes)


def stock_pair(function, a, b):
    torch.export.export(Binary(function), (rows(a), rows(b)), dynamic_shapes=({0: N}, {0: K}))


def printed(action):
    with pytest.raises((RuntimeError, AssertionError)) as caught:
        action()
    return "".join(traceback.format_exception(caught.value))


def explained(text):
    return answer({"op": "explain", "text": text})


def multiple_of_8(x):
    count = x.nonzero().shape[0]
    torch._check(count % 8 == 0)
    return x * count


@pytest.mark.parametrize("name", ["pad_assert", "even_odd_concat", "rel_shift"])
def test_a_true_guard(name):
    claims = explained(printed(lambda: stock_case(name)))["claims"]
    assert {claim["verdict"] for claim in claims} == {"always"}


@pytest.mark.parametrize(
    ("action", "claim"),
    [
        (lambda: stock(lambda x: x * len(x)), "n == 8"),
        (lambda: stock(lambda x: x + 1 if x.shape[0] != 20 else x, Dim("n")), "n != 20"),
        (lambda: stock_pair(lambda x, y: x + y, 8, 8), "k == n"),
        (lambda: stock_pair(lambda x, y: x[1:] + y, 9, 8), "n == k + 1"),
        (lambda: stock(lambda x: x[0] * int(x.sum().int().item())), "u0 == 0"),
        (lambda: stock_case("ragged_pad"), "u0 > s77"),
        (lambda: stock(lambda x: x + 1).module()(rows(70)), "x_0 <= 64"),
        (lambda: stock(multiple_of_8).module()(rows(7)), "u0 % 8 == 0"),
    ],
)
def test_a_guard_that_can_fail(action, claim):
    first = explained(printed(action))["claims"][0]
    assert (first["claim"], first["verdict"]) == (claim, "sometimes")
    assert not eval(claim, dict(first["false_at"]))


def test_the_fix_makes_pytorch_export():
    def function(x):
        return x + 1 if x.shape[0] % 4 == 0 and x.shape[0] < 50 else x

    (fix,) = explained(printed(lambda: stock(function)))["fix"]
    assert fix == "n = 4*Dim('n_k', min=1, max=12)"
    assert stock(function, eval(fix.removeprefix("n = "))).module()(rows(48)).shape == (48, 4)


def test_a_check_is_written_in_the_users_variables():
    def function(x):
        count = x.sum().int().item()
        return torch.ones(count).chunk(2)[0]

    (finding,) = explained(printed(lambda: stock(function)))["claims"]
    assert "count" in finding["advice"][0] and "u0" not in finding["advice"][0]


def test_an_error_that_has_lost_its_guard(tmp_path):
    (path := tmp_path / "error.txt").write_text(printed(lambda: stock_case("pad_to_8")))
    result = CliRunner().invoke(app, ["explain", str(path)])
    assert result.exit_code == 2 and "PyTorch crashed" in result.stderr


def branching(x, y):
    return x.sum() + y.sum() if x.shape[0] % 3 == 0 else x.sum()


@pytest.mark.parametrize(
    ("first", "second", "dynamic", "claim", "advice"),
    [
        ((rows(6), rows(7)), (rows(9), rows(7)), False, "x_0 == 6", "mark_dynamic(x, 0)"),
        ((rows(6), rows(7)), (rows(8), rows(7)), True, "x_0 % 3 == 0", "each outcome"),
        ((rows(6), rows(6)), (rows(6), rows(7)), True, "y_0 == x_0", "use_duck_shape"),
        ((rows(6), rows(7)), (rows(6), rows(1)), True, "2 <= y_0", "mark_unbacked"),
        ((rows(6), rows(4)), (rows(6), rows(4).t()), False, "y_stride_0 == 4", "contiguous"),
        ((rows(6), rows(7)), (rows(6), rows(7)[0]), False, "y_ndim == 2", "one rank"),
    ],
)
def test_a_recompile(first, second, dynamic, claim, advice):
    torch._dynamo.reset()
    compiled = torch.compile(branching, backend="eager", dynamic=dynamic)
    compiled(*first)
    with torch._dynamo.config.patch(error_on_recompile=True):
        (finding,) = explained(printed(lambda: compiled(*second)))["claims"]
    assert (finding["claim"], finding["verdict"]) == (claim, "sometimes")
    assert advice in finding["advice"][0]


def test_an_input_that_an_exported_module_checks_without_guards():
    module = stock(lambda x: x + 1).module(check_guards=False)
    check = torch._export.utils._check_input_constraints_for_graph
    inputs = [node for node in module.graph.nodes if node.op == "placeholder"]
    path = (torch.utils._pytree.SequenceKey(0), torch.utils._pytree.SequenceKey(0))
    text = printed(lambda: check(inputs, [(path, rows(70))], module.range_constraints))
    assert [finding["claim"] for finding in explained(text)["claims"]] == ["args_0_0 <= 64"]


def test_a_dynamic_hint_that_is_static():
    (finding,) = explained(printed(lambda: stock(lambda x: x * len(x), Dim.DYNAMIC)))["claims"]
    assert finding["claim"].endswith("_0 == 8") and finding["verdict"] == "sometimes"


def test_a_log(caplog):
    logger = logging.getLogger("torch.fx.experimental.symbolic_shapes")
    logger.addHandler(caplog.handler)
    caplog.handler.setFormatter(torch._logging._internal.DEFAULT_FORMATTER)
    try:
        with caplog.at_level(logging.INFO, logger.name):
            stock(lambda x: x + 1 if x.shape[0] % 4 == 0 else x, Dim.AUTO)
    finally:
        logger.removeHandler(caplog.handler)
    (finding,) = explained(caplog.text)["claims"]
    assert (finding["claim"], finding["verdict"]) == ("s77 % 4 == 0", "sometimes")
    assert "torch._check(x.shape[0] % 4 == 0)" in finding["advice"][-1]
