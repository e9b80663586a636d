"""`export_all()`: a few programs that together serve every declared size.

`exporting/` finds the programs and proves that they cover the ranges. `building.py` makes a
`ProgramSet` of them, `program_set.py` picks one for each call, and `folder.py` saves and opens it.
"""
