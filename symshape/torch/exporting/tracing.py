"""Runs `torch.export` once, under all that watches the model."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch.export import ExportedProgram

from symshape_solver import Interval

from .. import seam
from . import choices, layouts, rounding, ufuncs
from .arithmetic import watching_float_divisors
from .catching import drop_failed_steps, raising_hidden_errors
from .converting import Conversions
from .extremes import Extremes
from .recall import Recall
from .recording import DecisionRecorder
from .recurrent import keeping_time_axis
from .squeezing import Squeezes
from .stacks import remembering_frames
from .trace import Setting, Trace


@dataclass(frozen=True)
class Job:
    """An export, and the ways to trace it."""

    run: Callable[[], ExportedProgram]
    bounded_hints: Mapping[str, Interval]  # each `Dim.DYNAMIC` with a range, by its source
    renamings: Mapping[str, str] = field(default_factory=dict)  # of the inputs, in those sources
    oblivious: bool = True
    enlarged: bool = True  # an example's 0 or 1 counts as 2, or later passes would specialise on it
    without_zero: bool = False
    decides_squeeze: bool = False  # of a size from data too
    decides_extremes: bool = False  # which of an int and a float `max` or `min` gives
    conversions: Conversions = field(default_factory=Conversions)
    recall: Recall = field(default_factory=Recall, init=False)  # a changed job starts afresh

    def trace(
        self,
        at: Mapping[str, int] | None = None,
        branches: Collection[Any] = (),
        *,
        real_values: bool = False,
    ) -> Trace:
        """`at` stands in for the sizes of the example. `branches` are known to be branched on."""
        ways = self.bounded_hints, self.renamings, self.oblivious, self.enlarged, self.without_zero
        recorder = DecisionRecorder(Setting(*ways, at or {}, branches, real_values))
        squeezes, extremes = Squeezes(self.decides_squeeze), Extremes(self.decides_extremes)
        with (
            seam.one_trace_at_a_time,
            seam.listening(recorder),
            seam.configured(oblivious=self.oblivious, real_values=real_values),
            layouts.watching(recorder.layout_read_by),
            # A tensor remembers if it is contiguous, so true strides can rest on unseen answers.
            (self.recall if self.oblivious else Recall()).serving(recorder),
            choices.watching(recorder.choosing),
            watching_float_divisors(recorder.dividing_by),
            squeezes.watching(),
            extremes.watching(),
            keeping_time_axis(),
            rounding.as_in_python(),
            ufuncs.watching(),
            remembering_frames(),
            self.conversions.watching(),
        ):
            try:
                with raising_hidden_errors():
                    program = self.run()
                if drop_failed_steps(program.graph_module):
                    recorder.error_caught()
            except Exception as error:
                recorder.trace.error = error
            else:
                recorder.trace.program = program
                layouts.drop_aliases(program)
                recorder.drop_moot_choices()
        if self.conversions.call_for_another_trace(recorder.trace.error):
            return self.trace(at, branches, real_values=real_values)
        if squeezes.shape_was_read:
            return replace(self, decides_squeeze=True).trace(at, branches, real_values=real_values)
        if extremes.type_may_matter(recorder.trace):
            return replace(self, decides_extremes=True).trace(at, branches, real_values=real_values)
        return recorder.trace
