"""Searches for a point at which some conditions hold. Read `witness.py` first."""
