"""`export_all`: eager mode says which program must serve each size, and with what value."""

from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.export import Dim

from symshape import InvalidError
from symshape.torch import ExportError, export_all

from ..checking import Binary, Function, assert_agrees, matrices, rows
from ..test_random import FEW, STEPS, conditions


def all_rows(function, low, high, example, **options):
    shapes = ({0: Dim("n", min=low, max=high)},)
    return export_all(Function(function), (rows(example),), dynamic_shapes=shapes, **options)


def by_length(x):
    n = x.shape[0]
    if n < 4 or n > 12:
        return x + 1
    return x * 2 if n % 2 else x.view(-1, 8)


def refuses(program, *inputs):
    try:
        program.module()(*inputs)
    except (AssertionError, RuntimeError):
        return True
    return False


@pytest.mark.parametrize("strict", [False, True])
def test_each_size_has_one_program_and_the_others_refuse_it(strict):
    programs = all_rows(by_length, 1, 16, 7, strict=strict)
    assert len(programs) == 3
    assert_agrees(programs, by_length, matrices(range(1, 17)))
    for n in range(1, 17):
        chosen = [position == programs.select(rows(n)) for position in range(3)]
        assert [not refuses(program, rows(n)) for program in programs] == chosen
        assert [guards.failed_guard({"n": n}) is None for guards in programs.guards] == chosen
    for program in programs:
        assert not refuses(program, *program.example_inputs[0])


def test_the_guards_are_minimal_and_name_their_lines():
    def function(x):
        n = x.shape[0]
        return x + 1 if n > 2 and n % 2 == 0 and n > 6 and n % 4 == 0 else x

    first, _ = all_rows(function, 5, 99, 8).guards
    assert [guard.condition for guard in first] == ["n % 4 == 0"]
    assert first[0].sources[0].file == __file__


def test_a_loop_gives_a_program_for_each_count():
    def function(x):
        return sum(part.sum(0) for part in x.split(4))

    programs = all_rows(function, 1, 12, 5)
    assert len(programs) == 3
    assert_agrees(programs, function, matrices(range(1, 13)))
    with pytest.raises(ExportError, match="`max_programs=3` serves the whole range"):
        all_rows(function, 1, 12, 5, max_programs=2)
    with pytest.raises(ExportError, match="your code branches on") as caught:
        all_rows(function, 1, 4000, 5)
    assert "symshape.torch.export_all" not in str(caught.value)


def test_a_size_at_which_the_model_fails_is_named():
    with pytest.raises(ExportError) as caught:
        all_rows(lambda x: x.view(-1, 8) if x.shape[0] > 6 else x, 1, 12, 4)
    assert caught.value.failing_at == {"n": 7} and "where tracing fails" in str(caught.value)


@pytest.mark.parametrize("bad", [0, -1, 2.5, True, "3"])
def test_the_limit_is_a_positive_integer(bad):
    with pytest.raises(InvalidError, match="max_programs"):
        all_rows(by_length, 1, 16, 7, max_programs=bad)


def test_keywords_containers_and_derived_sizes():
    class Model(torch.nn.Module):
        def forward(self, pair, *, scale, extra):
            total = pair[1].sum() * scale
            return extra["x"] + total if extra["x"].shape[0] > pair[1].shape[0] else total

    def inputs(k, m):
        return ([rows(3), rows(2 * k + 1)],), {"scale": 2.0, "extra": {"x": rows(m)}}

    k, m = Dim("k", min=1, max=4), Dim("m", min=1, max=9)
    shapes = {"pair": [None, {0: 2 * k + 1}], "scale": None, "extra": {"x": {0: m}}}
    run = export_all(Model(), *inputs(2, 3), dynamic_shapes=shapes).module()
    for args, kwargs in (inputs(*sizes) for sizes in product(range(1, 5), range(1, 10))):
        reordered = dict(reversed(kwargs.items()))
        torch.testing.assert_close(run(*args, **reordered), Model()(*args, **kwargs))
    with pytest.raises(InvalidError, match=r"no program serves k=2 m=10: `m <= 9` is false"):
        run(*inputs(2, 10)[0], **inputs(2, 10)[1])
    with pytest.raises(InvalidError, match="not arranged as the example's"):
        run(rows(3), **inputs(2, 3)[1])


def test_dynamic_dims_stand_for_every_size_and_may_be_tied():
    def function(x, y):
        return x + y if x.shape[0] > 5 else x * y

    shapes = ({0: Dim.DYNAMIC}, {0: Dim.DYNAMIC})
    programs = export_all(Binary(function), (rows(7), rows(7)), dynamic_shapes=shapes)
    assert len(programs) == 2
    assert_agrees(programs, function, [(rows(n), rows(n)) for n in (0, 1, 5, 6, 300)])


def test_no_dynamic_shapes():
    programs = export_all(Function(by_length), (rows(5),))
    assert len(programs) == 1
    assert_agrees(programs, by_length, matrices([5]))


@settings(max_examples=FEW)
@given(
    st.lists(st.sampled_from(STEPS), min_size=2, max_size=2),
    st.lists(conditions, min_size=2, max_size=2),
)
def test_random_branches_are_served_everywhere_by_few_programs(steps, tests):
    def function(x):
        sizes = x.shape
        for step, holds in zip(steps, tests, strict=True):
            x = step(x) if holds(*sizes) else x
        return x + 1

    shapes = ({0: Dim("h", min=2, max=7), 1: Dim("w", min=1, max=7)},)
    programs = export_all(Function(function), (torch.randn(6, 5),), dynamic_shapes=shapes)
    assert_agrees(programs, function, matrices(range(2, 8), range(1, 8)))
    sizes = product(range(2, 8), range(1, 8))
    assert len(programs) <= len({tuple(holds(*each) for holds in tests) for each in sizes})


@pytest.mark.parametrize("strict", [False, True])
def test_an_integer_has_its_declared_range(strict):
    def function(x, k):
        return x * k if k > 3 else x + k

    shapes = (None, Dim.DYNAMIC(min=0, max=9))
    programs = export_all(Binary(function), (rows(3), 5), dynamic_shapes=shapes, strict=strict)
    assert_agrees(programs, function, [(rows(3), k) for k in range(10)])


def test_an_example_of_size_1_has_the_first_program():
    programs = all_rows(lambda x: x + 1 if x.shape[0] == 1 else x * 2, 1, 9, 1)
    assert programs.select(rows(1)) == 0
    for program in programs:
        assert not refuses(program, *program.example_inputs[0])
