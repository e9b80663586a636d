"""What we know of how an autotuner chooses among its configurations."""

import ast
from dataclasses import dataclass

from symshape_solver import Condition, Poly, Relation, conjuncts

ONLY_DROPS = "the pruning only drops configurations"
_MAKES_OR_EDITS = ("Config", "copy", "deepcopy", "replace", "type", "setattr", "update", "pop")


@dataclass(frozen=True)
class Tuning:
    """An autotuner remembers its choice by the `keys`, and reuses it at sizes that agree on them.

    If its pruning was not run, a configuration `may_be_pruned`, so a fault in that is not sure. If
    it `may_change` one, nothing is proved.
    """

    keys: tuple[Poly | Condition, ...] = ()
    may_be_pruned: bool = False
    may_change: bool = False

    def fixes(self, value: Poly | Condition) -> bool:
        """Return whether two launches that agree on the keys evidently agree on this value."""
        if value in self.keys or (not isinstance(value, Poly) and ~value in self.keys):
            return True
        numbers = [Poly(key.terms, 0) for key in self.keys if isinstance(key, Poly)]
        if isinstance(value, Poly | Relation):
            varying = Poly((value if isinstance(value, Poly) else value.poly).terms, 0)
            if varying in numbers or -varying in numbers:
                return True
        elif value.op == "and" and all(map(self.fixes, conjuncts(value))):
            return True
        return value.symbols <= {number.lone_atom for number in numbers}


def only_drops(pruner: ast.AST) -> bool:
    """Return whether a function's own text neither makes a configuration nor edits one."""
    for node in ast.walk(pruner):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return False
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _MAKES_OR_EDITS:
                return False
    return True
