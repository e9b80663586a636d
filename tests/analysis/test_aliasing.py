"""Every analysis of kernels over aliasing views, against their enumerated addresses."""

from collections import Counter
from itertools import product
from random import Random

import numpy as np
from hypothesis import settings

from symshape import check_kernel, parse_kernel
from symshape.analysis import AccessType, MemDependencyChecker

from .aliasing_kernels import SYMBOLS, Run, random_program

COUNT = settings().max_examples // 3
POINTS = [
    dict(zip(SYMBOLS, at, strict=True)) for at in product(range(4), range(3), *[range(3)] * 2)
]
LARGEST_RUN = 12


def random_contents(rng, program, at):
    views = program.views
    return {name: rng.choices(range(4), k=len(views[name].at(at))) for name in program.parameters}


def runs_of(program):
    rng = Random(0)
    return [Run(program, at, random_contents(rng, program, at)) for at in POINTS]


def end(node):
    return node.buf.name, node.position.line


def test_no_dependence_is_missing_and_no_verdict_is_false():
    verdicts, listed = Counter(), Counter()
    for seed in range(COUNT):
        program = random_program(Random(seed))
        source, runs = program.source, runs_of(program)
        report = check_kernel(parse_kernel(source), timeout_ms=60_000)
        checks = {
            "parallel": report.parallel.values(),
            "in_bounds": report.accesses,
            "initialised": report.initialised,
        }
        findings = [((name, f.node.position.line), f) for name in checks for f in checks[name]]
        admitted = {claim for claim, finding in findings if finding.verdict != "proved"}
        assert set().union(*(run.faults for run in runs)) <= admitted, source
        for claim, finding in findings:
            verdicts[claim[0], finding.verdict] += 1
            example = finding.counterexample
            if example and max(example.at.values()) <= LARGEST_RUN:
                assert claim in Run(program, example.at, example.contents).faults, source
            if example and example.alias:
                pair = (example.buffer, example.index), example.alias
                first, second = (program.views[b].address(example.at, i) for b, i in pair)
                assert first == second, source

        lines = {key: f.node.position.line for key, f in report.parallel.items()}
        found = {
            ((d.kind, end(d.source), end(d.sink), lines.get(d.loop)), d.distance)
            for d in report.dependences
        }
        seen = set().union(*(run.dependences for run in runs))
        for key, distance in seen:
            assert (key, distance) in found or (key, None) in found, f"{key}\n{source}"
        keys = {key for key, _ in seen}
        listed.update(key in keys for key, _ in found if key[1][0] != key[2][0])
    print(f"{verdicts}; dependences between two views that some run has: {listed}")
    assert listed[True] >= 0.85 * listed.total() > 0
    for name in checks:
        proved, refuted, unknown = (verdicts[name, v] for v in ("proved", "refuted", "unknown"))
        assert proved and refuted, verdicts
        assert proved + refuted >= 0.9 * (proved + refuted + unknown), verdicts


def test_each_read_has_an_edge_from_the_write_that_it_sees():
    edges = Counter()
    for seed in range(COUNT, COUNT + COUNT // 3):
        program = random_program(Random(seed))
        kernel = parse_kernel(program.source)
        checker = MemDependencyChecker(
            kernel, kernel.buffers, kernel.buffers, execution_order=True, timeout_ms=200
        )

        def named(access):
            return access.buf.name, access.stmt and access.stmt.position.line

        found = {
            (named(write), named(read))
            for read in checker.history
            for write in read.dependencies
            if write.is_write and write.type is not AccessType.ALLOC
        }
        runs = runs_of(program)
        in_bounds = [run for run in runs if all(check != "in_bounds" for check, _ in run.faults)]
        seen = set().union(*(run.flows for run in in_bounds))
        for run, name in product(in_bounds, program.parameters):
            for address in program.views[name].at(run.at).values():
                seen |= {(source, (name, None)) for source in run.suppliers(address)}
        assert seen <= found, program.source
        if len(in_bounds) == len(runs):
            edges.update(edge in seen for edge in found)
    print(f"edges that some run has: {edges}")
    assert edges[True] >= 0.75 * edges.total() > 0


def test_the_interpreter_agrees_and_the_printed_kernel_means_the_same():
    compared = 0
    for seed in range(COUNT):
        rng = Random(seed)
        program = random_program(rng)
        printed = str(parse_kernel(program.source))
        kernel = parse_kernel(printed)
        assert str(kernel) == printed
        for at in rng.sample(POINTS, 6):
            contents = random_contents(rng, program, at)
            run = Run(program, at, contents)
            if any(check == "in_bounds" for check, _ in run.faults):
                continue
            arrays = {
                buf.name: np.reshape(contents[buf.name], [dim.evaluate(at) for dim in buf.dims])
                for buf in kernel.buffers
            }
            for name, array in kernel.run(at | arrays).items():
                assert array.flatten().tolist() == run.contents(name), f"{at}\n{printed}"
            compared += bool(run.latest)
    assert compared >= COUNT
