"""Proofs from what is known of each atom. They are cheap, and they never give a counterexample.

`learning.py` turns facts and their `consequences.py` into the table of `table.py`. With that table,
`signs.py` proves a sign, `rewriting.py` decides a condition, and `cases.py` splits one.
"""
