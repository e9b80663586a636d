"""Checks races, bounds and initialisation, and finds repairs. Read `checks.py` first."""
