"""`prover()`: answer PyTorch's questions about sizes before it tries them itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import sympy
import torch

from symshape_solver import Interval

from ..errors import SymshapeError
from ..syntax.declarations import check_timeout
from . import origins, seam
from .expressions import is_condition
from .knowledge import EnvKnowledge, StaticAnswer, interval

DEFAULT_TIMEOUT_MS = 1000


@dataclass(repr=False)
class ProverReport:
    """What the prover was asked. Each distinct question counts once."""

    _values: dict[Any, Any] = field(default_factory=dict)

    @property
    def asked(self) -> int:
        return len(self._values)

    @property
    def proved(self) -> tuple[str, ...]:
        """Each proved fact is written as PyTorch prints it."""
        return tuple(
            str(_fact(expr, value)) for expr, value in self._values.items() if value is not None
        )

    def __repr__(self) -> str:
        settled = sum(value is not None for value in self._values.values())
        return f"symshape settled {settled} of {self.asked} questions about sizes"


def _fact(expr: Any, value: Any) -> Any:
    if not is_condition(expr):
        return sympy.Eq(expr, value, evaluate=False)
    return expr if value else sympy.Not(expr)


class Lender:
    """A `seam.Listener` that changes nothing but how much PyTorch can prove."""

    def __init__(self, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> None:
        self.report = ProverReport()
        self._timeout_ms = timeout_ms
        self._knowledge: WeakKeyDictionary[Any, EnvKnowledge] = WeakKeyDictionary()

    def knowledge(self, env: Any) -> EnvKnowledge:
        known = self._knowledge.get(env)
        if known is None:
            known = self._knowledge[env] = EnvKnowledge(self._timeout_ms)
            # The symbols that it has already may be those of an export.
            known.floors.update(dict.fromkeys(env.backed_var_to_val, 0))
        return known

    def evaluate(self, env: Any, expr: Any, options: dict[str, Any], stock: Any) -> Any:
        if options.get("unbacked_only") or options.get("compute_hint"):
            return stock()
        if not isinstance(expr, sympy.Basic) or (expr.is_Atom and not expr.is_Symbol):
            return stock()
        try:
            known = self.knowledge(env)
            answer = known.ask(env, expr, options.get("axioms"), options.get("var_to_range"))
        except (SymshapeError, RecursionError):  # not about integers, or past a limit
            answer = StaticAnswer()
        if self.report._values.get(expr) is None:
            self.report._values[expr] = answer.value
        if answer.value is not None or (answer.varies and not options.get("size_oblivious")):
            return answer.value
        return stock()

    def create_symbol(self, env: Any, arguments: dict[str, Any], stock: Any) -> Any:
        known = self.knowledge(env)
        symbol = stock()
        if symbol.is_Symbol and origins.in_export():
            # Unlike a compiled function, an exported program never checks that a size is over 1.
            declared = declared_range(arguments)
            known.floors.setdefault(symbol, max(0, int(declared[0])) if declared else 0)
        return symbol

    def guard_added(self, env: Any, guard: Any) -> None:
        pass

    def counted(self, env: Any, count: Any, whole: Any) -> None:
        """PyTorch forgets that a mask selects no more elements than it has."""
        if isinstance(whole, torch.SymInt):
            self.knowledge(env).lemmas.append(sympy.Le(count.node.expr, whole.node.expr))

    def hint(self, env: Any, size: Any, hint: Any) -> Any:
        return hint

    def operate(self, method: str, a: Any, b: Any, stock: Any) -> Any:
        return stock(a, b)


def declared_range(arguments: dict[str, Any]) -> Interval | None:
    """Read the range of a named `Dim` from the arguments of `create_symbol`."""
    value_range = getattr(arguments.get("constraint_dim"), "vr", None)
    return None if value_range is None else interval(value_range)


@contextmanager
def prover(*, timeout_ms: float = DEFAULT_TIMEOUT_MS) -> Iterator[ProverReport]:
    """Lend the prover to `torch.export` and `torch.compile`, in this thread, for the block.

    `timeout_ms` is the budget of each question. Raises `UnsupportedError`, and patches nothing,
    if this PyTorch's internals are not those that symshape knows.
    """
    check_timeout(timeout_ms)
    lender = Lender(timeout_ms)
    with seam.listening(lender):
        yield lender.report
