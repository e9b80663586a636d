"""Reads a finished program: the sizes of its inputs, and which of them it accepts.

Read `inputs.py` first. `assertions.py` reads the checks in the graph, and `domain.py` makes facts
of both. `internals.py` has the private names of PyTorch that finished programs need.
"""
