"""Every analysis, against the interpreter's log."""

from random import Random

from hypothesis import given, settings

from symshape import check_kernel, parse_kernel
from symshape.analysis import MemDependencyChecker
from tests import loop_nests
from tests.loop_nests import SIZES, events, racy_loops, random_nest, runs
from tests.strategies import seeded

FEWER = settings(max_examples=settings().max_examples // 3)
PATIENT = 60_000


def is_faulty(finding, log):
    strays = {event.node for event in log if not event.in_bounds}
    return finding.node in strays or finding.node in racy_loops(log)


@FEWER
@given(seeded(random_nest))
def test_no_dependence_is_missing_and_every_counterexample_replays(source):
    kernel = parse_kernel(source)
    report = check_kernel(kernel, timeout_ms=PATIENT)
    findings = [*report.parallel.values(), *report.accesses]
    loops = {key: finding.node for key, finding in report.parallel.items()}
    listed = {(d.kind, d.source, d.sink, loops.get(d.loop)): d.distance for d in report.dependences}
    for log in runs(kernel, Random(0)):
        for *edge, distance in loop_nests.dependences(log):
            assert listed[tuple(edge)] in (None, distance)
        faulty = racy_loops(log) | {event.node for event in log if not event.in_bounds}
        assert not [f for f in findings if f.verdict == "proved" and f.node in faulty]
    for finding in findings:
        if example := finding.counterexample:
            assert is_faulty(finding, events(kernel, example.at, example.contents))


@FEWER
@given(seeded(lambda rng: random_nest(rng, loaded=False).replace("s += 1", "s = 1")))
def test_counterexamples_are_smallest_and_repairs_suffice(source):
    kernel = parse_kernel(source.replace("A[s]", "A[0]"))
    report = check_kernel(kernel, timeout_ms=PATIENT)
    logs = [(at, events(kernel, at)) for at in SIZES]
    for finding in [f for f in (*report.parallel.values(), *report.accesses) if f.counterexample][
        :3
    ]:
        for at in (at for at, log in logs if is_faulty(finding, log)):
            assert sum(at.values()) >= sum(finding.counterexample.at.values())
            assert finding.repair is None or finding.repair.failed_guard(at)


@FEWER
@given(seeded(random_nest))
def test_each_read_depends_on_the_write_that_supplied_it(source):
    kernel = parse_kernel(source)
    checkers = [
        MemDependencyChecker(kernel, kernel.buffers, execution_order=ordered, timeout_ms=PATIENT)
        for ordered in (True, False)
    ]
    for log in runs(kernel, Random(0)):
        for touches in loop_nests.same_element(log):
            for checker in checkers:
                supplier = checker.input(touches[0].target)
                for event in touches:
                    access = checker.access_for(event.node)
                    if event.kind == "load":
                        assert supplier in access.dependencies
                    else:
                        supplier = access


@FEWER
@given(seeded(lambda rng: random_nest(rng, loaded=False)))
def test_an_accesss_bounds_hold_its_indices(source):
    kernel = parse_kernel(source)
    checker = MemDependencyChecker(kernel, timeout_ms=PATIENT)
    for at in SIZES:
        for event in events(kernel, at):
            if event.indices and event.in_bounds:
                bounds = checker.access_for(event.node).bounds
                for index, bound in zip(event.indices, bounds, strict=True):
                    assert bound.start.evaluate(at) <= index <= bound.end.evaluate(at)
