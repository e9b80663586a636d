"""The analyses that lowering is built from."""

from itertools import product

import pytest

from symshape import InvalidError
from symshape.ir import Axis, scopes
from symshape.schedule import (
    IterDomain,
    ParallelType,
    ParallelTypeBitmap,
    ScheduleError,
    TensorDomain,
    utils,
)

BIDx, BIDy, BIDz, TIDx, TIDy, TIDz, Unroll, Serial = ParallelType
SIX = [BIDx, BIDy, BIDz, TIDx, TIDy, TIDz]
SUBSETS = [{kind for at, kind in enumerate(SIX) if bits >> at & 1} for bits in range(64)]
of = ParallelTypeBitmap.of


def test_bitmaps_combine_as_sets_do():
    for a, b in product(SUBSETS, SUBSETS[::5]):
        p, q = of(*a), of(*b)
        assert [p & q, p | q, p ^ q, p - q] == [of(*s) for s in (a & b, a | b, a ^ b, a - b)]
        assert (q in p, p == q) == (b <= a, a == b)


def test_a_bitmap_is_read_as_a_set_is():
    for kinds in SUBSETS:
        bits, flags = of(*kinds), [kind in kinds for kind in SIX]
        assert set((~bits).types) == set(SIX) - kinds
        assert (bits.none(), bits.any(), bits.all()) == (not kinds, bool(kinds), all(flags))
        assert [bits[at] for at in range(6)] == [bits[kind] for kind in SIX] == flags
        assert bits.as_dict() == {kind: bits.get(kind) for kind in SIX}
        assert list(bits.as_dict().values()) == flags
        assert (bits.set(TIDy), bits.set(TIDy, False)) == (of(*kinds, TIDy), of(*kinds - {TIDy}))


def test_updating_a_bitmap_leaves_its_other_names_alone():
    bits = empty = ParallelTypeBitmap()
    bits |= of(BIDx, TIDx, TIDy)
    bits &= ~of(TIDy)
    bits ^= of(BIDx, TIDz)
    assert (str(bits), str(empty)) == ("{TIDx, TIDz}", "{}")


@pytest.mark.parametrize("kind", [Unroll, Serial, "TIDx"])
def test_a_bitmap_holds_only_the_six(kind):
    for use in (of, of().get, of().set):
        with pytest.raises(InvalidError, match="block and thread types"):
            use(kind)
    with pytest.raises(IndexError):
        of()[6]


def test_a_tensor_is_viewed_under_another_domain_for_a_block(x):
    tensor = x.copy().split(0, 4)
    own, plain = tensor.domain, TensorDomain(tensor.root_domain)
    with pytest.raises(KeyError), utils.viewed_as(tensor, plain) as viewed:
        assert viewed is tensor and tensor.domain is plain
        raise KeyError
    assert tensor.domain is own


def test_root_inputs(fusion, n, m):
    tensor = fusion.input("x", [n, m, 5]).copy()
    a, b, c = tensor.root_domain
    tensor.merge(2, 0).split(0, 4)
    outer, inner, middle = tensor.domain
    assert utils.root_inputs(outer) == utils.root_inputs([inner, outer]) == [c, a]
    assert utils.root_inputs(tensor.domain) == [c, a, b]
    assert utils.root_inputs(middle) == [b]
    assert utils.root_inputs(inner, tensor.root_domain) == [a, c]
    assert utils.root_inputs(tensor.domain, [b, c]) == [b, c]


def test_kinds_of_operation(fusion, x):
    scalar = fusion.scalar("a") * 2
    tensor = x * scalar
    values = [scalar.definition, tensor.definition, x.definition, tensor]
    assert fusion.operations == tuple(values[:2])
    assert [utils.is_scalar_op(value) for value in values] == [True, False, False, False]
    assert [utils.is_tensor_op(value) for value in values] == [False, True, False, False]
    assert [utils.tensor_output(op) for op in fusion.operations] == [None, tensor]


def test_the_root_map_follows_transposes_reductions_and_broadcasts(fusion, x):
    flipped = x.transpose()
    total = flipped.sum(0)
    wide = total.broadcast(0)
    y = wide + flipped
    roots = utils.producer_to_consumer_root_map(fusion.operations)
    rows, columns = x.root_domain
    assert (roots[rows], roots[columns]) == flipped.root_domain[::-1]
    assert roots[total.root_domain[1]] is wide.root_domain[1]
    assert roots[wide.root_domain[0]] is y.root_domain[0]
    assert roots[flipped.root_domain[0]] is y.root_domain[0]  # the last consumer wins
    assert utils.terminal_axis(rows, roots) is y.root_domain[1]
    assert utils.terminal_axis(total.root_domain[0], roots) is total.root_domain[0]

    earlier = utils.producer_to_consumer_root_map(fusion.operations[:-1])
    assert utils.terminal_axis(columns, earlier) is total.root_domain[0]


