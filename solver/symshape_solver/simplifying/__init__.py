"""Simpler equivalents and numeric bounds of expressions, under facts.

Read `simplify.py` first. `quick.py` simplifies by the bounds alone, and `thorough.py` adds the
whole prover and the rules of `identities.py`, `comparisons.py` and `guesses.py`. `probes.py`
refutes most false guesses before the prover sees them, and helps `ranges.py` to bound a value.
"""
