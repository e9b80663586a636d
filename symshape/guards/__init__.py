"""Sets of guards: minimise them and write them out. Read `guard_set.py` first."""
