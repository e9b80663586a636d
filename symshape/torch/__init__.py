"""The prover inside `torch.export` and `torch.compile`. The only importer of PyTorch.

Read `lending.py` first, for how PyTorch's questions get answered. It patches PyTorch through
`seam.py`, and answers from `knowledge.py`, which reads the facts with `expressions.py`.
`origins.py` tells who asked. On these stand `exporting/` and `conversions.py`. `programs/` reads a
finished program, `hardening/` makes it safe to trace again, and `deploying/` and `auditing/` work
on it. `launches/` proves the Triton launches of a wrapper.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "symshape.torch needs PyTorch: install symshape with its `[torch]` extra", name="torch"
    )

from .auditing.audit import audit
from .conversions import convert
from .deploying.compiling import aoti_compile_and_package
from .deploying.decomposing import decompose
from .error import ExportError
from .exporting.export import export
from .families.building import export_all
from .families.program_set import ProgramSet, load_all
from .launches.checking import check_launches
from .launches.report import CheckedLaunch, LaunchesReport
from .lending import prover

__all__ = [
    "CheckedLaunch",
    "ExportError",
    "LaunchesReport",
    "ProgramSet",
    "aoti_compile_and_package",
    "audit",
    "check_launches",
    "convert",
    "decompose",
    "export",
    "export_all",
    "load_all",
    "prover",
]
