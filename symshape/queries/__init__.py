"""The JSON contract: a query in, an answer out.

Read `schema.py` for the queries, `operations.py` for the answers, and `pool.py` for the workers.
"""
