"""Explain a pasted error or log: find its claims about sizes, judge them, and say what to write.

Read `judging.py` first, and then `advice.py`. The claims come from `claims.py`, which parses the
messages that `messages.py` finds and `readers/` reads. Nothing here needs PyTorch or JAX.
"""
