"""Symbolic integers and conditions that feel like Python's, and the environment they belong to.

Read `values.py` for the arithmetic, then `env.py` for the facts, the branches and the guards.
`results.py` has the answers, and `given.py` finds the unstated facts that they rest on.
"""
