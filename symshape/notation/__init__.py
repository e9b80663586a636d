"""Read what people type, in the command or the playground, as the keys of a query.

Read `arguments.py` first, for symbols and views. Expressions are passed on unread.
"""
