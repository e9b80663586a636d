"""A kernel that is too large for its budget gets a report in which everything is unknown."""

from collections.abc import Iterable
from functools import cache

from symshape_solver import Budget

from ...ir.kernel import Kernel
from ...ir.stmt import For
from ..dependence.dependences import conflicts
from ..questions.analyser import KernelAnalyser
from ..questions.premises import Premises
from ..trace.sites import LoopKeys
from .evidence import explained_dependences
from .findings import Finding, Report, required_loops


def unfinished_report(
    kernel: Kernel, parallel: Iterable[str], timeout_ms: float, reason: str
) -> Report:
    """It has a finding for each loop. In each other list, one finding stands for the whole body."""
    kernel, keys = kernel._as_edited(), LoopKeys()
    loops = {keys.next(node.var.name): node for node in kernel._nodes if isinstance(node, For)}
    whole = Finding("unknown", kernel.body, reason=reason)
    analyser = cache(lambda: KernelAnalyser(kernel, Budget(timeout_ms, patient=True)))
    return Report(
        {key: Finding("unknown", loop, reason=reason) for key, loop in loops.items()},
        [whole],
        [whole],
        [whole],
        required_loops({key: loop.axis for key, loop in loops.items()}, parallel),
        lambda: explained_dependences(analyser(), conflicts(analyser())),
        lambda: Premises(analyser()).of_unchecked_pairs(),
    )
