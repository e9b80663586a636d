"""A test suite calls these with a jitted function, a grid and arguments, as a launch has them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from symshape_solver import Budget, OutOfTime

from ..syntax.declarations import check_timeout
from .checks.deciding import Decider
from .checks.reporting import report, unfinished_report
from .findings import Report
from .launch.indices import Size
from .launch.live import Launcher, LiveKernel

TIMEOUT_MS = 20_000

Grid = Sequence[Size] | Callable[[Mapping[str, Any]], Sequence[Size]]


def assert_safe(kernel: Any, grid: Grid, /, *args: Any, **kwargs: Any) -> None:
    """Fail, with the counterexample, unless `check` proves every property."""
    __tracebackhide__ = True
    check(kernel, grid, *args, **kwargs).require()


def check(
    kernel: Any, grid: Grid, /, *args: Any, timeout_ms: float = TIMEOUT_MS, **kwargs: Any
) -> Report:
    """Check `kernel[grid](*args, **kwargs)` at every size that the symbols' environment admits.

    The kernel is parsed and never run. Tensors are `SymTensor`s, `Indices` or PyTorch's own.
    """
    check_timeout(timeout_ms)
    launcher, budget = Launcher(LiveKernel(kernel), grid, args, kwargs), Budget(timeout_ms)
    env = launcher.arguments.env
    try:
        decider = Decider(launcher.kernel, launcher.launches(budget), env._current(), budget)
        return report(decider, env.guards, lambda: Budget(timeout_ms))
    except OutOfTime as late:
        return unfinished_report(launcher.kernel.name, str(late))
