"""Random programs under random legal schedules, against NumPy and the interpreter's log."""

from collections import Counter
from functools import reduce
from random import Random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from symshape import check_kernel, parse_kernel, sym_max
from symshape.ir import Binary, Block, Buf, Expr, If, Kernel, Store, scopes, walk
from symshape.ir.stmt import Write
from tests.shares import deciding

from .faults import faults
from .programs import scheduled

COUNT = settings().max_examples * 2 // 3
# A kernel is slow to make, so all the tests draw from the same ones. Every fourth admits size 0.
CASES = [(seed, 1 if seed % 4 else 0) for seed in range(COUNT)]
cases, seeds = st.sampled_from(CASES), st.integers(0, 2**32)
fewer = settings(max_examples=COUNT // 2)


def assert_equals_numpy(program, kernel, rng):
    arguments, expected = program.trial(rng)
    results = kernel.run(arguments, shuffle=rng.getrandbits(32))
    assert results.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(results[name], array, strict=True)


def test_the_schedules_use_every_feature():
    features = "blockIdx threadIdx unroll shared barrier atomic_add strides _work %".split()
    texts = [str(scheduled(*case)[1]) for case in CASES]
    assert [word for word in features if not any(word in text for text in texts)] == []


@given(cases, seeds)
def test_results_equal_numpy(case, seed):
    assert_equals_numpy(*scheduled(*case), Random(seed))


@fewer
@given(cases, seeds)
def test_results_equal_numpy_without_the_prover(case, seed):
    program, _ = scheduled(*case)
    assert_equals_numpy(program, program.fusion.lower(simplify=False), Random(seed))


def test_nearly_all_verify_and_none_is_refuted():
    verdicts = Counter(scheduled(*case)[1].verify(timeout_ms=3000).verdict for case in CASES)
    assert verdicts["refuted"] == 0
    assert verdicts["proved"] >= 0.95 * COUNT


@fewer
@given(cases, seeds)
def test_no_run_has_a_fault(case, seed):
    program, kernel = scheduled(*case)
    assert faults(kernel, program.trial(Random(seed))[0], seed) == set()


@fewer
@given(cases, seeds)
def test_the_printed_kernel_reads_back_and_equals_numpy(case, seed):
    program, kernel = scheduled(*case)
    arguments, expected = program.trial(Random(seed))
    results = parse_kernel(str(kernel)).run(arguments)
    np.testing.assert_array_equal(results["y"], expected["y"])


def conjuncts(test):
    is_and = isinstance(test, Binary) and test.op == "and"
    return [*conjuncts(test.left), *conjuncts(test.right)] if is_and else [test]


@deciding(0.9, cases, examples=COUNT // 2)
def test_no_predicate_is_needless(case):
    """Where one test fails and its neighbours hold, put a stray store. It must not be safe."""
    _, kernel = scheduled(*case)
    body, nowhere, strays = scopes.clone_nest(kernel.body), Buf("nowhere", [0]), []
    for branch in [node for node in walk(body) if isinstance(node, If)]:
        tests = conjuncts(branch.condition)
        for test in tests:
            others = [other for other in tests if other is not test]
            strays.append(Store(nowhere, 0, 0))
            probe = If(reduce(Expr.logical_and, [*others, test.logical_not()]), Block(strays[-1:]))
            scopes.insert_before(branch.parent, branch, probe)
    report = check_kernel(Kernel(body, env=kernel.env), timeout_ms=3000)
    for finding in (finding for finding in report.accesses if finding.node in strays):
        assert finding.verdict != "proved"
        yield finding.verdict == "refuted"


def damaged(kernel, rng):
    """It lacks a predicate, a barrier or a write, or has an allocation that is too small."""
    writes = [node for node in walk(kernel.body) if isinstance(node, Write)]
    arrays = [buf for buf in kernel.allocations if buf.dims]
    kinds = [kind for kind in (kernel.predicates, kernel.barriers, writes, arrays) if kind]
    victim = rng.choice(rng.choice(kinds))
    if not isinstance(victim, Buf):
        return kernel.without(victim)
    sizes, at = list(victim.dims), rng.randrange(victim.ndim)
    sizes[at] = sym_max(sizes[at] - 1, 0)
    return kernel.resized(victim, sizes)


@deciding(0.9, cases, seeds)
def test_the_verdicts_on_a_damaged_kernel_agree_with_its_runs(case, seed):
    (program, kernel), rng = scheduled(*case), Random(seed)
    kernel = damaged(kernel, rng)
    verification = kernel.verify(timeout_ms=3000)
    for broken in faults(kernel, program.trial(rng)[0], seed):
        assert any(finding.verdict != "proved" for finding in getattr(verification, broken))
    for example in verification.counterexamples[:2]:
        assert kernel.replay(example).at == example.at
    yield verification.verdict != "unknown"


@deciding(0.9, cases, examples=COUNT // 2)
def test_no_allocation_has_room_to_spare(case):
    _, kernel = scheduled(*case)
    for buf in kernel.allocations[:3]:
        for at in range(buf.ndim):
            sizes = [sym_max(size - (d == at), 0) for d, size in enumerate(buf.dims)]
            verification = kernel.resized(buf, sizes).verify(timeout_ms=3000)
            assert not verification.ok
            yield verification.verdict == "refuted"
