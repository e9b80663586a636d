"""What the cheap stages leave goes to z3, as SMT-LIB text. Read `z3_backend.py` first."""
