"""Plain z3: the query as written, with no lemmas or reasoning of ours.

Settings, each the best of those measured:
- One `SimpleSolver`, with push and pop, which takes half the time of a new solver for each check.
- That solver has a small budget, since it stalls on a few nonlinear claims. Those go to a new one
  that preprocesses, with a budget that ends hopeless searches before the benchmark's cap does.
- Cached terms, asserted through the C API. SMT-LIB text is no faster.
- The hints choose which of `always` and `never` to try, and serve as one witness of `sometimes`.
"""

import ast
from collections.abc import Iterable

import z3

from benchmarks.peers.expressions import (
    PYTHON,
    Answer,
    Query,
    Walker,
    bounds,
    holds_at_hints,
    nonzero_divisors,
    ranges,
)

FIRST_RLIMIT = 20_000
SECOND_RLIMIT = 1_000_000


# z3's division is Euclidean: it differs from Python's when b < 0 and there is a remainder.
def floor_div(a: z3.ArithRef, b: z3.ArithRef) -> z3.ArithRef:
    return a / b if is_positive(b) else z3.If(z3.Or(b > 0, a % b == 0), a / b, a / b - 1)


def floor_mod(a: z3.ArithRef, b: z3.ArithRef) -> z3.ArithRef:
    return a % b if is_positive(b) else z3.If(z3.Or(b > 0, a % b == 0), a % b, a % b + b)


def is_positive(b: z3.ArithRef) -> bool:
    return z3.is_int_value(b) and b.as_long() > 0


term = Walker(
    {
        **PYTHON,
        ast.Name: z3.Int,
        ast.Constant: z3.IntVal,
        ast.FloorDiv: floor_div,
        ast.Mod: floor_mod,
        ast.And: z3.And,
        ast.Or: z3.Or,
        ast.Not: z3.Not,
        "min": lambda a, b: z3.If(a < b, a, b),
        "max": lambda a, b: z3.If(a > b, a, b),
    }
)
shared = z3.SimpleSolver()
shared.set("rlimit", FIRST_RLIMIT)


def solve(solver: z3.Solver, conditions: Iterable[z3.BoolRef]) -> z3.CheckSatResult:
    for condition in conditions:
        z3.Z3_solver_assert(solver.ctx.ref(), solver.solver, condition.ast)
    return solver.check()


def check(*texts: str) -> z3.CheckSatResult:
    conditions = [term(text) for text in texts]
    shared.push()
    result = solve(shared, conditions)
    shared.pop()
    if result != z3.unknown:
        return result
    fresh = z3.Then("simplify", "propagate-values", "solve-eqs", "smt").solver()
    fresh.set("rlimit", SECOND_RLIMIT)
    return solve(fresh, conditions)


def answer(query: Query) -> Answer:
    claim, assumed = query["claim"], query.get("assume", ())
    # z3 leaves division by zero unspecified, so such points must be ruled out.
    defined = (c for text in (*assumed, claim) for c in nonzero_divisors(text))
    facts = dict.fromkeys((*bounds(ranges(query)), *assumed, *defined))
    attempts = [("always", f"not ({claim})"), ("never", claim)]
    if not holds_at_hints(query, claim):
        attempts.reverse()
    (likely, against_likely), (unlikely, against_unlikely) = attempts

    first = check(*facts, against_likely)
    if first == z3.unsat:
        return {"verdict": likely}
    second = z3.sat if holds_at_hints(query, *facts) else check(*facts, against_unlikely)
    if second == z3.unsat:
        return {"verdict": unlikely}
    return {"verdict": "sometimes" if first == second == z3.sat else "unknown"}
