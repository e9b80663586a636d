"""Answers PyTorch's questions during one trace, and records each decision on a size.

Operators take their general path, which needs fewer guards.

A question about declared sizes that no proof settles is answered *tentatively*: by the example,
without PyTorch learning of it. So nothing in the graph is simplified by the answer, and the graph
may be right on the other side too. `coverage.py` traces that side to find out.
"""

from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import sympy
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._sympy.functions import ToFloat

from symshape_solver import Budget, Facts, entails

from .. import origins, seam
from ..expressions import is_condition, value_at
from ..knowledge import ASSUMED_MINIMUM, interval
from ..origins import GuardKind
from .arithmetic import FastOperators
from .converting import sealed
from .symbols import SymbolMaker, value_range
from .trace import Decision, Setting

_GUARDING = ("_evaluate_expr", "guard_or_defer_runtime_assert")
_CHECKS = (GuardKind.CHECK, GuardKind.REQUIREMENT)
_DIVISIONS = ("int_floordiv", "int_truediv", "mod")
_JUDGING = "produce_guards_verbose"  # it asks if each guard holds, which `obligations.py` decides


class DecisionRecorder(SymbolMaker):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._unrecorded = False  # PyTorch has cached a tentative answer, and would not ask again
        self._layout_was_read = False
        self._general_paths = 0  # how often an operator took one
        self._implied: dict[Any, bool] = {}
        self._values: dict[Any, int | None] = {}
        self._operators = FastOperators(self._by_ranges, self.trace.sizes)

    def layout_read_by(self, tensor: Any, caller: FrameType) -> None:
        if origins.reads_for_user(caller):
            self._layout_was_read = True
            self.trace.misled |= self._general_paths > 0

    def error_caught(self) -> None:
        """The general path refuses what a size of 1 allows, such as a broadcast."""
        self.trace.misled |= self._general_paths > 0

    def choosing(self, run: Callable[[], Any], claim: Callable[[Any], Any]) -> Any:
        decisions, start = self.trace.decisions, len(self.trace.decisions)
        result = run()
        made = decisions[start:]
        if made and all(each.tentative and each.origin.is_choice for each in made):
            conditions = claim(result)
            if conditions is not None and all(self._by_ranges(c) is sympy.true for c in conditions):
                decisions[start:] = [each._replace(moot=True) for each in made]
                self._forget_answers()  # the same question may matter elsewhere
        return result

    def drop_moot_choices(self) -> None:
        if self._setting.oblivious and not self._layout_was_read:
            self.trace.decisions = [each for each in self.trace.decisions if not each.moot]

    def operate(self, method: str, a: Any, b: Any, stock: Any) -> Any:
        if a.shape_env is not self.trace.env or a.fx_node or a.shape_env is None:
            return stock(a, b)
        if a.pytype is float and method in ("add", "sub", "mul"):
            a, b = sealed(a), sealed(b)
        if method in _DIVISIONS:
            self.dividing_by(b)
        result = self._operators.operate(method, a, b, stock)
        if self._unrecorded and result.pytype is bool and get_proxy_mode():
            self._forget_answers()
        if result._hint is False and result.expr in self._setting.branches and get_proxy_mode():
            # `n > 1 and flag` is `n > 1` itself where that is false, and operators want a bool.
            return result.wrap_bool(result.guard_bool("", 0))
        return result

    def dividing_by(self, node: Any) -> None:
        """PyTorch takes a divisor to be nonzero, or else raises, and neither adds a guard."""
        if not self.is_tracing(node.shape_env) or node.hint is None or node.expr.is_number:
            return
        divisor = node.expr.args[0] if isinstance(node.expr, ToFloat) else node.expr
        is_decidable = node.pytype is int or divisor.is_integer
        if (is_decidable or node.hint == 0) and origins.user_is_calculating():
            node.shape_env.evaluate_expr(sympy.Ne(divisor, 0))

    def _forget_answers(self) -> None:
        self._unrecorded = False
        seam.forget_answers(self.trace.env)

    def is_tracing(self, env: Any) -> bool:
        return env is not None and env is self.trace.env

    def mark(self) -> tuple[int, int]:
        if self._unrecorded:
            self._forget_answers()
        return len(self.trace.decisions), self._general_paths

    def notes_since(self, mark: tuple[int, int]) -> tuple[list[Decision], int] | None:
        """What an operator taught PyTorch, or did with guards turned off, cannot be repeated."""
        decisions = self.trace.decisions[mark[0] :]
        if self.trace.env._suppress_guards_tls() or not all(each.tentative for each in decisions):
            return None
        return decisions, self._general_paths - mark[1]

    def repeat(self, notes: tuple[list[Decision], int]) -> bool:
        """Take an operator's earlier decisions again, if they hold at this trace's sizes."""
        (decisions, general_paths), env = notes, self.trace.env
        if not all(self._value(each.expr) for each in decisions):
            return False
        self._general_paths += general_paths
        if decisions and not env._suppress_guards_tls():
            here = origins.origin(origins.stack())
            for each in decisions:
                origin = each.origin._replace(source=here.source, operator=here.operator)
                self.trace.decisions.append(each._replace(origin=origin))
        return True

    def _value(self, condition: Any) -> int | None:
        """Evaluate it at this trace's sizes."""
        if condition not in self._values:
            hints = self.trace.env.backed_var_to_val
            self._values[condition] = value_at(condition, hints, on_error=0)
        return self._values[condition]

    def _by_ranges(self, condition: Any) -> Any:
        return super().evaluate(self.trace.env, condition, {"axioms": ()}, lambda: None)

    def evaluate(self, env: Any, expr: Any, options: dict[str, Any], stock: Any) -> Any:
        if "axioms" in options and env is self.trace.env and origins.asking()[0] == _JUDGING:
            return sympy.true
        if options.get("size_oblivious") and expr.free_symbols <= env.backed_var_to_val.keys():
            options, stock = {}, partial(stock, size_oblivious=False)  # it would overlook 0 and 1
        value = super().evaluate(env, expr, options, stock)
        if value is not None:
            return value
        if "axioms" in options or options.get("unbacked_only") or options.get("compute_hint"):
            return None
        caller, asker, lenient = origins.asking()
        if caller in _GUARDING:
            return self._tentative_answer(env, expr) if env is self.trace.env else None
        if lenient and is_condition(expr) and expr.free_symbols <= env.backed_var_to_val.keys():
            is_asked = origins.in_squeeze(asker) or origins.speaks_for_user(asker)
            if is_asked or self._is_equal_on_this_path(env, expr):
                return env.evaluate_expr(expr)
            self._general_paths += self._setting.oblivious
        return None

    def _is_equal_on_this_path(self, env: Any, expr: Any) -> bool:
        """After `if n == 1`, an operator's general path would refuse to broadcast `n`."""
        sizes, is_equation = self.trace.sizes, isinstance(expr, sympy.Eq | sympy.Ne)
        if env is not self.trace.env or not is_equation or not sizes.are_declared(expr):
            return False
        if self._value(expr) != isinstance(expr, sympy.Eq):
            return False
        taken = (each.expr for each in self.trace.decisions if each.tentative and not each.moot)
        if (key := (expr, *dict.fromkeys(taken))) not in self._implied:
            path = filter(sizes.is_plain, map(sizes.translator.passes, key[1:]))
            facts = Facts(sizes.ranges, sizes.hints).assuming(path)
            claim = sizes.translator.passes(sympy.Eq(*expr.args, evaluate=False))
            is_implied = sizes.is_plain(claim) and entails(facts, claim, Budget(), cheaply=True)
            self._implied[key] = is_implied
        return self._implied[key]

    def _tentative_answer(self, env: Any, expr: Any) -> Any:
        sizes = self.trace.sizes
        if not expr.free_symbols <= sizes.forms.keys() or env._suppress_guards_tls():
            return None
        if not is_condition(expr):
            return self._tentative_number(env, expr) if sizes.are_declared(expr) else None
        hint = self._value(expr)
        if hint is None:
            return None
        decision = Decision(expr if hint else sympy.Not(expr), origins.origin(origins.stack()))
        if not sizes.are_declared(expr):  # PyTorch may guard it, but would overlook 0 and 1
            fails = not hint and decision.origin.kind in _CHECKS
            if fails or not self._needs_0_or_1(env, expr):
                return None
        elif sizes.ties_unnamed(sizes.translator.passes(decision.expr)):
            return None
        elif hint and self._relates_sizes_on_every_path(decision):
            seam.add_guard(env, expr)
            self.trace.decisions.append(decision)
            return sympy.true
        self._note(decision)
        return sympy.true if hint else sympy.false

    def _tentative_number(self, env: Any, expr: Any) -> Any:
        """Answer `int(n)` or `float(n / 3)`. A float fixes each size that it is made of."""
        value = expr.xreplace(env.backed_var_to_val)
        if not value.is_Number:
            return None
        origin = origins.origin(origins.stack())
        for fixed in [expr] if value.is_Integer else sorted(expr.free_symbols, key=str):
            equation = sympy.Eq(fixed, fixed.xreplace(env.backed_var_to_val), evaluate=False)
            self._note(Decision(equation, origin, converted=fixed))
        return value

    def _note(self, decision: Decision) -> None:
        self._unrecorded = True
        self.trace.decisions.append(decision._replace(tentative=True))

    def _relates_sizes_on_every_path(self, decision: Decision) -> bool:
        """Such a check of the user's is a fact, on which later checks of data may build."""
        if decision.origin.kind is not GuardKind.CHECK:
            return False
        branched = any(each.tentative and each.origin.is_users for each in self.trace.decisions)
        return not branched and len(self.trace.sizes.names_in(decision.expr)) > 1

    def _needs_0_or_1(self, env: Any, expr: Any) -> bool:
        """Only 0 or 1 can break a condition that is settled for sizes of 2 or more."""
        known = self.knowledge(env)
        ranges = dict(env.var_to_range)
        for size in expr.free_symbols & known.floors.keys():
            low, high = interval(ranges[size])
            ranges[size] = value_range(min(max(low, ASSUMED_MINIMUM), high), high)
        return known.value_within(env, expr, ranges) is not None

    def counted(self, env: Any, count: Any, whole: Any) -> None:
        super().counted(env, count, whole)
        if env is self.trace.env:
            self.trace.lemmas = self.knowledge(env).lemmas

    def guard_added(self, env: Any, guard: Any) -> None:
        if env is self.trace.env:
            frames = list(origins.stack())
            spellings = origins.spellings(frames) if self._setting.real_values else {}
            self.trace.decisions.append(Decision(guard, origins.origin(frames), False, spellings))
