"""Reasoning about sizes. Read `context.py` first: it proves or guards what an operator requires.

`known.py` asks the prover quick questions, and `cases.py` runs an algorithm in every case.
`flattening.py` keeps conditionals from piling up along a chain of operators.
"""
