"""Asks and decides questions about accesses. Read `analyser.py`, and then `obligations.py`."""
