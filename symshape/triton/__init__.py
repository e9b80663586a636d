"""Prove a launch of a Triton kernel in bounds, race-free and free of int32 overflow.

Read `claims.py` first: it states the three checks as questions about the kernel's IR, which
`frontends/triton` writes. Nothing here imports Triton.
"""

from .findings import Counterexample, Finding, Report
from .launching import Indices, assert_safe, check, next_power_of_2

__all__ = [
    "Counterexample",
    "Finding",
    "Indices",
    "Report",
    "assert_safe",
    "check",
    "next_power_of_2",
]
