"""Questions about accesses, and how they are decided. Read `oracle.py`, then `obligations.py`."""
