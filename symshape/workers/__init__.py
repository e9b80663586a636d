"""Answer queries on worker processes, with hard deadlines. Read `pool.py` first."""
