"""Strided views with symbolic sizes: their layout, and whether their elements collide.

Read `meta.py` first. `predicates.py` defines the layouts, and `overlap.py` the collisions.
`nesting.py` decides most of those from the order of the strides.
"""
