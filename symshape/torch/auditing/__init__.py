"""`audit()`: which checks of a finished program are redundant, and which sizes it refuses.

Read `audit.py` first. It judges the checks that `inputs.py` and `assertions.py` read.
"""
