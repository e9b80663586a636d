"""Python source to the IR. It is parsed, never executed.

Read `kernels.py` first; `statements.py` and `expressions.py` translate a body.
"""
