"""Turns the record of a reading into the sites that the analysis asks questions about.

Read `sites.py` first. Program ids are the outermost loops, lanes are the innermost, and a mask is a
condition on the path. Each storage is a buffer that is indexed by address.
"""
