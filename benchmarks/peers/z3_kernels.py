"""Plain z3 on loop nests: one check for each pair of accesses and each index, as written.

It gives only the verdicts, and stops at a loop's first conflict. The checks of a kernel share the
cap. Each has a brief first turn, so that a hard one does not keep the easy ones from being decided.
"""

import re
from collections.abc import Iterator
from time import monotonic

import z3

from benchmarks.peers.expressions import Query, nonzero_divisors
from benchmarks.peers.loop_nests import Access, Nest, checks
from benchmarks.peers.plain_z3 import solve, term

CAP_SECONDS = 5.0
FIRST_TURN_SECONDS = 0.25


def races(nest: Nest, loop: str) -> Iterator[list[str]]:
    for a, b in nest.pairs(loop):
        depth = a.loops.index(loop)
        private = re.compile(rf"\b({'|'.join(b.variables[depth:])})\b")
        own = a.variables[depth]
        indices, domain = ([private.sub(r"\1_", t) for t in part] for part in (b.indices, b.domain))
        same = [f"{x} == {y}" for x, y in zip(a.indices, indices, strict=True)]
        yield [*a.domain, *domain, *same, f"{own} {'<' if a is b else '!='} {own}_"]


def strays(nest: Nest, access: Access) -> Iterator[list[str]]:
    for index, size in zip(access.indices, nest.shapes[access.buffer], strict=True):
        yield [*access.domain, f"{index} < 0 or {index} >= {size}"]


def answer(query: Query) -> dict[str, object]:
    end, nest = monotonic() + CAP_SECONDS, Nest(query)
    open_questions = {loop: list(races(nest, loop)) for loop in nest.loops}
    open_questions[""] = [q for access in nest.accesses for q in strays(nest, access)]
    refuted = set()
    for turn in (FIRST_TURN_SECONDS, CAP_SECONDS):
        for key, questions in open_questions.items():
            for question in list(questions):
                if key in refuted or (seconds := min(turn, end - monotonic())) <= 0:
                    break
                texts = [*nest.facts, *question]
                texts += [safe for text in texts for safe in nonzero_divisors(text)]
                solver = z3.SimpleSolver()
                solver.set("timeout", max(1, int(seconds * 1000)))
                result = solve(solver, [term(text) for text in texts])
                if result == z3.sat:
                    refuted.add(key)
                elif result == z3.unsat:
                    questions.remove(question)
    verdicts = {
        key: "refuted" if key in refuted else "unknown" if questions else "proved"
        for key, questions in open_questions.items()
    }
    in_bounds = verdicts.pop("")
    return checks(verdicts, in_bounds)
