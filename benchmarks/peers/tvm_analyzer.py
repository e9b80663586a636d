"""TVM's arithmetic `Analyzer`, without and with its z3. It cannot answer `sometimes`.

Settings, each the best of those measured:
- The hints choose which of `always` and `never` to try.
- A cached analyzer that knows only the ranges goes first, and settles about half of the claims.
- The rest get a new analyzer, since a reused one's z3 is slower and proves less.
- Assumptions are simplified before they are entered, so that they match the simplified claim.
  Without z3 that proves a quarter more claims.
- Nodes are built directly, which is faster than by the overloaded operators.
- No extensions: they prove no more, and with all of them on a query can hang.
- z3, which only `SYMBOLIC_BOUND` strength consults, keeps TVM's own budget. A larger one proves
  very few more claims and takes longer.

TVM's integers are int64, so it can differ from `expect` on claims that turn on 2**63 - 1.
"""

import ast
from contextlib import ExitStack

from tvm import tirx
from tvm.sym import Analyzer, ConstIntBound, ProofStrength

from benchmarks.peers.expressions import (
    Answer,
    Query,
    Ranges,
    Walker,
    bounds,
    holds_at_hints,
    ranges,
    remembered,
)

term = Walker(
    {
        ast.Name: lambda name: tirx.Var(name, "int64"),
        ast.Constant: lambda value: tirx.IntImm("int64", value),
        ast.Add: tirx.Add,
        ast.Sub: tirx.Sub,
        ast.Mult: tirx.Mul,
        ast.FloorDiv: tirx.FloorDiv,
        ast.Mod: tirx.FloorMod,
        ast.USub: lambda a: -a,
        ast.Eq: tirx.EQ,
        ast.NotEq: tirx.NE,
        ast.Lt: tirx.LT,
        ast.LtE: tirx.LE,
        ast.Gt: tirx.GT,
        ast.GtE: tirx.GE,
        ast.And: tirx.And,
        ast.Or: tirx.Or,
        ast.Not: tirx.Not,
        "min": tirx.Min,
        "max": tirx.Max,
    }
)


def new_analyzer(symbols: Ranges) -> Analyzer:
    analyzer = Analyzer()
    for name, low, high in symbols:
        bound = ConstIntBound(
            ConstIntBound.NEG_INF if low is None else low,
            ConstIntBound.POS_INF if high is None else high,
        )
        analyzer.update(term(name), bound)
    return analyzer


HAS_Z3 = Analyzer().is_z3_enabled
shared_analyzer = remembered(new_analyzer)


def answer(query: Query, strength: ProofStrength = ProofStrength.DEFAULT) -> Answer:
    symbols, claim = ranges(query), query["claim"]
    if holds_at_hints(query, claim):
        verdict, goal = "always", term(claim)
    else:
        verdict, goal = "never", tirx.Not(term(claim))
    if shared_analyzer(symbols).can_prove(goal):
        return {"verdict": verdict}

    analyzer = new_analyzer(symbols)
    with ExitStack() as scopes:
        for text in bounds(symbols):  # z3 does not see what `update` was told
            scopes.enter_context(analyzer.constraint_scope(term(text)))
        for text in query.get("assume", ()):
            scopes.enter_context(analyzer.constraint_scope(analyzer.simplify(term(text))))
        return {"verdict": verdict if analyzer.can_prove(goal, strength) else "unknown"}


def answer_with_z3(query: Query) -> Answer:
    if not HAS_Z3:
        raise RuntimeError("this build of TVM has no z3: leave tvm+z3 out of --engines")
    return answer(query, ProofStrength.SYMBOLIC_BOUND)
