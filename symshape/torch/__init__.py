"""The prover inside `torch.export` and `torch.compile`. The only importer of PyTorch.

Read `lending.py` first, for how PyTorch's questions get answered. It patches PyTorch through
`seam.py`, and answers from `knowledge.py`, which reads the facts with `expressions.py`.
`origins.py` tells who asked. On these stand `exporting/`, `auditing/` and `conversions.py`,
which do not import each other. `launches/` proves the Triton launches of a wrapper.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "symshape.torch needs PyTorch: install symshape with its `[torch]` extra", name="torch"
    )

from .auditing.audit import audit
from .conversions import convert
from .error import ExportError
from .exporting.export import export
from .launches.checking import check_launches
from .launches.report import CheckedLaunch, LaunchesReport
from .lending import prover

__all__ = [
    "CheckedLaunch",
    "ExportError",
    "LaunchesReport",
    "audit",
    "check_launches",
    "convert",
    "export",
    "prover",
]
