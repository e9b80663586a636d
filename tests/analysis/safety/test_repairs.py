"""Repairs and counterexamples of loops and dependences, against enumerated addresses."""

import itertools
from random import Random

import pytest

from symshape import ShapeEnv, SymbolicShapeMeta, answer, check_kernel, parse_kernel
from symshape.ir import Buf, For, Kernel, Store, Var
from symshape.ir.dtypes import INT64
from tests import loop_nests, oracles
from tests.shares import deciding
from tests.strategies import seeded

SPANS = {"m": range(4), "n": range(4), "s": range(5), "p": range(8)}
ADDRESSES = (
    *("i*s + j", "i*s + j", "p + i*s + j", "p + i*s + j", "i + j*s", "i*n + j", "p + i*n + j"),
    *("2*i", "p + 2*i", "p + j", "p - i", "i % (s + 1)", "i//2 + p", "min(i, p)", "i*j + p"),
)


def deps(source, hints=None, buffers=None):
    symbols = {name: {"min": 0, "hint": (hints or {}).get(name)} for name in SPANS}
    query = {"op": "deps", "symbols": symbols, "buffers": buffers or {"S": ["s*p"]}}
    return answer(query | {"source": source, "repair": True, "timeout_ms": 30_000})


def random_copy(rng):
    return *rng.choices(ADDRESSES, k=2), {name: rng.choice(span) for name, span in SPANS.items()}


def accesses(written, read, point):
    """Each as (address, is a write, iteration), in order."""
    for i, j in itertools.product(range(point["m"]), range(point["n"])):
        for code, is_write in ((read, False), (written, True)):
            yield eval(code, point | {"i": i, "j": j}), is_write, (i, j)


def dependences(written, read, point):
    kinds = {(True, False): "flow", (False, True): "anti", (True, True): "output"}
    return {
        (kinds[a[1], b[1]], "i" if a[2][0] != b[2][0] else "j" if a[2] != b[2] else None)
        for a, b in itertools.combinations(accesses(written, read, point), 2)
        if a[0] == b[0] and (a[1] or b[1])
    }


@deciding(1, seeded(random_copy), examples=12)
def test_a_repair_excludes_its_dependence_and_keeps_safe_hints(case):
    *texts, hints = case
    source = "for i in range(m):\n for j in range(n):\n  S[{}] = S[{}]".format(*texts)
    result, codes = deps(source, hints), [compile(text, "", "eval") for text in texts]
    points = [dict(zip(SPANS, at, strict=True)) for at in itertools.product(*SPANS.values())]
    real = [dependences(*codes, point) for point in points]
    faults = [({(d["kind"], d["loop"])}, d) for d in result["dependences"]]
    for loop, finding in result["parallel"].items():
        if finding["verdict"] == "refuted":
            faults.append(({(kind, loop) for kind in ("flow", "anti", "output")}, finding))
    for kinds, found in faults:
        repair, example = found["repair"], found["counterexample"]
        yield example is not None and kinds & dependences(*codes, example["at"])
        if not kinds & real[points.index(hints)]:
            yield repair is not None and oracles.value(repair, hints)
        for point, present in zip(points, real, strict=True) if repair else ():
            assert not (kinds & present and oracles.value(repair, point)), (point, repair)


@deciding(0.9, seeded(loop_nests.random_nest), examples=15)
def test_no_run_has_a_dependence_that_its_repair_excludes(source):
    kernel = parse_kernel(source)
    report = check_kernel(kernel)
    keys = {finding.node: key for key, finding in report.parallel.items()}
    seen = [
        {(*edge, keys.get(loop)) for *edge, loop, _ in loop_nests.dependences(log)}
        for log in loop_nests.runs(kernel, Random(0))
    ]
    for found in report.dependences[:6]:
        edge = found.kind, found.source, found.sink, found.loop
        if found.certain:
            yield found.counterexample is not None
        for at, edges in zip(loop_nests.SIZES, seen, strict=True) if found.repair else ():
            assert edge not in edges or found.repair.failed_guard(at), (found, at)


@pytest.mark.parametrize(
    ("line", "hints", "repair"),
    [
        ("S[p + i] = S[i]", {}, "p == 0 or p >= m"),
        ("S[i*s] = 1", {}, "s >= 1"),
        ("S[i*s] = 1", {"m": 1, "s": 0}, "s >= 1 or m <= 1"),
        ("S[0] = i", {"m": 1}, "m <= 1"),
        ("S[i*i % 7] = 1", {"m": 4}, "m <= 4"),
    ],
)
def test_a_repair_is_the_natural_condition(line, hints, repair):
    assert deps(f"for i in range(m):\n {line}", hints)["parallel"]["i"]["repair"] == repair


def test_the_repair_of_in_bounds_covers_every_access():
    result = deps("for i in range(m):\n S[p + i] = S[s + i]", buffers={"S": ["n"]})
    assert result["in_bounds"]["repair"] == "n >= m + s and n >= m + p"


def test_a_copy_between_two_blocks_keeps_its_hints():
    env, hints = ShapeEnv(), {"M": 8, "N": 16, "ld": 32, "off": 512}
    rows, columns, ld, off = (env.size(name, hint=hint, min=1) for name, hint in hints.items())
    env.assume(ld >= columns)
    arena, i, j = Buf("S", [off + rows * ld]), Var("i"), Var("j")
    copy = Store(arena, off + i * ld + j, arena[i * ld + j])
    kernel = Kernel(For(i, 0, rows, For(j, 0, columns, copy)))
    repair = check_kernel(kernel).parallel["i"].repair
    assert repair.failed_guard(hints | {"M": 9, "off": 1001}) is None
    env.require(repair)
    assert check_kernel(kernel, parallel=["i"]).verdict == "proved"


def test_a_dependence_between_two_views_has_its_evidence():
    env = ShapeEnv()
    n, p = env.size("n", hint=4, min=1), env.size("p", hint=4, min=1)
    a, b = (
        Buf.from_layout(name, SymbolicShapeMeta([n], [1], offset), storage="arena", dtype=INT64)
        for name, offset in (("A", 0), ("B", p))
    )
    i = Var("i")
    kernel = Kernel(For(i, 0, n, Store(b, i, a[i])))
    (found,) = check_kernel(kernel).dependences
    message = "at n=2 p=1, iterations i=0 and i=1 both touch B[0], which is A[1]"
    assert (str(found.counterexample), found.repair[0].condition) == (message, "p >= n")
    env.require(found.repair)
    assert check_kernel(kernel).dependences == []


def test_a_dependence_through_loaded_indices_is_replayed():
    source = 'def f(A: "[n]", at: "int64[n]"):\n for i in range(n):\n  A[at[i]] = 1\n A[0] = 2\n'
    carried, later = check_kernel(parse_kernel(source)).dependences
    assert str(carried.counterexample).startswith("at n=2, iterations i=0 and i=1 both touch A[")
    assert str(later.counterexample) == "at n=1, the accesses both touch A[0], in iteration i=0"
    assert carried.repair is None
