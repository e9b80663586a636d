"""`audit()`: which checks of a finished program are redundant, and which sizes it refuses.

Read `audit.py` first. It judges the checks that `programs/` reads, and asks
`deploying/losses.py` what a decomposition would lose.
"""
