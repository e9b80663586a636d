"""Guards: minimising them, writing them out, and repairing them. Read `guard_set.py` first."""
