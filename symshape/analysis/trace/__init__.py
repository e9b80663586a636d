"""Describes a kernel's accesses by polynomials. Read `sites.py` first, and then `tracer.py`."""
