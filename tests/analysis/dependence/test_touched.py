"""The bounds of an access, against the indices that Python's own loops give."""

import itertools
from random import Random

import pytest

from symshape import parse_kernel
from symshape.analysis import MemDependencyChecker, Overlap, region_overlap, subtract_region


def source(loops, index, low=1, test=None):
    dims = ", ".join(["Z"] * (index.count(";") + 1))
    lines = [f"def f(M: int, N: int, Z: int, S: 'float32[{dims}]'):"]
    lines.append(f"    assert M >= {low} and N >= {low}")
    heads = [f"for {name} in range({limits}):" for name, limits in zip("ijk", loops, strict=False)]
    heads += [f"if {test}:"] if test else []
    body = (*heads, f"S[{index.replace(';', ',')},] = 0.0")
    return "\n".join(lines + ["    " * depth + line for depth, line in enumerate(body, 1)])


def bounds_of(text):
    return MemDependencyChecker(parse_kernel(text), timeout_ms=60_000).history[0].bounds


@pytest.mark.parametrize(
    ("loops", "index", "expected", "exact"),
    [
        (["M*N"], "i % N", "[0, N - 1]", True),
        (["M"], "i % N", "[0, N - 1]", False),
        (["M*N"], "i // N; i % N", "[0, M - 1], [0, N - 1]", True),
        (["2*M*N"], "i // N // M; i // N % M; i % N", "[0, 1], [0, M - 1], [0, N - 1]", True),
        (["N"], "2*i + 1", "[1, 2*N - 1] step 2", True),
        (["M", "N"], "i*N + j", "[0, M*N - 1]", True),
        (["M", "N"], "3*N*i + N + j", "[N, 3*M*N - N - 1] step 3*N width N", True),
        (["N"], "i; i", "[0, N - 1], [0, N - 1]", False),
        (["N", "i"], "2*j", "[0, 2*N - 4] step 2", False),
        (["N"], "i % 0", "[0, N - 1]", False),
        (["N"], "2*(N // (i + 1)) + 1", "[3, 2*N + 1] step 2", False),
        (["N", "M - 1"], "i", "[0, N - 1]", False),
    ],
)
def test_an_access(loops, index, expected, exact):
    bounds = bounds_of(source(loops, index))
    assert (repr(list(bounds))[1:-1], all(bound.exact for bound in bounds)) == (expected, exact)


@pytest.mark.parametrize("low", [0, 1])
@pytest.mark.parametrize("index", ["i, {}, j", "i, {}*N + j", "(3*i + {})*N + j"])
def test_the_q_and_the_k_of_a_fused_buffer(index, low):
    dims = ", ".join(["Z"] * (index.count(",") + 1))
    kernel = parse_kernel(f"""
def f(M: int, N: int, Z: int, S: 'float32[{dims}]'):
    assert M >= {low} and N >= {low}
    for i in range(M):
        for j in range(N):
            S[{index.format(0)}] = 0.0
            S[{index.format(1)}] = 0.0
            for part in range(3):
                S[{index.format("part")}] = 0.0
""")
    q, k, whole = (access.bounds for access in MemDependencyChecker(kernel).history)
    assert region_overlap(q, k) is Overlap.NONE
    assert region_overlap(k, whole) is Overlap.CONTAINED_OR_EQUAL
    if low:
        (rest,) = subtract_region(whole, q)
        assert region_overlap(rest, q) is Overlap.NONE
        assert region_overlap(k, rest) is Overlap.CONTAINED_OR_EQUAL


class Recorder(set):
    def __setitem__(self, index, value):
        self.add(index)


def an_index(random, names):
    def digit():
        name, divisor = random.choice(names), random.choice(["N", "2", "3", "M"])
        shifted = random.choice([name, name, f"({name} + 1)", f"({name} + {names[0]})"])
        forms = [f"{shifted} % {divisor}", f"{shifted} // {divisor}", f"{name} // 2 % {divisor}"]
        return random.choice([name] * 6 + [*forms, f"min({name}, 2)"])

    strides = ["1", "1", "1", "2", "3", "4", "N", "3*N", "M", "M*N", "-1", "-2"]
    terms = [f"{random.choice(strides)}*({digit()})" for _ in range(random.choice([1, 1, 2, 2, 3]))]
    return " + ".join([*terms, random.choice(["0", "1", "N", "20"])])


def test_random_accesses_against_enumeration():
    random, claimed, possible = Random(0), 0, 0
    limits = ["N", "M", "M*N", "2", "3", "2*N"] * 2 + ["1, N", "0, N, 2", "N, 0, -1", "0, M*N, N"]
    for _ in range(200):
        loops = random.choices(limits, k=random.choice([1, 2, 2, 3]))
        if loops[1:] and random.random() < 0.2:
            loops[-1] = random.choice(["i", "i + 1", "i, N", "2*i, 2*i + 2", "max(M, N), 6"])
        index = "; ".join(
            an_index(random, "ijk"[: len(loops)]) for _ in range(random.choice([1, 1, 2]))
        )
        low = random.choice([0, 1, 1])
        text = source(loops, index, low, random.choice([None] * 8 + ["i < 2", "N > 1"]))
        bounds, scope, is_box = bounds_of(text), {}, True
        exec(text, scope)
        exact = all(bound.exact for bound in bounds)
        for m, n in itertools.product(range(low, 5), repeat=2):
            real, at = Recorder(), {"M": m, "N": n, "Z": 10**4}
            try:
                scope["f"](S=real, **at)
            except (ZeroDivisionError, ValueError):
                assert not exact, text
                continue
            if not (real or exact):
                continue
            sides = [bound.indices(at) for bound in bounds]
            if exact:
                assert real == set(itertools.product(*sides)), (text, bounds, at)
            for dim, (bound, side) in enumerate(zip(bounds, sides, strict=True)):
                touched = {cell[dim] for cell in real}
                assert {x for x in touched if x >= 0} <= set(side), (text, bounds, at)
                assert not (bound.exact and real) or touched == set(side), (text, bounds, at)
            is_box = is_box and real == set(itertools.product(*sides))
        claimed, possible = claimed + exact, possible + is_box
    print(claimed, possible)
    assert claimed >= 0.45 * possible >= 25
