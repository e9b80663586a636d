"""Queries answered on worker processes, with hard deadlines. Read `batch.py` first."""
