"""Prove a Triton launch in bounds, well formed, and free of overflow and of both kinds of race.

A launch passes through four folders: `launch/` gives the kernel its arguments, `semantics/` reads
its source, `lowering/` makes sites of what it does, and `checks/` asks about those. Read
`semantics/values.py` first. Nothing here imports Triton.
"""

from ..symbolic.functions import next_power_of_2
from .checking import assert_safe, check
from .findings import Counterexample, Finding, Report
from .launch.indices import Indices

__all__ = [
    "Counterexample",
    "Finding",
    "Indices",
    "Report",
    "assert_safe",
    "check",
    "next_power_of_2",
]
