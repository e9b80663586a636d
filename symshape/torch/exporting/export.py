"""`export()`: trace over the true ranges, prove every guard, and else explain."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, NamedTuple
from warnings import warn

import torch
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.symbolic_shapes import (
    ConstraintViolationError,
    GuardOnDataDependentSymNode,
)

from symshape_solver import Interval

from .. import seam
from ..error import ExportError, first_line
from .coverage import cover
from .diagnosis import data_dependent_refusal, refusal
from .finishing import finished
from .obligations import obligations
from .tracing import Job, Trace


def export(
    mod: torch.nn.Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> ExportedProgram:
    """Run `torch.export.export`, for a program that is right at every declared size.

    Raises `ExportError` if there is none. Errors that are not about sizes are PyTorch's own.
    """
    run = partial(torch.export.export, mod, args, kwargs, dynamic_shapes=dynamic_shapes, **options)
    job = Job(run, _bounded_hints(mod, args, kwargs, dynamic_shapes))
    if options.get("strict"):  # Dynamo reads a shape unseen, so any squeeze of data may matter
        job = replace(job, decides_squeeze=True)
    outcome = _best_outcome(job)
    if isinstance(outcome, Exception):
        raise outcome
    for caveat in outcome.caveats:
        warn(f"the program refuses {caveat}", stacklevel=2)
    return outcome.program


class _Success(NamedTuple):
    program: ExportedProgram
    caveats: Sequence[str] = ()  # the sizes that it refuses below a lower end that nobody set


def _best_outcome(job: Job) -> _Success | Exception:
    """Try the general path of each operator first, and then what else may work."""
    trace = job.trace()
    outcome = _attempt(job, trace)
    if isinstance(outcome, Exception) and trace.enlarged:  # explain it at the user's own example
        job = replace(job, enlarged=False)
        outcome = _attempt(job, job.trace())
    is_users = isinstance(outcome, ExportError) and outcome.origin == "user"
    if not is_users and (trace.misled or isinstance(outcome, Exception)):
        # Following the example gives the true strides, and a few operators have no other path.
        job = replace(job, oblivious=False)
        second = _attempt(job, job.trace())
        if isinstance(second, _Success) or not isinstance(outcome, ExportError):
            outcome = second
    may_be_empty = trace.sizes.open_below & trace.sizes.declared
    if may_be_empty and not isinstance(outcome, _Success | ExportError):
        # `torch.cond` cannot be traced with the strides of a tensor that may be empty.
        job = replace(job, oblivious=not trace.misled, without_zero=True)
        if isinstance(last := _attempt(job, job.trace()), _Success):
            names = " or ".join(f"{name}=0" for name in sorted(may_be_empty))
            caveat = f"{names}, where tracing fails: {first_line(outcome)}"
            return _Success(last.program, [caveat, *last.caveats])
    return outcome


def _bounded_hints(mod: Any, args: Any, kwargs: Any, dynamic_shapes: Any) -> dict[str, Interval]:
    dims = {}
    if isinstance(dynamic_shapes, dict | list | tuple):
        with suppress(Exception):  # PyTorch is about to say what is wrong with the arguments
            dims = seam.dims_by_source(mod, args, kwargs, dynamic_shapes)
    return {
        source: (dim.min or 0, inf if dim.max is None else dim.max)
        for source, dim in dims.items()
        if getattr(dim, "type", None) == Dim.DYNAMIC.type and (dim.min, dim.max) != (None, None)
    }


def _attempt(job: Job, trace: Trace) -> _Success | Exception:
    if trace.error is not None:
        return _explained(job, trace, trace.error)
    assert trace.program is not None
    if trace.env is None:
        return _Success(trace.program)
    found = obligations(trace)
    if found.failures:
        return refusal(found, found.failures, found.goal)
    covered = cover(job, found)
    if covered.failures:
        return refusal(found, covered.failures, covered.proved, covered.cause)
    return _Success(finished(covered.best, covered.checks), covered.caveats)


def _explained(job: Job, trace: Trace, error: Exception) -> Exception:
    """Put the error in our words, if it is about sizes."""
    if own := _among_causes(error, ExportError):
        return own
    if trace.env is None:
        return error
    if cause := _among_causes(error, GuardOnDataDependentSymNode):
        return data_dependent_refusal(job, trace, cause)
    if _among_causes(error, ConstraintViolationError) or "Dim.DYNAMIC(min=" in str(error):
        found = obligations(trace)
        found = found if found.failures else obligations(trace, strictly=True)
        if found.failures:
            return refusal(found, found.failures, found.goal)
        return ExportError(str(error))
    return error


def _among_causes(error: BaseException | None, kind: type[Exception]) -> Exception | None:
    while error is not None and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error
