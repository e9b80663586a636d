"""What a kernel's source means. Read `values.py` first, and then `reading.py`.

`statements.py` and `expressions.py` walk the source, and `operations/` is the table of what it can
call. The result is a `Record`. Whatever has no rule here is an omission in that record.
"""
