"""`export()`: a program that is right at every declared size, or else the reason why not.

Read `export.py` first. It takes these steps:

1. `tracing.py` runs PyTorch's export and records each decision on the sizes of `sizes.py`.
   Meanwhile `layouts.py` and `squeezing.py` watch the model, and `arithmetic.py` saves time.
2. `obligations.py` proves the decisions that must hold everywhere.
3. `coverage.py` traces the other side of those that may be harmless, and `graphs.py` compares.
4. `rounding.py` makes the program fit to save, or `diagnosis.py` and `fixes.py` write the error.
"""
