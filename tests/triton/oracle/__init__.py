"""Triton's compiler as the oracle for `symshape.triton.check`.

Read `comparison.py` first. A `Case` (`cases.py`) is a kernel's source with a launch over named
sizes. At concrete sizes, `compiling.py` gets its TTIR, `execution.py` runs that with real bit
widths, and `faults.py` says what went wrong. `generator.py` makes cases from seeds, and
`asserting.py` is what a test calls.

The evaluator shares no code with symshape, so that one mistake cannot be made on both sides.
"""
