"""Races, bounds and initialisation, with counterexamples and repairs. Read `checks.py` first."""
