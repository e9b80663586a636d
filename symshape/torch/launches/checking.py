"""`check_launches`: traces a wrapper, and proves each launch at the sizes that reach it."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from rich.console import Console
from rich.progress import track
from torch._library.custom_ops import CustomOpDef

from symshape_solver import Budget, Condition, Facts, OutOfTime, satisfy

from ...errors import InvalidError, SymshapeError
from ...symbolic.env import ShapeEnv
from ...symbolic.values import common_env
from ...syntax.declarations import check_timeout
from ...syntax.printer import show
from ...tensor.tensor import SymTensor
from ...triton import Finding, Indices, Report
from ...triton.checking import TIMEOUT_MS
from ...triton.checks.deciding import Decider
from ...triton.checks.reporting import report, unfinished_report
from ...triton.semantics.records import PROPERTIES
from ...triton.semantics.values import Integer, leaves
from .autograd import bound_late
from .paths import Route, assuming, conditions_of, union
from .recording import Site
from .report import CheckedLaunch, LaunchesReport, Sizes
from .tensors import leaves_of
from .tracing import Call, trace_all

_GIVEN = (
    "what the wrapper launches does not depend on its earlier calls, or on chance",
    "what the wrapper's module computed on import is the same on a machine with a GPU",
    "no operator of PyTorch's runs out of memory",
    "PyTorch's operators lay out their results as on the CPU",
)


def check_launches(
    function: Callable[..., Any],
    /,
    *args: Any,
    backward: bool = False,
    timeout_ms: float = TIMEOUT_MS,
    **kwargs: Any,
) -> LaunchesReport:
    """Check every launch that `function(*args, **kwargs)` can make, at every admissible size.

    `backward` makes the floating-point tensors require gradients, and runs the backward too.
    `timeout_ms` is the budget of the tracing, and of each launch.
    """
    check_timeout(timeout_ms)
    if not callable(function):
        raise InvalidError(f"expected a function or a module, not {type(function).__name__}")
    if find_spec("triton") is None:
        raise InvalidError("check_launches needs Triton, as the function that it runs does")
    named = getattr(function, "__self__", function)
    name = named._name if isinstance(named, CustomOpDef) else getattr(named, "__name__", None)
    name, env = name or type(named).__name__, env_of((args, kwargs))
    traces = trace_all(Call(bound_late(function), args, kwargs, backward), env, Budget(timeout_ms))
    refused, uncovered = (tuple(_sizes(each, env)) for each in (traces.refused, traces.gaps))
    sites, console = list(traces.sites.values()), Console(stderr=True)
    is_quiet = not sys.stderr.isatty()
    shown = track(sites, f"Proving {name}", console=console, transient=True, disable=is_quiet)
    launches = tuple(filter(None, (_checked(site, env, timeout_ms) for site in shown)))
    if not uncovered and not launches:
        cause = f": {refused[0].cause}" if refused else ""
        raise InvalidError(f"`{name}` launches no Triton kernel at any of these sizes{cause}")
    if not uncovered and backward and not traces.has_backward:
        cause = f": {refused[0].cause}" if refused else ""
        raise InvalidError(f"`{name}` has no backward of its own that these tensors reach{cause}")
    given = (*_GIVEN, *traces.given)
    return LaunchesReport(name, launches, refused, uncovered, traces.paths, given)


def env_of(arguments: Any) -> ShapeEnv:
    parts = leaves_of(arguments)
    for promise in [leaf for leaf in parts if isinstance(leaf, Indices)]:
        parts += (promise.tensor, *promise._symbolic_parts())
    envs = {leaf._env for leaf in parts if isinstance(leaf, SymTensor) and leaf._env}
    if len(envs) > 1:
        raise InvalidError("the tensors belong to different ShapeEnvs; their symbols don't mix")
    return common_env(*parts, env=next(iter(envs), None)) or ShapeEnv()


def _sizes(ends: dict[str, list[Route]], env: ShapeEnv) -> Iterator[Sizes]:
    facts = env._current()
    for cause, routes in ends.items():
        symbols = {name for route in routes for c in conditions_of(route) for name in c.symbols}
        data = dict.fromkeys(sorted(symbols - facts.ranges.keys()), (-(2**63), 2**63))
        where = show(union(routes, facts.declaring(data)))
        is_on_data = all(len(conditions_of(route)) < len(route) for route in routes)
        yield Sizes(where, f"{cause} (for some data)" if is_on_data else cause)


def _checked(site: Site, env: ShapeEnv, timeout_ms: float) -> CheckedLaunch | None:
    """Return None if no size takes any of its routes."""
    where, budget = union(site.routes, site.facts), Budget(timeout_ms)
    if satisfy(site.facts, where, budget, small=False).status == "unsat":
        return None
    facts = assuming(site.facts, where)
    try:
        decider = Decider(site.kernel, site.launches, facts, budget)
        found = report(decider, env.guards, lambda: Budget(timeout_ms))
    except (OutOfTime, SymshapeError) as error:
        found = unfinished_report(site.kernel.name, str(error))
    return CheckedLaunch(site.line, show(where), _sure(found, site, where, env._current()))


def _sure(found: Report, site: Site, where: Condition, declared: Facts) -> Report:
    """What the wrapper computes is taken to be anything, so a fault that needs it may be false."""
    data = site.facts.ranges.keys() - declared.ranges.keys()
    shaping, passed = set(where.symbols), set[str]()
    for launch in site.launches:
        sizes = (size for view in launch.views.values() for size in view.sizes)
        shaping.update(*(each.symbols for each in (*launch.grid, *sizes)))
        numbers = (v for v in leaves(*launch.arguments.values()) if isinstance(v, Integer))
        passed.update(*(each.value.symbols for each in numbers))
    # An `.item()` that is only handed to the kernel is like a value that the kernel loads.
    loose = data & (shaping | {each for each in passed if not each.startswith("item")})
    changes: dict[str, Any] = {}
    for name in PROPERTIES:
        example = getattr(found, name).counterexample
        if example and (needs := sorted(loose | (example.contents.keys() & site.computed))):
            reason = f"it depends on `{needs[0]}`, whose values the wrapper computes"
            changes[name] = Finding("unknown", reason=f"{reason}; it would fail {example}")
    return replace(found, **changes)
