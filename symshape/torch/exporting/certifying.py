"""Finds programs that are proved to cover the declared ranges, or else the reason why not."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any
from warnings import warn

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.symbolic_shapes import (
    ConstraintViolationError,
    GuardOnDataDependentSymNode,
)

from symshape_solver import Interval

from .. import seam
from ..error import ExportError, first_line
from .arguments import Arguments
from .coverage import Coverage, cover
from .diagnosis import data_dependent_refusal, reading_refusal, refusal, uncovered_refusal
from .finishing import finished
from .freezing import frozen_sizes
from .obligations import obligations
from .state import restoring
from .trace import Trace
from .tracing import Job


def job_for(
    module: torch.nn.Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None,
    dynamic_shapes: Any,
    options: Mapping[str, Any],
    *,
    declares_open_ranges: bool = False,
) -> Job:
    """If it `declares_open_ranges`, a `Dim.DYNAMIC` with no ends stands for every size."""
    dims, renamings, strict = {}, {}, bool(options.get("strict"))
    seam.refuse_unbacked_shapes(dynamic_shapes)
    with suppress(Exception):  # PyTorch is about to say what is wrong with the arguments
        if shapes := seam.shapes_by_argument(module, args, kwargs, dynamic_shapes):
            dims = seam.dims_by_source(module, args, kwargs, shapes)
        arguments = Arguments(module, args, kwargs or {})
        renamings = arguments.renamings() if strict else {}
        dims.update(arguments.integer_dims(shapes) if shapes else ())
    ranges: dict[str, Interval] = {
        source: (dim.min or 0, inf if dim.max is None else dim.max)
        for source, dim in dims.items()
        if getattr(dim, "type", None) == Dim.DYNAMIC.type
        and (declares_open_ranges or (dim.min, dim.max) != (None, None))
    }
    export = partial(torch.export.export, module, args, kwargs, dynamic_shapes=dynamic_shapes)
    run = restoring(module, partial(export, **options))
    # Dynamo reads a shape unseen, so any squeeze of data may matter.
    return Job(run, ranges, renamings, decides_squeeze=strict)


def certified(job: Job) -> ExportedProgram:
    """Return one program for all of the ranges."""
    found = covered(job, max_programs=1)
    if isinstance(found, ExportedProgram):
        return found
    return finished(found.groups[0].leader, list(found.checks))


def covered(job: Job, max_programs: int) -> Coverage | ExportedProgram:
    """A program that has no dynamic size comes back as it is."""
    outcome = _Attempts(max_programs).best(job)
    if isinstance(outcome, Exception):
        raise outcome
    for caveat in outcome.caveats if isinstance(outcome, Coverage) else ():
        warn(f"the program refuses {caveat}", stacklevel=4)
    for message in frozen_sizes(outcome.first.trace) if isinstance(outcome, Coverage) else ():
        warn(message, stacklevel=4)
    return outcome


class _Attempts:
    def __init__(self, max_programs: int) -> None:
        self._max_programs = max_programs
        self._misled = False

    def best(self, job: Job) -> Coverage | ExportedProgram | Exception:
        """Try the general path of each operator first, and then what else may work."""
        trace = job.trace()
        outcome = self._attempt(job, trace)
        if isinstance(outcome, Exception) and trace.enlarged:  # explain it at the user's example
            job = replace(job, enlarged=False)
            outcome = self._attempt(job, job.trace())
        misled = self._misled
        is_users = isinstance(outcome, ExportError) and outcome.origin == "user"
        if not is_users and (misled or isinstance(outcome, Exception)):
            # Following the example gives the true strides, and a few operators have no other path.
            job = replace(job, oblivious=False)
            second = self._attempt(job, job.trace())
            if not isinstance(second, Exception) or not isinstance(outcome, ExportError):
                outcome = second
        may_be_empty = trace.sizes.open_below & trace.sizes.declared
        if may_be_empty and isinstance(outcome, Exception) and not isinstance(outcome, ExportError):
            # `torch.cond` cannot be traced with the strides of a tensor that may be empty.
            job = replace(job, oblivious=not misled, without_zero=True)
            if isinstance(last := self._attempt(job, job.trace()), Coverage):
                names = " or ".join(f"{name}=0" for name in sorted(may_be_empty))
                last.caveats.insert(0, f"{names}, where tracing fails: {first_line(outcome)}")
                return last
        return outcome

    def _attempt(self, job: Job, trace: Trace) -> Coverage | ExportedProgram | Exception:
        self._misled |= trace.misled
        if trace.error is not None:
            return _explained(job, trace, trace.error)
        assert trace.program is not None
        if trace.env is None:
            return trace.program
        found = obligations(trace)
        if found.failures:
            return refusal(found, found.failures, found.goal)
        coverage = cover(job, found, self._max_programs)
        self._misled |= coverage.misled
        if coverage.gaps or len(coverage.groups) > self._max_programs:
            return uncovered_refusal(coverage, self._max_programs)
        return coverage


def _explained(job: Job, trace: Trace, error: Exception) -> Exception:
    """Put the error in our words, if it is about sizes."""
    if own := _among_causes(error, ExportError):
        return own
    if trace.env is None:
        return error
    if cause := _among_causes(error, GuardOnDataDependentSymNode):
        return data_dependent_refusal(job, trace, cause)
    if cause := _among_causes(error, DataDependentOutputException):
        return reading_refusal(cause)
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
