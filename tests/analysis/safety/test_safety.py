from pathlib import Path

import pytest
from hypothesis import given, settings

from symshape import InvalidError, UnsupportedError, check_kernel, parse_kernel, parse_kernels
from tests.loop_nests import carrier, events, same_element
from tests.strategies import seeded

EXAMPLES = Path(__file__).parents[3] / "examples" / "kernels"
THREADS = 'for t in prange(n, axis="threadIdx.x"):'


def kernel_of(parameters, *lines):
    return parse_kernel(f"def kernel({parameters}):\n" + "".join(f"  {line}\n" for line in lines))


def checked(parameters, *lines):
    return check_kernel(kernel_of(parameters, *lines), timeout_ms=60_000)


@pytest.mark.parametrize(
    ("name", "parallel"),
    [("tiled_matmul", [["ti", "tj", "i", "j"]]), ("stencil", [[], ["i", "j"]])],
)
def test_the_examples_are_proved(name, parallel):
    reports = [check_kernel(k) for k in parse_kernels((EXAMPLES / f"{name}.py").read_text())]
    assert {report.verdict for report in reports} == {"proved"}
    assert [
        [k for k, f in r.parallel.items() if f.verdict == "proved"] for r in reports
    ] == parallel


def test_the_buggy_example_is_proved_once_repaired():
    source = (EXAMPLES / "scale_rows.py").read_text()
    finding = check_kernel(parse_kernel(source)).parallel["i"]
    assert finding.counterexample.at == {"M": 2, "N": 2, "ldc": 1}
    (guard,) = finding.repair
    assert guard.condition == "ldc >= N"
    exported = {}
    exec(finding.repair.to_python(), exported)
    assert exported["check"](M=2, N=2, ldc=2) and not exported["check"](M=2, N=2, ldc=1)
    assert check_kernel(parse_kernel(source.replace("ldc >= 1", "ldc >= N"))).verdict == "proved"


def test_a_ragged_tile_is_repaired_by_a_divisibility():
    report = checked(
        'A: "[n]"', "for b in range(0, n, 8):", " for t in range(8):", "  A[b + t] = 0"
    )
    assert [guard.condition for guard in report.accesses[0].repair] == ["n % 8 == 0"]


def test_a_fault_at_every_size_has_no_repair():
    assert checked('A: "[n]"', "for i in range(n):", " A[0] = i").parallel["i"].repair is None


def test_dependences_have_kind_loop_and_distance():
    report = checked(
        'A: "[n + 4]"', "for i in range(2, n):", " A[i] = A[i - 2] + A[i + 1]", "A[2] = 0"
    )
    found = {(d.kind, d.loop, d.distance) for d in report.dependences}
    carried = {("flow", "i", 2), ("anti", "i", 1)}
    assert found == {*carried, ("anti", None, None), ("output", None, None)}


def test_a_strided_buffer_is_compared_by_address():
    lines = "for i in prange(n):", " for j in range(m):", "  A[i, j] = 0"
    assert checked('A: "float32[n, m](strides=[ld, 1])"', *lines).verdict == "refuted"
    assert checked('A: "float32[n, m](strides=[m + ld, 1])"', *lines).verdict == "proved"


def test_atomic_adds_race_only_with_plain_accesses():
    lines = "for i in prange(n):", " atomic_add(A[0], 1)"
    assert checked('A: "[1]", n: int', *lines).verdict == "proved"
    assert checked('A: "[1]", n: int', *lines, " x = A[0]").verdict == "refuted"


def test_a_loaded_index_is_forgotten_when_its_buffer_is_written():
    parameters, test = 'A: "[4]", idx: "int64[1]"', "if 0 <= idx[0] < 4:"
    assert checked(parameters, test, " A[idx[0]] = 0").verdict == "proved"
    assert checked(parameters, test, " idx[0] += 4", " A[idx[0]] = 0").verdict == "refuted"


