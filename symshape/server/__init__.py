"""The HTTP service and its playground. They carry queries and answers, and never reason.

Read `app.py` for the routes, and `gate.py` for what is refused. All but `settings.py` need the
`serve` extra.
"""
