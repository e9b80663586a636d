"""Runs the wrapper on every path, with all the stand-ins in place."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from threading import RLock
from typing import Any
from unittest.mock import patch

import torch
from torch._library.triton import set_wrap_triton_enabled

from symshape_solver import Budget

from ...symbolic.env import ShapeEnv
from ...triton.launch.live import symbolic_powers
from .autograd import Tape
from .generator import generator_patches
from .machine import builtin_patches, conversions, factory_patches, gpu_patches
from .numbers import number_patches
from .patching import Patches
from .paths import STATEFUL, Abandoned, Path, Route
from .recording import Recorder, Site
from .rounding import rounding_patches
from .tensors import Trace, Traced, is_differentiable, mapped, traced_in
from .warming import warmup_patches
from .watching import Watcher, described, is_refusal

MAX_PATHS = 512
_patching = RLock()


@dataclass
class Traces:
    """`refused` and `gaps` have the routes that end early, by the place and the cause."""

    sites: dict[object, Site] = field(default_factory=dict)
    refused: dict[str, list[Route]] = field(default_factory=dict)
    gaps: dict[str, list[Route]] = field(default_factory=dict)
    given: dict[str, None] = field(default_factory=dict)
    paths: int = 0
    has_backward: bool = False


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    backward: bool


def trace_all(call: Call, env: ShapeEnv, budget: Budget) -> Traces:
    traces, values = Traces(), dict[object, list[int]]()
    pending: list[Route] = [()]
    is_repeated = False
    while pending:
        if traces.paths >= MAX_PATHS or budget.spent:
            cause = budget.reason if budget.spent else f"there are more than {MAX_PATHS} paths"
            traces.gaps.setdefault(cause, []).extend(pending)
            break
        path = Path(env, pending.pop(), budget, values)
        made = _trace(call, path, traces)
        pending += path.others
        traces.paths += 1
        if made and not path.gap and not is_repeated:
            # A second call shows a tensor that the first one left in a cache.
            is_repeated, again = True, Path(env, path.route, budget, values)
            if len(_trace(call, again, traces)) != len(made) or again.others:
                traces.gaps.setdefault(again.gap or STATEFUL, []).append(path.route)
    return traces


def _trace(call: Call, path: Path, traces: Traces) -> list[object]:
    trace, failure = Trace(path), None
    tape, recorder = Tape(trace), Recorder(trace, traces.sites)
    patches = chain(
        path.patches(),
        gpu_patches(trace),
        generator_patches(trace),
        factory_patches(trace),
        tape.patches(),
        recorder.patches(),
        number_patches(path, trace.printed),
        rounding_patches(path),
        warmup_patches(path, recorder.launch),
        builtin_patches(),
    )
    with _patching, path.followed(), ExitStack() as stack:
        stack.enter_context(symbolic_powers())
        stack.enter_context(set_wrap_triton_enabled(False))
        stack.enter_context(torch.set_grad_enabled(call.backward or torch.is_grad_enabled()))
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        try:
            args, kwargs = _arguments(call, trace, stack)
            watcher = Watcher(path, Patches(patches), conversions(path), Recorder.launch.__code__)
            with watcher.watching():
                call.function(*args, **kwargs)
                if call.backward:
                    traces.has_backward |= bool(tape.entries)
                    tape.run_backward()
        except Abandoned:
            path.note_gap(STATEFUL)  # unless it has a cause, a tensor of an earlier path raised it
        except Exception as error:
            failure = error
        traces.given |= trace.given | dict.fromkeys(path.env._premises)
    tape.refuse_real_writes()
    if failure is not None and not is_refusal(failure):
        path.note_gap(described(failure))
    if trace.printed and not trace.printed[0].is_message_of(failure):
        path.note_gap(f"{trace.printed[0].line}: it makes text of a size")
    if len(path.route) < len(path.plan):
        path.note_gap(STATEFUL)
        path.route = path.plan
    if path.gap:
        traces.gaps.setdefault(path.gap, []).append(path.route)
    elif failure is not None:
        traces.refused.setdefault(described(failure), []).append(path.route)
    return recorder.made


def _arguments(call: Call, trace: Trace, stack: ExitStack) -> Any:
    """A module's parameters and buffers are traced too. One tensor given twice stays one."""
    seen: dict[int, Any] = {}

    def adopted(value: Any) -> Any:
        if isinstance(value, torch.nn.Module):
            for module in value.modules():
                for own in (module._parameters, module._buffers):
                    stack.enter_context(patch.dict(own, mapped(adopted, dict(own))))
        if type(value) is Traced:
            return value
        if id(value) not in seen:
            seen[id(value)] = trace.adopted(value)
        return seen[id(value)]

    adopted(getattr(call.function, "__self__", call.function))
    arguments = mapped(adopted, (call.args, call.kwargs))
    for tensor in traced_in(arguments) if call.backward else ():
        tensor.requires_grad = is_differentiable(tensor.dtype)
    return arguments
