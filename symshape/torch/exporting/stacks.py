"""Gives each node its stack trace quickly, since nearly all of its frames have been seen."""

import sys
from contextlib import AbstractContextManager
from traceback import FrameSummary, StackSummary
from types import CodeType, FrameType
from typing import Any, Self
from unittest.mock import patch


def remembering_frames() -> AbstractContextManager[Any]:
    return patch("torch.fx.proxy.CapturedTraceback", _Stacks())


class _Stacks:
    """It stands for `CapturedTraceback`, of which the tracer calls `extract().summary()`."""

    def __init__(self) -> None:
        # A code object is slow to hash. It is kept here so that its `id` is not reused.
        self._places: dict[tuple[int, int], tuple[FrameSummary, CodeType]] = {}

    def extract(self) -> Self:
        return self

    def summary(self) -> StackSummary:
        frames = StackSummary()
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            if (known := self._places.get(key := (id(code), frame.f_lasti))) is None:
                place = FrameSummary(code.co_filename, frame.f_lineno, code.co_name)
                known = self._places[key] = place, code
            frames.append(known[0])
            frame = frame.f_back
        frames.reverse()
        return frames
