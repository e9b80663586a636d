"""The JSON contract: a query in, an answer out. Read `schema.py` first, and then `answer.py`.

Each operation has an adapter, which reads the query with a `Context`, calls the feature's own
package, and writes the result as JSON.
"""
