"""Finds dependences and data flow between accesses. Read `dependences.py` first."""
