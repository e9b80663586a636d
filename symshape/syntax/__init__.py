"""Expressions in and out. Everything passes through the plain tree of `tree.py`: read that first.

text  --parser-->        tree  --normalise-->  the solver's normal form
text  <--printer--       tree  <--arrange----  the solver's normal form
SymPy <--sympy_bridge--> tree  --sympy_bridge-->  LaTeX

`declarations.py` checks every symbol that a user declares, and `shortening.py` simplifies an
expression by what it costs as printed. The other `sympy_*.py` files are the functions of `.expr`,
their code, and the assumptions of a user's symbols.
"""
