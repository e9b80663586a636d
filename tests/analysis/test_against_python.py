"""Every verdict on generated kernels, against runs of their text as plain Python."""

from collections import Counter
from itertools import product
from random import Random

from hypothesis import settings

from symshape import check_kernel, parse_kernel

from .plain_python import faults, random_contents, random_kernel

COUNT = 2 * settings().max_examples
SIZES = [{"n": n, "m": m} for n, m in product(range(4), range(3))]
FILLS = 6
LARGEST_RUN = 300


def findings_of(source):
    """Each with its check and its line."""
    report = check_kernel(parse_kernel(source), timeout_ms=60_000)
    checks = {
        "parallel": report.parallel.values(),
        "in_bounds": report.accesses,
        "initialised": report.initialised,
        "well_formed": report.well_formed,
    }
    return [((name, f.node.position.line), f) for name, found in checks.items() for f in found]


def false_proofs(source, findings):
    """The faults that some run has and no finding admits."""
    rng = Random(0)
    runs = (faults(source, at, random_contents(rng, at)) for at in SIZES * FILLS)
    return set().union(*runs) - {claim for claim, f in findings if f.verdict != "proved"}


def happens(source, claim, example):
    seen = faults(source, example.at, example.contents)
    # Python stops at the first operation that has no meaning, which may be another one.
    stops = claim[0] == "well_formed" and any(name == "well_formed" for name, _ in seen)
    return claim in seen or stops


def test_no_proof_or_refutation_is_false_and_most_checks_are_decided():
    verdicts = Counter()
    for seed in range(COUNT):
        source = random_kernel(Random(seed))
        findings = findings_of(source)
        assert not false_proofs(source, findings), source
        for claim, finding in findings:
            verdicts[claim[0], finding.verdict] += 1
            example = finding.counterexample
            if example and max(example.at.values()) <= LARGEST_RUN:
                assert happens(source, claim, example), f"{claim}: {example}\n{source}"
    for name in ("parallel", "in_bounds", "initialised", "well_formed"):
        proved, refuted, unknown = (verdicts[name, v] for v in ("proved", "refuted", "unknown"))
        assert proved and refuted, verdicts
        assert proved + refuted >= 0.85 * (proved + refuted + unknown), verdicts
