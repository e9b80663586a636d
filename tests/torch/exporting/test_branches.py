"""Branches on sizes: the harmless ones are proved so, and no other passes for one."""

import re
from itertools import product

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


REAL = {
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
