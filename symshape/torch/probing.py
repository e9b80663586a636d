"""Tests that PyTorch behaves as the seam takes it to, wherever a difference would be silent.

A signature does not show who calls a method. So `Probe` listens to a few sizes of its own, and
checks that it hears of each size and guard, and that a guard cannot prove itself away.
"""

from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any
from unittest.mock import patch

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import LocalSource
from torch._subclasses import FakeTensorMode
from torch.fx.experimental import _config, symbolic_shapes
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy.value_ranges import ValueRanges

from . import origins


class Probe:
    """A `seam.Listener` that notes what it hears."""

    def __init__(self) -> None:
        self._sources: list[str] = []
        self._guards: list[Any] = []
        self._operators: list[str] = []
        self._lenient_askers: list[FrameType] = []
        self._proves_by_guards = False

    def differences(self) -> list[str]:
        """Run this as the listener. The caller's own modes and settings have no part in it."""
        with (
            _disable_current_modes(),
            torch._C.DisableTorchFunction(),
            torch._guards.tracing(None),
            _config.patch(backed_size_oblivious=False),  # type: ignore[attr-defined]
        ):
            found = [*self._on_guards(), *self._on_defaults()]
        if not origins.is_exporter(torch.export.export.__module__):
            found.append("an export cannot be told from a compilation")
        return found

    def _on_guards(self) -> Iterator[str]:
        env, x = _tensor(8, 3)
        if self._sources[:2] != ["L['x'].size()[0]", "L['x'].size()[1]"]:
            yield "a size gets its symbol unseen"
        a, b = x.shape
        # Given this guard, the maximum is `a - b`, and with that the guard is trivial.
        bool(torch.sym_max(0, a - b) + b == a)  # type: ignore[no-untyped-call]
        if "sym_max" not in self._operators:
            yield "sizes are combined unseen"
        if self._guards != [guard.expr for guard in env.guards] or not self._guards:
            yield "a guard is added unseen"
        self._proves_by_guards = True
        code = env.produce_guards_expression([x])
        self._proves_by_guards = False
        if code is None or env.evaluate_guards_expression(code, [torch.empty(3, 8, device="meta")]):
            yield "a guard would prove itself, and vanish"
        with env.ignore_fresh_unbacked_symbols():
            count = env.create_unbacked_symint()
        torch._check(count >= 5)  # type: ignore[no-untyped-call]
        if not any(guard.has(count.node.expr) for guard in self._guards):
            yield "a check on data is added unseen"

    def _on_defaults(self) -> Iterator[str]:
        """`squeeze` and a model's own `guard_or_false` take a default answer, with no guard."""
        env, x = _tensor(8)
        size = x.shape[0]
        env.var_to_range[size.node.expr] |= ValueRanges(1, 1)
        with (
            _config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
            patch.object(symbolic_shapes, "_guard_or", wraps=symbolic_shapes._guard_or) as seen,
        ):
            symbolic_shapes.guard_or_false(size == 5)
            symbolic_shapes.guard_or_true(size == 6)
        if seen.call_count != 2:
            yield "a default answer is taken unseen"
        self._lenient_askers.clear()
        with _config.patch(backed_size_oblivious=True), enable_python_dispatcher():  # type: ignore[attr-defined]
            x.squeeze(0)
        if not any(map(origins.in_squeeze, self._lenient_askers)):
            yield "`squeeze` takes a size to be other than 1 unseen"

    def evaluate(self, env: Any, expr: Any, options: dict[str, Any], stock: Any) -> Any:
        if options.get("axioms") is None:
            if self._proves_by_guards:
                return sympy.true
            _, asker, lenient = origins.asking()
            self._lenient_askers += [asker] if lenient else []
        # What PyTorch makes of its own facts is not under test.
        return None if self._proves_by_guards else stock()

    def create_symbol(self, env: Any, arguments: dict[str, Any], stock: Any) -> Any:
        self._sources.append(arguments["source"].name)
        return stock()

    def hint(self, env: Any, size: Any, hint: Any) -> Any:
        return hint

    def guard_added(self, env: Any, guard: Any) -> None:
        self._guards.append(guard)

    def counted(self, env: Any, count: Any, whole: Any) -> None:
        pass

    def operate(self, method: str, a: Any, b: Any, stock: Callable[[Any, Any], Any]) -> Any:
        self._operators.append(method)
        return stock(a, b)


def _tensor(*shape: int) -> tuple[Any, Any]:
    env, dynamic = ShapeEnv(), StatelessSymbolicContext([DimDynamic.DYNAMIC] * len(shape))  # type: ignore[var-annotated]
    example = torch.empty(shape, device="meta")
    mode = FakeTensorMode(shape_env=env)
    return env, mode.from_tensor(example, source=LocalSource("x"), symbolic_context=dynamic)
