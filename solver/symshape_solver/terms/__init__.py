"""The normal form of expressions and conditions. Nothing here knows any fact about a symbol.

Read `poly.py` first, and then `atoms.py`, `conditions.py` and `arithmetic.py`.
"""
