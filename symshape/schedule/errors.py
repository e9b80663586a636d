"""The refusal of a schedule."""

from ..errors import InvalidError


class ScheduleError(InvalidError):
    """`tensor` is a name, and `axis` is a position in its scheduled domain, or None for all."""

    def __init__(self, tensor: str, axis: int | None, reason: str) -> None:
        super().__init__(tensor, axis, reason)
        self.tensor, self.axis, self.reason = tensor, axis, reason

    def __str__(self) -> str:
        place = "" if self.axis is None else f", axis {self.axis}"
        return f"`{self.tensor}`{place}: {self.reason}"
