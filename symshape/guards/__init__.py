"""Guards: minimising them, writing them out, and finding them. Read `guard_set.py` first.

`sufficient.py` finds a guard that excludes a fault, and `repair.py` ranges on which a guard holds.
"""
