"""What to tell the user whose code makes a plain number of a size."""

import linecache
import re
from collections.abc import Iterable, Iterator

import sympy

from ..origins import GuardKind, Origin
from .trace import Trace

# By what the line says. Each rewrite gives the same value in eager mode.
_REWRITES = {
    r"\blen\(": "for `len(x)`, write `x.shape[0]`",
    r"\brange\(": "for a loop over `range(n)`, compute on `torch.arange(n)`",
    r"\bsqrt\(": "for `sqrt(n)`, write `n**0.5`",
    r"\bmath\.(log|exp|a?sin|a?cos|a?tan)": (
        "for `math.log(n)` and the like, write `torch.scalar_tensor(n, dtype=torch.float64).log()`"
    ),
    r"\b(np|numpy)\.": "for NumPy, write `math.ceil`, `math.floor`, `math.prod` or `torch.tensor`",
}
_OTHERWISE = (
    "`torch.sym_int(v)` and `torch.sym_float(n)` stay symbolic, unless the result is to be a key,\n"
    "  text, an index into a list or the count of a loop"
)


def rewrites(origins: Iterable[Origin]) -> str:
    """Say how the lines that freeze these sizes can keep them dynamic."""
    found: dict[str, None] = {}
    for origin in origins:
        line = linecache.getline(*origin.source) if origin.source else ""
        fitting = [advice for pattern, advice in _REWRITES.items() if re.search(pattern, line)]
        found |= dict.fromkeys(fitting or [_OTHERWISE])
    return "\n  ".join(["A plain number holds one size only. To keep it dynamic:", *found])


def frozen_sizes(trace: Trace) -> Iterator[str]:
    """Describe each line that freezes a size with no declared range, which is no error."""
    sizes, lines = trace.sizes, set()
    for decision in trace.decisions:
        origin, expr = decision.origin, decision.expr
        counts = origin.kind is GuardKind.BRANCH and origin.operator and isinstance(expr, sympy.Eq)
        is_of_sizes = expr.free_symbols <= sizes.forms.keys()
        if not (origin.converts or counts) or not is_of_sizes or sizes.are_declared(expr):
            continue
        if origin.source not in lines:
            lines.add(origin.source)
            names = " and ".join(sorted(sizes.names_in(expr)))
            yield f"{origin.source}: this line freezes {names}.\n{rewrites([origin])}"
