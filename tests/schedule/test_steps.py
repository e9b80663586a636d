"""The steps of a schedule, and their refusals."""

import pytest

from symshape import LimitError
from symshape.schedule import ParallelType, ScheduleError

BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, Unroll, Serial = ParallelType


@pytest.mark.parametrize(
    "steps, domain",
    [
        (lambda t: t.split(0, 4), "[i{(n + 3)//4}, i{4}, r{m}, i{6}]"),
        (lambda t: t.split(-1, 3), "[i{n}, r{m}, i{2}, i{3}]"),
        (lambda t: t.split(1, t.shape[0]), "[i{n}, r{(m - 1)//n + 1}, r{n}, i{6}]"),
        (lambda t: t.merge(2, 0), "[i{6*n}, r{m}]"),
        (lambda t: t.reorder(1, 2, 0).merge(1), "[r{m}, i{6*n}]"),
        (lambda t: t.reorder({0: -1}), "[r{m}, i{6}, i{n}]"),
        (lambda t: t.parallelize(1, TIDz).parallelize(2, Unroll), "[i{n}, r{m}:TIDz, i{6}:Unroll]"),
        (lambda t: t.parallelize(0, BIDz).parallelize(0, Serial), "[i{n}, r{m}, i{6}]"),
    ],
)
def test_steps_change_the_scheduled_domain_alone(fusion, n, m, steps, domain):
    tensor = fusion.input("x", [n, m, 6]).sum(1)
    root = tensor.root_domain
    assert (str(steps(tensor).domain), tensor.root_domain) == (domain, root)


def test_a_symbolic_factor_is_guarded_to_be_positive(env, fusion, x):
    fusion.output("y", x.copy().split(0, env.size("tile")))
    assert [guard.condition for guard in fusion.lower().guards] == ["tile >= 1"]


def test_compute_at_replays_on_every_tensor_on_the_way(x):
    first = x + 1
    flipped = first.transpose()
    y = (flipped * 2).split(0, 4).parallelize(0, BIDx)
    first.compute_at(y, 2)
    assert str(first.domain) == str(flipped.domain) == "[i{(m + 3)//4}:BIDx, i{4}, i{n}]"
    assert [t.compute_at_position for t in (first, flipped, y)] == [2, 2, 0]
    first.parallelize(1, TIDx)
    assert y.axis(1).parallel_type is TIDx


def test_compute_at_keeps_the_producers_own_inner_schedule(x):
    producer = (x + 1).split(1, 2).parallelize(2, Unroll)
    producer.compute_at((producer * 2).split(0, 4), 1)
    assert str(producer.domain) == "[i{(n + 3)//4}, i{4}, i{(m + 1)//2}, i{2}:Unroll]"


@pytest.mark.parametrize(
    "step, tensor, axis, reason",
    [
        (lambda x, t, y: y.split(2, 4), "y", 2, "no such axis"),
        (lambda x, t, y: y.split(1, 0), "y", 1, "at least 1, not 0"),
        (lambda x, t, y: y.split(0, 2), "y", 0, "shares its loop with `t`"),
        (lambda x, t, y: t.split(1, 2), "t", 1, "already bound to TIDx"),
        (lambda x, t, y: y.merge(1), "y", 1, "last axis"),
        (lambda x, t, y: y.merge(1, -1), "y", 1, "with itself"),
        (lambda x, t, y: y.reorder(1, 0), "y", 0, "cannot move"),
        (lambda x, t, y: y.reorder(0), "y", 1, "missing"),
        (lambda x, t, y: y.reorder(0, 0), "y", 0, "twice"),
        (lambda x, t, y: y.parallelize(1, Unroll), "y", 1, "extent m is not a constant"),
        (lambda x, t, y: y.parallelize(0, TIDx), "t", 1, "both it and axis 0 to TIDx"),
        (lambda x, t, y: t.compute_at(y, 3), "y", 3, "only 2 axes"),
        (lambda x, t, y: y.compute_at(t, 1), "y", None, "not computed from it"),
        (lambda x, t, y: x.split(0, 2), "x", None, "an input has no loops"),
        (lambda x, t, y: y.set_memory("shared"), "y", None, "outputs are global"),
        (lambda x, t, y: t.set_memory("texture"), "t", None, "global, shared, local"),
    ],
)
def test_a_refused_step_names_its_place_and_changes_nothing(fusion, x, step, tensor, axis, reason):
    t = (x + 1).parallelize(1, TIDx)
    t.name = "t"
    y = fusion.output("y", t.sum(1))
    t.compute_at(y, 1)
    before = str(fusion)
    with pytest.raises(ScheduleError, match=reason) as refusal:
        step(x, t, y)
    assert (refusal.value.tensor, refusal.value.axis, str(fusion)) == (tensor, axis, before)


def merged_reduction(x):
    return x.sum(1).merge(0)


def two_bindings_for_one_loop(x):
    t = (x + 1).parallelize(0, TIDx)
    return t.compute_at((t * 2).parallelize(0, BIDx), 1)


def two_schedules_for_one_producer(x):
    t = x + 1
    return t.compute_at((t * 2).split(0, 2), 1).compute_at((t * 3).split(0, 3), 1)


def a_row_needed_whole(x):
    t = x + 1
    y = t - t.sum(1).broadcast(1)
    return t.compute_at(y, 2)


def read_inside_its_own_loop(x):
    t = x + 1
    total = t.sum(0)
    y = t - total
    t.compute_at(total, 1)
    return x.compute_at(y, 1)


def registers_of_another_thread(x):
    return (x + 1).parallelize(1, TIDx) * 2


def memory_of_another_block(x):
    return ((x + 1).set_memory("global").parallelize(0, BIDx) * 2).parallelize(1, BIDx)


def memory_of_the_first_block(x):
    return ((x + 1).set_memory("global") * 2).parallelize(0, BIDx)


def maximum_across_blocks(x):
    return x.max(1).parallelize(1, BIDx)


def reading_a_sum_across_blocks(x):
    return x.sum(1).parallelize(1, BIDx) + 1


@pytest.mark.parametrize(
    "program, message",
    [
        (merged_reduction, "`sum1`, axis 0: .* only one of them is a reduction"),
        (two_bindings_for_one_loop, "`add1`, axis 0: it is bound to TIDx, but .* BIDx"),
        (two_schedules_for_one_producer, "`add1`, axis 0: .* already shares this loop"),
        (a_row_needed_whole, "`sub4`, axis 1: cannot compute `add1` .* at most 1"),
        (read_inside_its_own_loop, "axis 0: "),
        (registers_of_another_thread, "`add1`, axis 1: .* put it in shared memory"),
        (memory_of_another_block, "`add1`, axis 0: .* other blocks along BIDx"),
        (memory_of_the_first_block, "`y`, axis 0: only the first block along BIDx has `add1`"),
        (maximum_across_blocks, "`y`, axis 1: only a sum"),
        (reading_a_sum_across_blocks, "`sum1`, axis 1: .* but `y` reads it"),
    ],
)
def test_illegal_schedules(fusion, x, program, message):
    with pytest.raises(ScheduleError, match=message):
        fusion.output("y", program(x))
        fusion.lower()


def test_a_schedule_past_the_limit_is_refused_at_once(x):
    tensor = x.copy()
    with pytest.raises(LimitError, match="`copy1` may have at most 6 merges of split axes"):
        for _ in range(7):
            tensor.split(0, 2).merge(1, 0)
    with pytest.raises(LimitError, match="at most 32 splits and merges"):
        for _ in range(32):
            tensor.split(0, 2)
