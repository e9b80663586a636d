"""`ExportError`, and the short form in which we quote PyTorch's own errors."""

from collections.abc import Mapping
from typing import Literal

from torch.export import Dim

from ..errors import SymshapeError
from ..guards.guard import SourceLine


class ExportError(SymshapeError, RuntimeError):
    """No one program is right on all of the declared ranges.

    The message lists every guard that fails. The attributes are about the first.
    """

    kind = "export"

    def __init__(
        self,
        message: str,
        *,
        guard: str | None = None,
        failing_at: Mapping[str, int] | None = None,
        source: SourceLine | None = None,
        origin: Literal["user", "pytorch"] = "pytorch",
        fix: str | None = None,
        dims: Mapping[str, Dim] | None = None,
    ) -> None:
        super().__init__(message)
        self.guard = guard
        self.failing_at = None if failing_at is None else dict(failing_at)
        self.source = source
        self.origin = origin
        self.fix = fix
        self.dims = dict(dims or {})


def first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {line[:300]}"
