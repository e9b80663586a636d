"""Pasted errors and logs, to claims about sizes. Nothing here needs PyTorch.

Read `messages.py` first, for the messages that are known. `cleaning.py` removes what terminals and
loggers add, `scanning.py` finds where an expression ends, and `claims.py` gives it a meaning.
"""