@pytest.mark.parametrize(("start", "verdict"), [("S[0] = 0", "proved"), ("pass", "refuted")])
def test_an_allocated_buffer_must_be_written_before_it_is_read(start, verdict):
    scan = "for i in range(n):", " S[i + 1] = S[i] + A[i]"
    (finding,) = checked('A: "[n]"', "S = allocate(float32[n + 1])", start, *scan).initialised
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("barrier()", "barrier()", "proved"),
        ("pass", "barrier()", "refuted"),
        ("barrier()", "pass", "refuted"),
    ],
)
def test_staging_in_a_loop_needs_both_barriers(first, second, verdict):
    steps = "S[t] = A[k, t]", first, "A[k, t] = S[n - 1 - t]", second
    shared = 'S = allocate(float32[n](memory="shared"))'
    report = checked(
        'A: "[m, n]"', shared, THREADS, " for k in range(m):", *(f"  {s}" for s in steps)
    )
    assert report.parallel["t"].verdict == report.verdict == verdict


@pytest.mark.parametrize(
    ("error", "message", "lines"),
    [
        (UnsupportedError, "thread to thread", (THREADS, " if t < 3:", "  barrier()")),
        (UnsupportedError, "thread to thread", (THREADS, " for k in range(t):", "  barrier()")),
        (InvalidError, "outside their loops", (THREADS, ' S = allocate(int8[1](memory="shared"))')),
        (
            InvalidError,
            "inside the loop",
            ('S = allocate(int8[1](memory="local"))', THREADS, " S[0] = 1"),
        ),
    ],
)
def test_what_a_gpu_could_not_do_is_refused(error, message, lines):
    with pytest.raises(error, match=rf":[34]:\d+: .*{message}"):
        checked('A: "[n]"', *lines)


def random_threads(rng):
    def steps(indices):
        for _ in range(rng.randint(2, 4)):
            a, b = rng.choices(indices, k=2)
            yield rng.choice(
                ("barrier()", "barrier()", f"S[{a}] = 1", f"S[{a}] = 1", f"x = S[{b}]")
            )

    indices = ["t", "t", "n - 1 - t", "t + 1", "t//2"]
    header = rng.choice(("for k in range(m):", "for k in range(2):", "if m > 1:"))
    inner = steps(indices + ["t + k"] * header.startswith("for"))
    body = (*steps(indices), header, *(f" {step}" for step in inner), *steps(indices))
    return "S = allocate(float32[n + m + 2])", THREADS, *(f" {line}" for line in body)


@settings(max_examples=settings().max_examples // 2)
@given(seeded(random_threads))
def test_barriers_against_the_interpreter(lines):
    kernel = kernel_of('A: "[n, m]"', *lines)
    report = check_kernel(kernel, timeout_ms=60_000)

    def faults(at):
        for touches in same_element(events(kernel, at)):
            for at, late in enumerate(touches):
                earlier = touches[:at]
                if late.kind == "load" and all(event.kind == "load" for event in earlier):
                    yield late.node
                for early in earlier:
                    if early.phase == late.phase and "store" in (early.kind, late.kind):
                        yield carrier(early, late)[0]

    seen = {node for n in range(5) for m in range(4) for node in faults({"n": n, "m": m})}
    assert report.parallel["t"].verdict != "unknown"
    for finding in (report.parallel["t"], *report.initialised):
        assert finding.verdict != "proved" or finding.node not in seen
        assert not finding.counterexample or finding.node in set(faults(finding.counterexample.at))


def test_a_replay_ends_with_the_budget(monkeypatch):
    monkeypatch.setattr("symshape.analysis.safety.replay.MAX_STEPS", float("inf"))
    kernel = kernel_of("n: int, A: float32[n]", "for i in range(2**40 * 3**n):", "  A[i] = 0")
    assert check_kernel(kernel, timeout_ms=200).verdict == "unknown"
