"""`audit()`. Read `audit.py` first."""
