"""Proves every launch that a Python wrapper can make, by running it on symbolic tensors.

Read `paths.py` first, for why the traces cover the ranges. During a trace the wrapper sees
`tensors.py`, `numbers.py`, `autograd.py` and `machine.py` in place of the real things, and
`watching.py` notices where it could tell. `recording.py` takes its launches, and `checking.py`
proves them.
"""
