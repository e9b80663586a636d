"""`MemDependencyChecker`, with the programs on which NNC's checker loses or invents an edge."""

import pytest

from symshape import InvalidError, ShapeEnv, parse_kernel
from symshape.analysis import (
    AccessType,
    Bound,
    MemDependencyChecker,
    Overlap,
    region_overlap,
    subtract_bound,
)
from symshape.analysis import bound_overlap as overlap
from symshape.ir import Load, Stmt, walk
from symshape.render import flow_graph

PARAMETERS = 'A: "int64[9*n + 99]", B: "int64[9*n + 99]", C: "int64[n]", D: "int64[n, n]", m: int'


class Program:
    def __init__(self, *lines, **options):
        body = "".join(f"    {line}\n" for line in lines)
        self.kernel = parse_kernel(f"def kernel({PARAMETERS}):\n{body}")
        self.buffers = {buf.name: buf for buf in self.kernel.buffers}
        self.checker = MemDependencyChecker(self.kernel, *[self.kernel.buffers] * 2, **options)

    def line(self, number):
        """Of those that were given, from 1."""
        stmts = (node for node in walk(self.kernel.body) if isinstance(node, Stmt))
        return next(s for s in stmts if s.position and s.position.line == number + 1)

    def depends(self, later, earlier):
        return self.checker.depends_directly(self.line(later), self.line(earlier))


@pytest.mark.parametrize(
    "later_writes",
    [
        ("for i in range(5):", "    A[2*i] = 2"),
        ("for i in range(n):", "    A[1] = 2"),
        ("for i in range(4):", "    if C[i] > 0:", "        A[i] = 2"),
    ],
    ids=["strided", "maybe empty", "guarded"],
)
def test_only_a_certain_write_closes_an_earlier_one(later_writes):
    assert Program("A[1] = 1", *later_writes, "B[0] = A[1]").depends(len(later_writes) + 2, 1)


def test_a_diagonal_does_not_close_its_box():
    program = Program("D[0, 1] = 1", "for i in range(3):", "    D[i, i] = 2", "B[0] = D[0, 1]")
    assert program.depends(4, 1) and not program.depends(4, 3)


def test_an_earlier_write_in_the_body_reaches_a_later_iteration():
    assert Program("for i in range(1, 9):", "    A[i] = 1", "    B[i] = A[i - 1]").depends(3, 2)


@pytest.mark.parametrize(("index", "read"), [("i % 4", 3), ("i - j + 9", 5), ("B[i]", 77)])
def test_an_index_need_not_increase(index, read):
    loops = "for i in range(9):", "  for j in range(9):"
    assert Program(*loops, f"    A[{index}] = 1", f"C[0] = A[{read}]").depends(4, 3)


def test_a_read_that_falls_behind_depends_even_in_order():
    assert Program("for i in range(9):", "    A[4*i] = A[2*i]", execution_order=True).depends(2, 2)


def test_subtraction_does_not_guess_a_sign():
    n = ShapeEnv().size("n")
    assert subtract_bound(Bound(0, 2 * n), Bound(0, n + 5))


def test_crossing_regions_overlap_in_part():
    a, b = (Bound(0, 12), Bound(0, 4)), (Bound(0, 2), Bound(0, 14))
    assert region_overlap(a, b) is Overlap.PARTIAL


def test_flow_passes_through_scalars_and_conditions():
    program = Program("A[0] = 1", "x = A[0] + 1", "B[0] = x", "if A[0] > 0:", "    B[1] = 5")
    assert program.depends(3, 1) and program.depends(5, 1)


def test_indirect_dependents_include_the_direct_ones():
    program = Program("A[0] = 1", "B[0] = A[0]", "C[0] = B[0]")
    first = program.checker.access_for(program.line(1))
    assert set(first.dependents) < set(first.indirect_dependents)
    assert program.checker.access_for(program.line(3)) in first.indirect_dependents
    assert program.checker.depends_indirectly(program.line(3), program.line(1))
    assert not program.depends(3, 1)


def test_ranks_are_never_mixed():
    with pytest.raises(InvalidError, match="rank"):
        Program("D[3] = 1")


def test_symbolic_ranges_are_told_apart():
    n = ShapeEnv().size("n", min=1)
    assert overlap(Bound(0, n - 1), Bound(2 * n, 3 * n - 1)) is Overlap.NONE


