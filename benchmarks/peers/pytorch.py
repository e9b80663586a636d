"""PyTorch's `ShapeEnv`, through the static evaluation behind `statically_known_true`.

One call tries both `always` and `never`, so the hints are of no use. It cannot answer `sometimes`.

Settings, each the best of those measured:
- One `ShapeEnv` for each set of ranges, so that its caches stay warm.
- The ranges alone go first, which spares half of the queries the building of their assumptions.
- The assumptions are passed as `axioms`. Storing their implications in a `ShapeEnv` of their own
  proves 0.3% more claims in 40% more time; asserting them is slower still and proves no more.
- Relations are built unevaluated: SymPy's own attempt costs time and proves nothing more.
"""

import ast
from functools import partial

import sympy
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod, PythonMod
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from benchmarks.peers.expressions import (
    PYTHON,
    Answer,
    Operations,
    Query,
    Ranges,
    Walker,
    ranges,
    remembered,
)

OPERATIONS: Operations = {
    **PYTHON,
    ast.Constant: sympy.Integer,
    ast.FloorDiv: FloorDiv,
    ast.Eq: partial(sympy.Eq, evaluate=False),
    ast.NotEq: partial(sympy.Ne, evaluate=False),
    ast.Lt: partial(sympy.Lt, evaluate=False),
    ast.LtE: partial(sympy.Le, evaluate=False),
    ast.Gt: partial(sympy.Gt, evaluate=False),
    ast.GtE: partial(sympy.Ge, evaluate=False),
    ast.And: sympy.And,
    ast.Or: sympy.Or,
    ast.Not: sympy.Not,
    "min": Min,
    "max": Max,
}


@remembered
def environment(symbols: Ranges) -> tuple[ShapeEnv, Walker]:
    env = ShapeEnv()
    named = {}
    for name, low, high in symbols:
        sign = {} if low is None or low < 0 else {"positive" if low else "nonnegative": True}
        named[name] = sympy.Symbol(name, integer=True, **sign)
        env.var_to_range[named[name]] = ValueRanges(
            -int_oo if low is None else low, int_oo if high is None else high
        )

    def mod(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
        """Choose as `SymInt` does: `Mod` has more rules, but needs nonnegative operands."""
        nonnegative = all(x.is_nonnegative or env.bound_sympy(x).lower >= 0 for x in (a, b))
        return Mod(a, b) if nonnegative else PythonMod(a, b)

    return env, Walker({**OPERATIONS, ast.Name: named.__getitem__, ast.Mod: mod})


def answer(query: Query) -> Answer:
    env, term = environment(ranges(query))
    claim = term(query["claim"])
    value = env._maybe_evaluate_static(claim)
    if value is None and query.get("assume"):
        value = env._maybe_evaluate_static(claim, axioms=tuple(map(term, query["assume"])))
    return {"verdict": "unknown" if value is None else "always" if value else "never"}
