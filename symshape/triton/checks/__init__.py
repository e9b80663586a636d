"""States the five checks as obligations for the one driver.

Read `claims.py` first. `bounds.py`, `races.py` and `form.py` state the claims of one model, and
`deciding.py` takes a check through every configuration and case.
"""
