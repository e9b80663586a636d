"""A kernel's accesses, as polynomials. Read `sites.py` first, and then `tracer.py`."""