def test_any_disjoint_dimension_separates_regions():
    apart, partly = (Bound(0, 1), Bound(4, 5)), (Bound(0, 5), Bound(3, 8))
    for dims in ((apart, partly), (partly, apart)):
        assert region_overlap(*zip(*dims, strict=True)) is Overlap.NONE


def test_a_flattened_update_does_not_depend_on_itself():
    program = Program("for i in range(n):", "  for j in range(m):", "    A[i*m + j] += 1")
    assert not program.depends(3, 3)


def test_even_and_odd_elements_are_apart():
    loop = "for i in range(n):"
    program = Program(loop, "  A[2*i] = 0", loop, "  A[2*i + 1] = 1", loop, "  C[i] = A[2*i]")
    assert program.depends(6, 2) and not program.depends(6, 4)


@pytest.mark.parametrize(
    ("loop", "statement", "unordered", "ordered"),
    [
        ("range", "A[i] = A[i] + 1", False, False),
        ("range", "A[2*i] = A[6*i + 1]", False, False),
        ("range", "A[i] = A[i + 1]", True, False),
        ("range", "A[9 - i] = A[8 - i]", True, False),
        ("range", "A[i] = A[i - 1]", True, True),
        ("prange", "A[i] = A[i + 1]", True, True),
    ],
)
def test_the_execution_order_switch(loop, statement, unordered, ordered):
    for switch, expected in ((False, unordered), (True, ordered)):
        program = Program(f"for i in {loop}(9):", f"    {statement}", execution_order=switch)
        assert program.depends(2, 2) is expected


def test_writes_that_cover_another_jointly_close_it():
    halves = "for i in range(5):", "  A[i] = 1", "for i in range(5, 10):", "  A[i] = 2"
    program = Program("for i in range(10):", "  A[i] = 0", *halves, "B[0] = A[n % 10]")
    assert [program.depends(7, line) for line in (2, 4, 6)] == [False, True, True]


def test_a_reduction_depends_on_itself_and_hides_its_initialiser():
    program = Program("B[0] = 0", "for i in range(9):", "    B[0] += A[i]", "C[0] = B[0]")
    assert program.depends(3, 1) and program.depends(3, 3) and not program.depends(4, 1)
    assert program.checker.depends_indirectly(program.line(4), program.line(1))


def test_a_loops_limit_feeds_its_accesses():
    assert Program("B[0] = 3", "for i in range(B[0]):", "    A[i] = 1").depends(3, 1)


def test_a_thread_reads_what_another_wrote_between_barriers():
    threads = 'for t in prange(4, axis="threadIdx.x"):'
    steps = "A[t] = 0", "barrier()", "A[3 - t] = 1", "barrier()", "B[t] = A[t]", "barrier()"
    program = Program(threads, *(f"  {step}" for step in (*steps, "A[t] = 2")))
    assert program.depends(6, 4) and not program.depends(6, 8)


def test_inputs_outputs_expressions_and_history():
    program = Program("for i in range(n):", "    C[i] = A[2*i + 1]")
    checker, store, (a, b, c, _) = program.checker, program.line(2), program.buffers.values()
    (load,) = (node for node in walk(store) if isinstance(node, Load))
    assert checker.depends_directly(load, a) and checker.depends_directly(c, store)
    assert checker.depends_indirectly(c, a) and not checker.depends_indirectly(c, b)
    assert not checker.depends_directly(c, a) and not checker.depends_indirectly(c, c)
    read, write = checker.accesses_within(program.line(1))
    assert (read.expr, read.indices, write.stmt) == (load, load.indices, store)
    assert checker.depends_directly(write, read) and checker.depends_indirectly(
        write, checker.input(a)
    )
    assert repr(read) == "4. Load: A[[1, 2*n - 1] step 2] - depends on: 0 - dependents: 5"
    assert [access.id for access in checker.history] == list(range(10))
    assert checker.output(c).dependencies == [write]
    assert "4 -> 5" in flow_graph(checker)


def test_every_type_of_access():
    program = Program("T = allocate(int64[4])", "T[0] = A[0]", "atomic_add(B[0], T[0])", "free(T)")
    assert {access.type for access in program.checker.history} == set(AccessType)
    assert program.depends(3, 2) and not program.depends(3, 1)
