"""`export()`. Read `export.py` first."""
