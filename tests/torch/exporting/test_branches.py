"""Branches on sizes: the harmless ones are proved so, and no other passes for one."""

import re
from itertools import product
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from symshape.torch import ExportError, export, export_all

from ..checking import Binary, Function, assert_agrees, export_rows, matrices, reloaded, rows


def if_ragged(step, then=lambda y: y * 2):
    """Take a step only if the rows are no multiple of 4."""

    def function(x):
        y, extra = x + 1, -x.shape[0] % 4
        return then(step(y, extra) if extra else y)

    return function


def padded(y, extra):
    return F.pad(y, (0, 0, 0, extra))


def pad_and_trim(x):
    n, extra = x.shape[0], -x.shape[0] % 4
    y = padded(x, extra).view(-1, 4, 4).cumsum(1).flatten(0, 1)
    return y[:n] if extra > 0 else y


def two_pads(x):
    for multiple in (3, 4):
        if x.shape[0] % multiple:
            x = padded(x, -x.shape[0] % multiple)
    return x * 2


def write_elsewhere(y):
    return (y * 2).add_(1)


HARMLESS = {
    "pad": if_ragged(padded),
    "cat": if_ragged(lambda y, k: torch.cat([y, y.new_zeros(k, 4)])),
    "roll": if_ragged(lambda y, k: y.roll(k, 0)),
    "narrow": if_ragged(lambda y, k: y.narrow(0, 0, y.shape[0] - torch.sym_min(k, 1))),
    "trim": pad_and_trim,
    "two pads": two_pads,
    "a write to another tensor": if_ragged(padded, write_elsewhere),
    "keep the last": lambda x: (x[-6:] if x.shape[0] > 6 else x) + 1,
    "keep the first": lambda x: (x[:6] if x.shape[0] > 6 else x) + 1,
    "a quotient that cancels": if_ragged(lambda y, k: y[: y.shape[0] * k // k]),
    "never both": lambda x: x + 1 if x.shape[0] % 2 == 0 and x.shape[0] % 4 == 1 else x - 1,
}


@pytest.mark.parametrize("example", [5, 12])
@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_branch_leaves_one_program(name, example):
    program = reloaded(export_rows(HARMLESS[name], 1, 26, example))
    assert_agrees(program, HARMLESS[name], matrices(range(1, 27)))


def write_to_source(x):
    y, extra = x + 1, -x.shape[0] % 4
    z = padded(y, extra) if extra else y
    y.view(-1).add_(1)
    return z


def write_to_copy(x):
    y, extra = x + 1, -x.shape[0] % 4
    z = padded(y, extra) if extra else y
    F.dropout(z, training=False).mul_(2)
    return y


def reshape_in_place(x):
    y = x + 1
    z = y[:6] if x.shape[0] > 6 else y
    z.unsqueeze_(0)
    return y


def look_at_storage(x):
    y, extra = (x + 1)[:, 1:], -x.shape[0] % 4
    return (padded(y, extra) if extra else y).as_strided((2,), (1,), 0)


def divide_if_possible(x):
    extra = x.shape[0] % 4
    return x * (12 // extra * torch.sym_min(extra, 1)) if extra else x * 0


def catching(error, attempt):
    def function(x):
        try:
            return attempt(x)
        except error:
            return x - 1

    return function


def pad_under_autocast(x):
    with torch.autocast("cpu"):
        y, extra = x.bfloat16(), x.shape[0] % 2
        return (F.pad(y, (0, extra), mode="reflect") if extra else y) * 2


REAL = {
    "a pad that autocast widens": pad_under_autocast,
    "the sign of a zero": lambda x: x / torch.tensor(0.0 if x.shape[0] > 5 else -0.0),
    "a view that fails": catching(RuntimeError, lambda x: x.view(-1, 8) + 1),
    "a quotient that fails": catching(ZeroDivisionError, lambda x: x + 12 // (x.shape[0] % 3)),
    "a float that fails": catching(ZeroDivisionError, lambda x: x + 1.0 / (x.shape[0] % 3)),
    "a float that may fail": catching(ZeroDivisionError, lambda x: x + 1.0 / (x.shape[0] % 4)),
    "a pad by 4": if_ragged(lambda y, _: padded(y, 4 - y.shape[0] % 4)),
    "a trim to nothing": if_ragged(lambda y, k: y[:-k]),
    "a filling of another type": if_ragged(
        lambda y, k: torch.cat([y, torch.zeros(k, 4, dtype=torch.float64)])
    ),
    "a write to the source": write_to_source,
    "a write to the copy": write_to_copy,
    "a reshape in place": reshape_in_place,
    "a look at the storage": look_at_storage,
    "a division by zero": divide_if_possible,
    "a broadcast": lambda x: x + 1 if x.shape[0] > 1 else x + torch.ones(3, 4),
}


@pytest.mark.parametrize("name", REAL)
def test_a_branch_that_only_looks_harmless_needs_two_programs(name):
    with pytest.raises(ExportError, match=r"export_all` serves the whole range with \d programs"):
        export_rows(REAL[name], 1, 13, 9)
    shapes = ({0: Dim("n", min=1, max=13)},)
    programs = export_all(Function(REAL[name]), (rows(9),), dynamic_shapes=shapes)
    assert_agrees(programs, REAL[name], matrices(range(1, 14)))


def test_a_conjunction_is_judged_whole():
    def function(x):
        h, w = x.shape
        return x + 1 if h * w == 16 and h == w else x - 1

    shapes = ({0: Dim("h", min=2, max=3), 1: Dim("w", min=5, max=12)},)
    program = export(Function(function), (torch.randn(3, 9),), dynamic_shapes=shapes)
    assert_agrees(program, function, matrices((2, 3), range(5, 13)))


def test_only_the_real_branch_is_blamed():
    def function(x):
        y = pad_and_trim(x)
        return y + 1 if x.shape[0] > 20 else y - 1

    with pytest.raises(ExportError) as caught:
        export_rows(function, 1, 40, 23)
    assert (caught.value.guard, caught.value.failing_at) == ("n >= 21", {"n": 1})
    assert "extra" not in str(caught.value) and "torch.cond" not in str(caught.value)


@pytest.mark.parametrize("when", [lambda n: True, lambda n: n > 6])
def test_the_users_own_check_narrows_the_range_on_its_path_alone(when):
    def function(x):
        if when(x.shape[0]):
            torch._check(x.shape[0] % 2 == 0)
        return x + 1

    program = reloaded(export_rows(function, 1, 12, 8))
    refused = [n for n in range(1, 13) if when(n) and n % 2]
    assert_agrees(program, function, matrices(set(range(1, 13)) - set(refused)))
    for n in refused:
        with pytest.raises((AssertionError, RuntimeError), match="failed"):
            program.module()(rows(n))


def crop(x):
    for axis in (0, 1):
        if extra := x.shape[axis] % 3:
            x = x.narrow(axis, 0, x.shape[axis] - extra) + 1
    return x


def scores(x):
    x = x * 3 if x.shape[0] > 8 else x
    return torch.einsum("nd,md->nm", x, x)


@pytest.mark.parametrize(
    ("function", "keeps"),
    [
        (crop, lambda h, w: h % 3 and w % 3),
        (scores, lambda h, w: h <= 8),
        (lambda x: x + 1 if sum(x.shape) <= 14 else x, lambda h, w: h + w <= 14),
        (
            lambda x: x + 1 if x.shape[0] != 7 or x.shape[1] != 7 else x,
            lambda h, w: (h, w) != (7, 7),
        ),
        (lambda x: x.view(-1, 5), lambda h, w: h * w % 5 == 0),
    ],
)
def test_a_fix_keeps_every_size_that_it_can_and_says_how_many(function, keeps):
    checks, dims = [], {name: Dim(name, min=1, max=12) for name in "hw"}

    def checked(x):
        for line in checks:
            exec(line, {"torch": torch, "x": x})
        return function(x)

    def exported():
        shapes = ({0: dims["h"], 1: dims["w"]},)
        return export(Function(checked), (torch.randn(5, 4),), dynamic_shapes=shapes)

    with pytest.raises(ExportError) as caught:
        exported()
    if caught.value.fix.startswith("torch._check"):
        checks += caught.value.fix.splitlines()
    else:
        dims |= caught.value.dims
    kept = [sizes for sizes in product(range(1, 13), repeat=2) if keeps(*sizes)]
    assert_agrees(exported(), function, [(torch.randn(sizes),) for sizes in kept])
    share = float(re.search(r"which keeps ([\d.]+)% of the range", str(caught.value))[1])
    assert abs(share - 100 * len(kept) / 144) <= 0.5


def test_export_all_is_not_offered_where_the_model_itself_fails():
    with pytest.raises(ExportError) as caught:
        export_rows(lambda x: x.topk(3, 0).values if x.shape[0] < 9 else x, 1, 20, 5)
    assert "export_all" not in str(caught.value)


def test_a_size_with_no_range_is_checked_whichever_trace_is_chosen():
    def function(x, y):
        return if_ragged(padded)(x).sum() + (y + 1 if y.shape[0] > 3 else y - 1)

    shapes = ({0: Dim("n", min=1, max=9)}, {0: Dim.DYNAMIC})
    program = export(Binary(function), (rows(8), rows(5)), dynamic_shapes=shapes)
    assert_agrees(program, function, [(rows(n), rows(m)) for n in range(1, 10) for m in (4, 9)])
    with pytest.raises((AssertionError, RuntimeError), match="failed"):
        program.module()(rows(8), rows(3))


def test_a_fix_for_data_also_settles_the_branches_on_sizes():
    def function(x):
        count = x.nonzero().shape[0]
        return x + 1 if count % 4 == 0 and x.shape[0] < 12 else x

    with pytest.raises(ExportError) as caught:
        export_rows(function, 2, 20, 8)
    assert "count % 4 == 0" in caught.value.fix and "max=11" in caught.value.fix


def pairs(low, high):
    return [(rows(n), rows(m)) for n, m in product(range(low, high + 1), repeat=2)]


def test_a_caught_error_is_one_that_eager_mode_raises():
    def function(x, y):
        return catching(RuntimeError, lambda x: x + y)(x)

    shapes = tuple({0: Dim(name, min=1, max=5)} for name in "nm")
    programs = export_all(Binary(function), (rows(3), rows(3)), dynamic_shapes=shapes)
    assert_agrees(programs, function, pairs(1, 5))


def test_an_error_that_only_the_trace_has_is_not_taken_for_eager_modes():
    function = catching(RuntimeError, lambda x: x.split(x.gt(0).sum().item() + 1)[0])
    with pytest.raises(ExportError, match="depends on the data"):
        export_rows(function, 1, 6, 4)

    @torch.library.custom_op("symshape_tests::without_shape_rule", mutates_args=())
    def without_shape_rule(x: torch.Tensor) -> torch.Tensor:
        return x + 1

    with pytest.raises(RuntimeError, match="only in a trace"):
        export_rows(catching(RuntimeError, without_shape_rule), 1, 6, 4)


def test_a_size_that_may_be_undefined_elsewhere_equals_itself():
    def function(x):
        if (n := x.shape[0]) < 2:
            return x
        count = n // (n // 2)
        return x + 1 if count == n // (n // 2) else x - 1

    programs = export_all(
        Function(function), (rows(8),), dynamic_shapes=({0: Dim("n", min=1, max=9)},)
    )
    assert_agrees(programs, function, matrices(range(1, 10)))


def test_pytorchs_check_of_a_power_is_not_taken_for_the_users():
    with pytest.raises(ExportError) as caught:
        export_rows(lambda x: x * (x.shape[0] - 4) ** 2.0, 1, 9, 7)
    assert caught.value.origin == "pytorch" and caught.value.failing_at["n"] < 4


def test_each_out_argument_is_resized():
    def function(x):
        first, second = (torch.add(x, x, out=torch.empty(0)) for _ in range(2))
        return first * second.shape[0]

    assert_agrees(export_rows(function, 1, 6, 4), function, matrices(range(1, 7)))


class Forgetful(torch.nn.Module):
    """A short input changes it for good, in each way that PyTorch's export does not undo."""

    def __init__(self):
        super().__init__()
        self.config, self.layer = SimpleNamespace(scale=2), torch.nn.ReLU()
        self.shift = torch.zeros(4)

    def forward(self, x):
        if x.shape[0] < 5:
            self.config.scale, self.layer, self.was_short = 3, torch.nn.Tanh(), True
            self.shift.add_(1)
        y = self.layer(x) * self.config.scale + hasattr(self, "was_short") + self.shift
        return y * 3 if x.shape[0] % 2 else y


def test_each_trace_starts_from_the_module_as_it_was():
    shapes = ({0: Dim("n", min=1, max=12)},)
    programs = export_all(model := Forgetful(), (rows(9),), dynamic_shapes=shapes)
    assert model.config.scale == 2 and not model.shift.any()
    assert_agrees(programs, lambda x: Forgetful()(x), matrices([*range(5, 13), 1]))


def test_a_branch_that_leads_0_past_an_operator_keeps_it_in_the_range():
    def function(x):
        return x.amax(0) if x.shape[0] > 0 else x.new_zeros(4)

    programs = export_all(Function(function), (rows(3),), dynamic_shapes=({0: Dim("n", max=5)},))
    assert_agrees(programs, function, matrices(range(6)))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("ties", [lambda n, m: n == m, lambda n, m: n > 4])
def test_unnamed_sizes_are_tied_only_on_the_path_that_ties_them(ties, strict):
    def function(x, y):
        return x + y if ties(x.shape[0], y.shape[0]) else x - y.sum()

    shapes = ({0: Dim.DYNAMIC(min=2, max=6)},) * 2
    example = rows(5), rows(5)
    programs = export_all(Binary(function), example, dynamic_shapes=shapes, strict=strict)
    valid = [(x, y) for x, y in pairs(2, 6) if len(x) == len(y) or not ties(len(x), len(y))]
    assert_agrees(programs, function, valid)


@pytest.mark.parametrize("holds", [lambda m: m != 1, lambda m: m % 2 == 1, lambda m: m > 5])
def test_a_size_that_is_tied_to_a_named_one_has_its_range(holds):
    def function(x, y):
        scale = 2 if holds(y.shape[0]) else 3
        return torch.cat([x, y], 1) * scale

    def exported(dim):
        shapes = ({0: dim}, {0: Dim.AUTO})
        return export(Binary(function), (rows(7), rows(7)), dynamic_shapes=shapes)

    with pytest.raises(ExportError) as caught:
        exported(Dim("n", min=1, max=9))
    kept = [(rows(n), rows(n)) for n in range(1, 10) if holds(n)]
    assert_agrees(exported(caught.value.dims["n"]), function, kept)


def test_the_pointer_to_export_all_says_what_a_size_with_no_range_needs():
    def function(x, y):
        return (x * 2 if x.shape[0] > 5 else x) + y[3]

    n, example = {0: Dim("n", min=1, max=9)}, (rows(7), rows(7))
    with pytest.raises(ExportError, match=r"2 programs, if each size .* is a `Dim\.AUTO`"):
        export(Binary(function), example, dynamic_shapes=(n, {0: Dim.DYNAMIC}))
    assert len(export_all(Binary(function), example, dynamic_shapes=(n, {0: Dim.AUTO}))) == 2


def test_a_strict_fix_names_the_models_own_arguments():
    def function(x, y):
        return x * 2 if x.shape[0] + 2 * y.shape[0] > 9 else x

    shapes = {"x": {0: Dim("n", min=1, max=9)}, "y": {0: Dim("m", min=1, max=9)}}
    with pytest.raises(ExportError) as caught:
        export(
            Binary(function), (), {"y": rows(7), "x": rows(6)}, dynamic_shapes=shapes, strict=True
        )
    condition = caught.value.fix.removeprefix("torch._check")
    for x, y in pairs(1, 9):
        assert eval(condition, {"x": x, "y": y}) == (len(x) + 2 * len(y) > 9)
