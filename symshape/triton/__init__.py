"""Prove a launch of a Triton kernel in bounds, race-free, free of overflow and well formed.

A launch passes through four folders: `launch/` gives the kernel its arguments, `semantics/` reads
its source, `lowering/` makes sites of what it does, and `checks/` asks about those. Read
`semantics/values.py` first. Nothing here imports Triton.
"""

from .checking import assert_safe, check
from .findings import Counterexample, Finding, Report
from .launch.arguments import Indices
from .launch.live import next_power_of_2

__all__ = [
    "Counterexample",
    "Finding",
    "Indices",
    "Report",
    "assert_safe",
    "check",
    "next_power_of_2",
]
