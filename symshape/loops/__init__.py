"""Translates loop nests from Python source to the IR. The source is parsed, never executed.

Read `kernels.py` first; `statements.py` and `expressions.py` translate a body.
"""
