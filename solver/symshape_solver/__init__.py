"""Integer reasoning, with no notion of tensors. It is internal: programs use `symshape`.

Read `poly.py` first, for the representation, and then `prover.py`, which orders the stages:

1. normal form: `poly`, `conditions`, `atoms`, `arithmetic`
2. one admissible point: `facts`
3. bounds: `bounds`, `elimination`, `rewriting`, `learning`, `cases`, `digits`, `linear`
4. witness search: `witness`
5. z3 on a linear abstraction: `lemmas`, `smtlib`, `z3_backend`
6. z3 on the problem itself
"""
