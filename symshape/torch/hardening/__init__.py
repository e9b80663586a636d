"""Keeps a program right when PyTorch traces it again, to decompose, convert or compile it.

Such a trace follows one example, and its guards are lost or never checked. Read `harden.py` first.

- `operators.py`, `rounding.py` and `division.py` rewrite what it would specialise or misread.
- `hints.py` gives it an example at which no size is special.
- `hazards.py` lists what it would still assume.
- `precision.py` finds the sizes that ONNX's floats would get wrong.
- `checks.py` puts the range, the guards and those assumptions into the graph, with `steps.py`.
"""
