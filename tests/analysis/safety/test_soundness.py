"""Kernels in which a checker could assume too much, each with its right verdict."""

import pytest

from symshape import InvalidError, ShapeEnv, UnsupportedError, check_kernel, parse_kernel
from symshape.analysis import MemDependencyChecker
from symshape.analysis.trace.tracer import trace
from symshape.ir import Allocate, Buf, For, Free, Kernel, Let, Store, Var, scopes
from symshape.queries.answer import answer
from symshape_solver import Budget

from .test_safety import THREADS, checked, kernel_of

NO_OVERFLOW = "int64 arithmetic does not overflow"


@pytest.mark.parametrize("earlier", ["pass", "x = A[L[i]] if L[i] == 0 else 0"])
@pytest.mark.parametrize(("step", "verdict"), [("L[j]", "refuted"), ("L[0]", "proved")])
def test_a_running_sum_has_a_closed_form_only_if_its_step_is_invariant(earlier, step, verdict):
    walk = "for j in range(n):", f" if {step} == 0:", "  A[p] = 1", f" p += {step}"
    start = "p = 0", "x = A[0] if n > 0 and L[0] == 0 else 0", "for i in range(n):", f" {earlier}"
    assert checked('L: "int64[n]", A: "[1]"', *start, *walk).verdict == verdict


@pytest.mark.parametrize("size", ["n - 4", "8 // (n - 2) + 8"])
def test_an_allocation_says_nothing_of_the_sizes_off_its_path(size):
    lines = "if n >= 4:", f" S = allocate(float32[{size}])", "elif n >= 2:", " A[2] = 1"
    report = checked('A: "[n]"', *lines)
    assert report.accesses[0].counterexample.at == {"n": 2}
    assert [finding.verdict for finding in report.well_formed] == ["proved"]


@pytest.mark.parametrize(
    ("dtype", "test", "verdict"),
    [
        ("uint8", "~L[0] > 0", "refuted"),
        ("uint8", "~L[0] != 255 - L[0]", "proved"),
        ("uint8", "-L[0] > 0", "refuted"),
        ("uint8", "L[0] + L[1] < L[0]", "refuted"),
        ("uint8", "L[0] + 1 < L[0]", "proved"),
        ("uint8", "L[0] - L[1] < 0", "proved"),
        ("uint8", "L[0] > 0 and L[0] << uint8(1) == 0", "refuted"),
        ("int8", "abs(L[0]) < 0", "refuted"),
        ("int8", "L[0] < 0 and L[0] // int8(-1) < 0", "refuted"),
        ("int16", "L[0] * int16(2) != L[0] * 2", "refuted"),
        ("int32", "L[0] > 0 and L[0] + L[0] < 0", "refuted"),
        ("bool", "~L[0] >= 0", "proved"),
        ("int64", "2**62 * 2 < 0", "refuted"),
    ],
)
def test_narrow_arithmetic_wraps(dtype, test, verdict):
    assert checked(f'L: "{dtype}[2]", A: "[1]"', f"if {test}:", " A[1] = 0").verdict == verdict


def test_a_narrow_loop_variable_wraps():
    lines = "for i in range(n, dtype=int8):", " A[i] = 0"
    assert checked('A: "[n]"', *lines).accesses[0].counterexample.at == {"n": 129}
    assert checked('A: "[n]"', "assert n <= 128", *lines).verdict == "proved"
    with pytest.raises(IndexError, match=r"A\[-128\]"):
        kernel_of('A: "[n]"', *lines).run(n=129)


