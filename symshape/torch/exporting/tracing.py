"""One run of `torch.export` over the true ranges, with a record of every decision on a size.

PyTorch traces each size as if it were at least 2. Here a size has its declared range, so that no
branch on 0 or 1 goes unseen. Operators take their general path, which needs fewer guards.

A question about declared sizes that no proof settles is answered *tentatively*: by the example,
without PyTorch learning of it. So nothing in the graph is simplified by the answer, and the graph
may be right on the other side too. `coverage.py` traces that side to find out.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from types import FrameType
from typing import Any, NamedTuple

import sympy
from torch.export import ExportedProgram
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._sympy.functions import Mod, PythonMod, ToFloat
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from symshape_solver import Budget, End, Facts, Interval, entails

from ...guards.repair import show_range
from .. import origins, seam
from ..error import ExportError
from ..expressions import is_condition, value_at
from ..knowledge import ASSUMED_MINIMUM, interval
from ..lending import Lender, declared_range
from ..origins import GuardKind, Origin, spelled
from . import choices, layouts, rounding
from .arithmetic import FastOperators, watching_float_divisors
from .catching import drop_failed_steps, raising_hidden_errors
from .converting import Conversions, sealed
from .recall import Recall
from .recurrent import keeping_time_axis
from .sizes import Linear, Sizes
from .squeezing import Squeezes

_GUARDING = ("_evaluate_expr", "guard_or_defer_runtime_assert")
_CHECKS = (GuardKind.CHECK, GuardKind.REQUIREMENT)
_DIVISIONS = ("int_floordiv", "int_truediv", "mod")
_JUDGING = "produce_guards_verbose"  # it asks if each guard holds, which `obligations.py` decides


class Decision(NamedTuple):
    """A condition that the trace relies on."""

    expr: Any
    origin: Origin
    tentative: bool = False
    spellings: Mapping[str, str] = {}  # code for its data-dependent symbols, at that line
    moot: bool = False  # a choice of layout, which matters only if the model reads strides
    converted: Any = None  # what it fixes, if a plain number was made of that


@dataclass
class Trace:
    sizes: Sizes = field(default_factory=Sizes)
    decisions: list[Decision] = field(default_factory=list)
    lemmas: list[Any] = field(default_factory=list)
    env: Any = None
    program: ExportedProgram | None = None
    error: Exception | None = None
    enlarged: bool = False
    misled: bool = False  # the model read strides, or caught an error, of the general path alone


@dataclass(frozen=True)
class Job:
    """An export, and the ways to trace it."""

    run: Callable[[], ExportedProgram]
    bounded_hints: Mapping[str, Interval]  # each `Dim.DYNAMIC` with a range, by its source
    renamings: Mapping[str, str] = field(default_factory=dict)  # of the inputs, in those sources
    oblivious: bool = True
    enlarged: bool = True  # an example's 0 or 1 counts as 2, or later passes would specialise on it
    without_zero: bool = False
    decides_squeeze: bool = False  # of a size from data too
    conversions: Conversions = field(default_factory=Conversions)
    recall: Recall = field(default_factory=Recall, init=False)  # a changed job starts afresh

    def trace(
        self,
        at: Mapping[str, int] | None = None,
        branches: Collection[Any] = (),
        *,
        real_values: bool = False,
    ) -> Trace:
        """`at` stands in for the sizes of the example. `branches` are known to be branched on."""
        recorder = _DecisionRecorder(self, at or {}, branches, real_values)
        squeezes = Squeezes(self.decides_squeeze)
        with (
            seam.one_trace_at_a_time,
            seam.listening(recorder),
            seam.configured(oblivious=self.oblivious, real_values=real_values),
            layouts.watching(recorder.layout_read_by),
            # A tensor remembers if it is contiguous, so true strides can rest on unseen answers.
            (self.recall if self.oblivious else Recall()).serving(recorder),
            choices.watching(recorder.choosing),
            watching_float_divisors(recorder.dividing_by),
            squeezes.watching(),
            keeping_time_axis(),
            rounding.as_in_python(),
            self.conversions.watching(),
        ):
            try:
                with raising_hidden_errors():
                    program = self.run()
                if drop_failed_steps(program.graph_module):
                    recorder.error_caught()
            except Exception as error:
                recorder.trace.error = error
            else:
                recorder.trace.program = program
                layouts.drop_aliases(program)
                recorder.drop_moot_choices()
        if self.conversions.call_for_another_trace(recorder.trace.error):
            return self.trace(at, branches, real_values=real_values)
        if squeezes.shape_was_read:
            return replace(self, decides_squeeze=True).trace(at, branches, real_values=real_values)
        return recorder.trace


class _DecisionRecorder(Lender):
    def __init__(
        self, job: Job, at: Mapping[str, int], branches: Collection[Any], real_values: bool
    ) -> None:
        super().__init__()
        self._job, self._at, self._real_values = job, at, real_values
        self._branches = branches
        self._unrecorded = False  # PyTorch has cached a tentative answer, and would not ask again
        self._layout_was_read = False
        self._general_paths = 0  # how often an operator took one
        self._implied: dict[Any, bool] = {}
        self._values: dict[Any, int | None] = {}
        self.trace = Trace()
        self._operators = FastOperators(self._by_ranges, self.trace.sizes)

    def hint(self, env: Any, size: Any, hint: Any) -> Any:
        moved = self._at or self.trace.enlarged
        if moved and type(hint) is int and isinstance(size, sympy.Expr):
            value = size.xreplace(env.backed_var_to_val)
            return int(value) if value.is_Integer else hint
        return hint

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
        if self._job.oblivious and not self._layout_was_read:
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
        if result._hint is False and result.expr in self._branches and get_proxy_mode():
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

    def create_symbol(self, env: Any, arguments: dict[str, Any], stock: Any) -> Any:
        trace, value, source = self.trace, arguments["val"], arguments["source"].name
        trace.env = trace.env or env
        if env is not trace.env or type(value) is not int:
            return super().create_symbol(env, arguments, stock)
        named = declared_range(arguments)
        label = env.source_name_to_debug_name.get(source, source)
        leaf, *axis = source.partition(".size()[")
        source = self._job.renamings.get(leaf, leaf) + "".join(axis)
        span = named or self._job.bounded_hints.get(source)
        is_size = ".size()[" in source
        if span is None and (value < ASSUMED_MINIMUM or not is_size):  # as PyTorch would have it
            if is_size:  # size-oblivious tracing would keep a `Dim.AUTO` of size 1 dynamic
                stock = partial(stock, do_not_specialize_zero_one=False)
            size = super().create_symbol(env, arguments, stock)
            if size.is_Symbol:
                span = interval(env.var_to_range[size])
                trace.sizes.add(size, Linear(spelled(source)), span, value, spelled(source))
            return size

        form = Linear.of(label) if named and "[" not in label else Linear(spelled(source))
        low, high = span or (0, inf)
        if low == high:
            return stock()
        if named and not low <= value <= high:
            allowed = show_range(label, low, high)
            raise ExportError(f"the example has {spelled(source)} == {value}, outside {allowed}")
        if low <= value <= high:
            value = self._moved(form, value, high)
        if self._job.without_zero and low == 0:
            low = 1
        # SymPy would fold `n == 0` to False for a positive symbol.
        size = stock(val=value, positive=low > 0 or None, do_not_specialize_zero_one=True)
        if not size.is_Symbol or size in trace.sizes.forms or not low <= value <= high:
            return size
        low = max(low, 0)
        env.var_to_range[size] = _value_range(low, high)
        self.knowledge(env).floors[size] = int(low)
        if is_size and (value - form.shift) % form.scale == 0:
            self._relate(env, size, form, value)
        trace.sizes.add(size, form, (low, high), value, spelled(source))
        if named:
            trace.sizes.named.add(form.root)
        if span:
            trace.sizes.declared.add(form.root)
        if trace.sizes.ranges[form.root][0] == 0:  # `Dim("n")` is the same as `Dim("n", min=0)`
            trace.sizes.open_below.add(form.root)
        return size

    def _moved(self, form: Linear, value: int, high: End) -> int:
        root = int(form.root_at(value))
        if form.root in self._at:
            return value + form.scale * (self._at[form.root] - root)
        if self._job.enlarged and root < ASSUMED_MINIMUM <= form.root_at(high):
            self.trace.enlarged = True
            return value + form.scale * (ASSUMED_MINIMUM - root)
        return value

    def _relate(self, env: Any, size: Any, form: Linear, value: int) -> None:
        """State now what the `Dim`s say, which PyTorch states only after it has traced."""
        sizes = self.trace.sizes
        for other, (root, scale, shift) in sizes.forms.items():
            if root == form.root:
                if sizes.hints[root] == form.root_at(value):  # else PyTorch refuses the example
                    tie = sympy.Eq(scale * (size - form.shift), form.scale * (other - shift))
                    seam.add_guard(env, tie, solve=1 in (scale, form.scale) or scale == form.scale)
                return
        if form.scale > 1:
            modulo = Mod if size.is_nonnegative else PythonMod
            seam.add_guard(env, sympy.Eq(modulo(size, form.scale), form.shift % form.scale))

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
            self._general_paths += self._job.oblivious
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
            ranges[size] = _value_range(min(max(low, ASSUMED_MINIMUM), high), high)
        return known.value_within(env, expr, ranges) is not None

    def counted(self, env: Any, count: Any, whole: Any) -> None:
        super().counted(env, count, whole)
        if env is self.trace.env:
            self.trace.lemmas = self.knowledge(env).lemmas

    def guard_added(self, env: Any, guard: Any) -> None:
        if env is self.trace.env:
            frames = list(origins.stack())
            spellings = origins.spellings(frames) if self._real_values else {}
            self.trace.decisions.append(Decision(guard, origins.origin(frames), False, spellings))


def _value_range(low: End, high: End) -> Any:
    return ValueRanges(int(low), int_oo if high == inf else int(high))
