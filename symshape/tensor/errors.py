"""What an operator raises. Each is also the builtin error that PyTorch would raise."""

from ..errors import InvalidError
from ..symbolic.results import Collision


class ShapeError(InvalidError, RuntimeError):
    """An operator's arguments do not fit, at the hints or at every size."""


class OutOfRangeError(ShapeError, IndexError):
    """There is no such dimension, or no such index in it."""


class OverlapError(InvalidError, RuntimeError):
    """An in-place operator would write an element twice, or write one that it has yet to read."""

    def __init__(self, message: str, counterexample: Collision | None = None) -> None:
        super().__init__(message)
        self.counterexample = counterexample
