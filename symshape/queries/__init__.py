"""The JSON contract: a query in, an answer out.

Read `schema.py` for the queries, `operations.py` for the answers, and `batch.py` for the workers.
"""
