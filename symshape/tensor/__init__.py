"""`SymTensor`: PyTorch's operators on tensors that have symbolic sizes and no data.

Read `geometry.py` for what is tracked and why, `tensor.py` for the class, `call.py` for how a rule
asks the prover, and then any file of `rules/`. `aliasing.py` is the layer above those rules.
"""

from . import rules as rules
from .errors import OverlapError, ShapeError
from .tensor import SymTensor

__all__ = ["OverlapError", "ShapeError", "SymTensor"]
