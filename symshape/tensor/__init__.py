"""`SymTensor`: PyTorch's operators on tensors that have symbolic sizes and no data.

Read `geometry.py` for what is tracked, `tensor.py` for the class, and then any file of `rules/`,
where each operator has a function. A rule makes a `Call`, which checks sizes with `reasoning/`,
and takes its result's layout from `strides/`. `registry.py` makes the rule an operator, and has
`memory/` check its writes.
"""

from . import rules as rules
from .errors import OverlapError, ShapeError
from .tensor import SymTensor

__all__ = ["OverlapError", "ShapeError", "SymTensor"]
