"""`export()`: one program that is right at every declared size, or else the reason why not."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram

from .certifying import certified, job_for


def export(
    mod: torch.nn.Module,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> ExportedProgram:
    """Run `torch.export.export`, for a program that is right at every declared size.

    Raises `ExportError` if there is none. Errors that are not about sizes are PyTorch's own.
    """
    return certified(job_for(mod, args, kwargs, dynamic_shapes, options))
