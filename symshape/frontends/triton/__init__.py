"""A Triton kernel and its launch, to the IR.

The source is evaluated once on symbols. `values.py` has what a name can hold, and is the file to
read first. `integers.py` has Triton's integer rules, and `emission.py` writes each access as a nest
over its lanes. `launches.py` is the way in.
"""
