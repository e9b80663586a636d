"""Finds what a kernel's accesses can do to each other, for every size.

Read `trace/sites.py` first: it describes each access by polynomials. `questions/` turns those into
questions for the prover, which `safety/` and `dependence/` ask. `questions/obligations.py` is the
only place where their answers become `proved`.
"""

from .dependence.bounds import (
    Bound,
    Overlap,
    bound_overlap,
    region_overlap,
    subtract_bound,
    subtract_region,
)
from .dependence.checker import Access, MemDependencyChecker
from .dependence.dependences import Dependence
from .safety.checks import check_kernel
from .safety.findings import Counterexample, Finding, Report
from .trace.sites import AccessType

__all__ = [
    "Access",
    "AccessType",
    "Bound",
    "Counterexample",
    "Dependence",
    "Finding",
    "MemDependencyChecker",
    "Overlap",
    "Report",
    "bound_overlap",
    "check_kernel",
    "region_overlap",
    "subtract_bound",
    "subtract_region",
]
