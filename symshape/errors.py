"""The errors that symshape raises. Each class's `kind` is its name in a JSON answer."""

from symshape_solver import ContradictionError as ContradictionError
from symshape_solver import LimitError as LimitError
from symshape_solver import SymshapeError as SymshapeError


class ParseError(SymshapeError, ValueError):
    """The text is not an expression."""

    kind = "syntax"


class InvalidError(SymshapeError, ValueError):
    """The input is well formed but makes no sense, such as a name that was never declared."""

    kind = "invalid"


class UnsupportedError(SymshapeError, ValueError):
    """The input has a meaning that symshape does not model."""

    kind = "unsupported"


class UndecidedError(SymshapeError, RuntimeError):
    """A branch or `int()` needs a value that neither a proof nor the hints give."""

    kind = "undecided"

    def __init__(
        self,
        message: str,
        true_at: dict[str, int] | None = None,
        false_at: dict[str, int] | None = None,
    ) -> None:
        super().__init__(message)
        self.true_at, self.false_at = true_at, false_at


def placed(error: SymshapeError, place: str) -> SymshapeError:
    """Return the same error, with the place where it happened."""
    return type(error)(f"{place}: {error}")