@pytest.mark.parametrize(
    ("line", "message", "repair"),
    [
        ("A[5 % n] = 0", "at n=0, a divisor is 0", "n != 0"),
        ("x = 5 // (n - 3)", "at n=3, a divisor is 0", "n != 3"),
        ("x = fmod(5, n)", "at n=0, a divisor is 0", "n != 0"),
        ("x = 5 // 0", "at n=0, a divisor is 0", None),
        ("x = 5 // L[0]", "at n=0, a divisor is 0", None),
        ("x = broadcast(5, 4) // broadcast(n, 4)", "at n=0, a divisor is 0", "n != 0"),
        ("x = broadcast(5, 4) // W[0]", "at n=0, a divisor is 0", None),
        ("x = 1 << (n - 1)", "at n=0, a shift count is negative", "n >= 1"),
        ("x = 2 ** (n - 1)", "at n=0, an exponent is negative", "n >= 1"),
        ("for i in range(0, 4, n): pass", "at n=0, a loop's step is 0", "n != 0"),
        ("S = allocate(float32[n - 4])", "at n=0, a size of S is negative", "n >= 4"),
        ("S = allocate(float32[4 // n])", "at n=0, a divisor is 0", "n != 0"),
    ],
)
def test_an_operation_without_a_meaning_is_a_finding(line, message, repair):
    kernel = kernel_of('A: "[n]", L: "int64[1]", W: "int64x4[1]"', line)
    report = check_kernel(kernel, timeout_ms=60_000)
    (finding,) = report.well_formed
    assert (report.verdict, str(finding.counterexample)) == ("refuted", message)
    with pytest.raises((ZeroDivisionError, InvalidError)):
        kernel.run(finding.counterexample.at)
    if repair is None:
        assert finding.repair is None
    for n in range(6) if repair else ():
        assert (finding.repair.failed_guard({"n": n}) is None) == eval(repair)


@pytest.mark.parametrize(
    "lines",
    [
        ("if n > 0:", " A[5 % n] = 0"),
        ("for i in range(n):", " A[(i + 1) % n] = 0"),
        ("x = L[0] != 0 and 5 // L[0] > 1",),
        ("d = L[0]", "x = fmod(5, d) if d > 0 else 0"),
        ("x = 1.0 / n",),
    ],
)
def test_a_guarded_division_and_one_of_floats_are_well_formed(lines):
    assert checked('A: "[n]", L: "int64[1]"', *lines).verdict == "proved"


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (("for i in range(n):", " x = 1"), "refuted"),
        (("for i in range(n + 1):", " x = 1"), "proved"),
        (("if A[0] > 0:", " x = 1"), "refuted"),
        (("if A[0] > 0:", " x = 1", "else:", " x = 2"), "proved"),
        (("for i in range(n + 1):", " if i == 0:", "  x = 0", " x += 1"), "proved"),
        (("for i in range(n + 1):", " if i == 1:", "  x = 0", " x += 1"), "refuted"),
    ],
)
def test_a_scalar_must_be_assigned_before_it_is_read(lines, verdict):
    assert checked('A: "[n + 1]"', *lines, "A[0] = x").verdict == verdict


def test_a_fault_that_no_run_reaches_is_not_refuted():
    report = checked('A: "[n]"', "if n > 0:", " x = 1", "y = x", "A[0] = 0")
    assert (report.verdict, report.in_bounds) == ("refuted", "unknown")


def test_requirements_that_repeat_do_not_lengthen_the_path():
    lines = ["S = allocate(float32[n])", "x = 1 // d"] * 20
    program = trace(kernel_of('A: "[n]", d: int', *lines, "A[0] = 0"), Budget())
    assert len(program.sites[-1].path) == 1


def test_a_write_does_not_outlive_its_allocation():
    scratch = Buf("S", [1])
    first = Allocate(scratch), Store(scratch, 0, 1.0), Free(scratch)
    report = check_kernel(Kernel([*first, Allocate(scratch), Let(Var("x"), scratch[0])]))
    assert (report.verdict, report.dependences) == ("refuted", [])


def test_an_initializer_is_checked():
    source = Buf("A", [1])
    kernel = Kernel(Allocate(Buf("S", [1], initializer=source[1])), buffers=[source])
    assert check_kernel(kernel).verdict == "refuted"


