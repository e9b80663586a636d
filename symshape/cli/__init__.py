"""The `symshape` command. It turns arguments into queries and answers into text, and never reasons.

Read `app.py` first.
"""

from .process import main

__all__ = ["main"]
