"""The table of operations. Read `table.py` first; each other file fills some of its rows."""

from . import arithmetic, hints, host, layout, memory, reductions, tiles, types  # noqa: F401
from .table import ROWS, call, canonical, unknown_call

__all__ = ["ROWS", "call", "canonical", "unknown_call"]