def test_a_cycle_has_no_terminal():
    a, b = IterDomain(2), IterDomain(2)
    with pytest.raises(InvalidError, match="cycle"):
        utils.terminal_axis(a, {a: b, b: a})


def loops_of(tensor):
    loops = []
    for axis in tensor.domain:
        loops.append(utils.open_axis_loop(loops[-1] if loops else None, axis))
    return loops


def test_an_axis_opens_a_loop_that_is_bound_as_it_is(x):
    tensor = x.copy().split(1, 4).parallelize(0, BIDy).parallelize(2, Unroll)
    loops = loops_of(tensor)
    assert scopes.enclosing_loops(loops[-1]) == loops
    assert [(str(loop.stop), loop.axis, loop.unroll) for loop in loops] == [
        ("n", Axis.BLOCK_Y, False),
        ("(m + 3)//4", None, False),
        ("4", None, True),
    ]


@pytest.mark.parametrize(
    "position, memory, binding, depth, first_stored",
    [
        (0, "local", {}, 0, 0),
        (2, "local", {}, 2, 2),
        (4, "shared", {}, 4, 4),
        (2, "global", {}, 0, 0),
        (2, "local", {0: BIDx, 1: TIDx}, 2, 2),
        (4, "local", {1: Unroll}, 1, 1),
        (2, "local", {3: Unroll}, 2, 2),
    ],
)
def test_allocation_point(x, position, memory, binding, depth, first_stored):
    producer = (x + 1).set_memory(memory)
    consumer = (producer * 2).split(1, 2).split(0, 4)
    for at, kind in binding.items():
        consumer.parallelize(at, kind)
    producer.compute_at(consumer, position)
    loops = loops_of(consumer)
    assert utils.allocation_point(producer, loops) == ([None, *loops][depth], first_stored)


def test_storage_outlives_a_loop_that_a_reader_is_not_in(x):
    producer = x + 1
    inside, outside = producer * 2, producer * 3
    producer.compute_at(inside, 2)
    assert utils.allocation_point(producer, loops_of(inside), [inside, outside]) == (None, 0)


def test_the_allocation_point_needs_the_tensors_loops(x):
    producer = x + 1
    producer.compute_at(producer * 2, 1)
    with pytest.raises(ScheduleError, match="axis 0: none of the given loops"):
        utils.allocation_point(producer, loops_of(x.copy()))


def test_a_reduction_across_threads_predicates_its_consumers(fusion, x):
    total = x.sum(1).parallelize(1, TIDx)
    other = x.max(1).parallelize(1, TIDy)
    half = total / 2
    y = fusion.output("y", half + other)
    predicates = utils.thread_predicates(fusion)
    assert [predicates[t] for t in (x, total, half, y)] == [of(), of(), of(TIDx), of(TIDx, TIDy)]


@pytest.mark.parametrize("memory, communicates", [("local", of(TIDx)), ("shared", of())])
def test_a_parallel_broadcast_ends_the_predicate(fusion, x, memory, communicates):
    wide = x.sum(1).parallelize(1, TIDx).broadcast(1).parallelize(1, TIDx).set_memory(memory)
    y = fusion.output("y", (x - wide).parallelize(1, TIDx))
    predicates = utils.thread_predicates(fusion)
    assert (predicates[wide], predicates[y]) == (of(TIDx), of())
    assert utils.parallel_broadcast_domains(wide, predicates) == communicates
    assert utils.parallel_broadcast_domains(wide, {}) == of()


@pytest.mark.parametrize("memory, predicate", [("local", of()), ("shared", of(TIDx))])
def test_a_broadcast_of_what_all_threads_have(fusion, x, n, memory, predicate):
    wide = fusion.input("bias", [n]).broadcast(1).parallelize(1, TIDx).set_memory(memory)
    fusion.output("y", (x + wide).parallelize(1, TIDx))
    predicates = utils.thread_predicates(fusion)
    assert predicates[wide] == predicate  # one thread writes shared memory
    assert utils.parallel_broadcast_domains(wide, predicates) == of()


def test_a_broadcast_across_blocks_needs_communication_in_any_memory(x):
    wide = x.broadcast(0, 1).parallelize(0, BIDx).parallelize(1, TIDx).set_memory("shared")
    assert utils.parallel_broadcast_domains(wide, {wide: ~of()}) == of(BIDx)