def test_a_body_that_was_edited_in_place_is_checked_as_it_is():
    kernel = kernel_of('A: "[1]"', "p = 0", "for i in range(2):", " A[p] = 0")
    assert check_kernel(kernel).verdict == "proved"
    start, loop = kernel.body.stmts
    scopes.append(loop, Let(start.var, start.var + 1))
    assert check_kernel(kernel).verdict == "refuted"


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        ("allocates it anew", ("for i in range(2):", " S[1] = 0", " S = allocate(float32[1])")),
        ("not allocated here", ("if n > 9:", " S = allocate(float32[1])", "A[len(S) - 1] = 0")),
        ("cancels out", ("T = allocate(float32[0 // n])",)),
        ("np.min", ("A[np.min(n, 0)] = 0",)),
    ],
)
def test_text_that_python_would_read_in_another_way_is_refused(message, lines):
    with pytest.raises((InvalidError, UnsupportedError), match=message):
        kernel_of('A: "[1]", n: int', "S = allocate(float32[2])", *lines)


def test_a_parameter_is_named_once():
    with pytest.raises(InvalidError, match="two parameters are called `A`"):
        kernel_of('A: "[n]", A: "[m]"', "pass")


@pytest.mark.parametrize(
    "line", ["min = max", "def min(a, b): return a", "from helpers import min"]
)
def test_a_builtin_that_the_file_redefines_is_refused(line):
    with pytest.raises(UnsupportedError, match="`min`, which this file redefines"):
        parse_kernel(f'{line}\ndef kernel(A: "[n + 1]"):\n  A[min(9, n)] = 0')


@pytest.mark.parametrize(
    ("parameters", "lines", "given"),
    [
        ('A: "[n]"', ("for i in prange(n):", " A[i] = 0"), ()),
        ('A: "[n]", B: "[n]"', ("for i in prange(n):", " A[i] = B[i]"), ("A does not overlap B",)),
        ('A: "[n + 1]"', ("for i in prange(n):", " A[i + 1] = 0"), (NO_OVERFLOW,)),
        ('A: "[n]", B: "[n - 4]"', ("A[3] = 0",), ("n >= 4",)),
        ('A: "[n]", B: "[n - 4]"', ("assert n >= 9", "A[3] = 0"), ()),
        ('A: "[n]", B: "[m - 4]"', ("if n > 0: A[0] = 0",), ()),
        ('A: "[d]", B: "[n // d]"', ("A[0] = 0",), ("d != 0",)),
        ('A: "[n]"', ("A[5 % n] = 0",), ("n != 0",)),
        ('A: "[n]"', ("for i in prange(9):", " A[i] = 0"), ("the accesses of A are in bounds",)),
        (
            'A: "[4]", L: "uint8[1]"',
            ("if L[0] < 4:", " A[L[0]] = 0"),
            ("A does not overlap L",),
        ),
        (
            'A: "[n]"',
            (THREADS, " A[t] = 0", THREADS, " x = A[t]"),
            (
                "the iterations of t start and finish together",
                "the iterations of t#2 start and finish together",
            ),
        ),
    ],
)
def test_a_proof_lists_what_the_user_did_not_state(parameters, lines, given):
    assert checked(parameters, *lines).given == given


def test_a_recorded_guard_is_listed():
    n = ShapeEnv().size("n", hint=8)
    assert n > 3
    kernel = Kernel(For(Var("i"), 0, 1, Store(Buf("A", [n]), 3, 0.0)))
    assert str(check_kernel(kernel).accesses[0]) == "proved, given n >= 4"
    assert MemDependencyChecker(kernel).given == ("n >= 4", "every access is in bounds")


@pytest.mark.parametrize(("assume", "given"), [([], ["n >= 4"]), (["n >= 4"], [])])
def test_the_deps_query_lists_them_and_judges_divisions(assume, given):
    query = {"op": "deps", "symbols": {"n": {"min": 0}, "d": {}}, "assume": assume}
    result = answer({**query, "buffers": {"A": ["n"], "B": ["n - 4"]}, "source": "A[3] = 1 % d"})
    assert result["in_bounds"] == {"verdict": "proved", "given": [*given, "d != 0"]}
    assert result["well_formed"]["counterexample"]["at"] == {"n": 4, "d": 0}
