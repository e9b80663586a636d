"""Tensor programs with schedules, lowered to the IR and proved safe at every size.

Read `domain.py` first, for axes and their transforms, and then `tensor_view.py` and
`compute_at.py`, for the steps of a schedule. `graph.py` holds the tensors, and `fusion.py` is the
user's handle on it. `lowering.py` writes each tensor's statements, with `threads.py`,
`allocation.py` and `indexing.py`; `draft.py` then adds barriers and predicates.
`verification.py` asks the dependency checker, and uses none of that.
"""

from ..ir import Memory
from . import utils
from .domain import IterDomain, IterType, TensorDomain
from .errors import ScheduleError
from .fusion import Fusion
from .kernel import LoweredKernel
from .parallel import ParallelType, ParallelTypeBitmap
from .tensor_view import TensorView
from .values import Scalar, where
from .verification import Verification

__all__ = [
    "Fusion",
    "IterDomain",
    "IterType",
    "LoweredKernel",
    "Memory",
    "ParallelType",
    "ParallelTypeBitmap",
    "Scalar",
    "ScheduleError",
    "TensorDomain",
    "TensorView",
    "Verification",
    "utils",
    "where",
]
