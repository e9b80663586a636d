"""The prover inside `torch.export` and `torch.compile`. The only importer of PyTorch.

Read `lending.py` first, for how PyTorch's questions get answered, and then `exporting.py`:

    seam                        the private methods that are replaced
    expressions, knowledge      a ShapeEnv's expressions and facts, as ours
    tracing, origins, sizes     one export over the true ranges, and who decided what
    layouts, squeezing          strides and ranks that a trace must not rely on
    obligations                 the guards that must hold everywhere
    coverage, graphs            the other side of a guard that may be harmless
    diagnosis, fixes            the error
    arithmetic, rounding        faster operators while tracing; steps that can be saved after it
    auditing                    a finished program's checks, read by `inputs` and `assertions`
    conversions                 single values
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
from .lending import prover

__all__ = ["ExportError", "audit", "convert", "export", "prover"]
