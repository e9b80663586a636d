"""The models of one configuration of a kernel. Each is made when it is first needed."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from itertools import tee

from symshape_solver.budget import Budget
from symshape_solver.facts import Facts

from ..errors import ContradictionError, SymshapeError
from ..frontends.triton.arguments import Launch
from ..frontends.triton.modules import Function
from ..frontends.triton.specialising import cases, generalised
from .claims import LaunchModel


class Models:
    """A proof of the `general` one, if there is one, covers all the `cases`."""

    def __init__(self, kernel: Function, launch: Launch, facts: Facts, budget: Budget) -> None:
        self.general: LaunchModel | None = None
        if wider := generalised(kernel, launch, facts):
            with suppress(SymshapeError):  # if it is the kernel's fault, a case will say so
                self.general = LaunchModel(kernel, *wider, budget)

        def made() -> Iterator[LaunchModel]:
            for case in cases(kernel, launch, facts, budget):
                with suppress(ContradictionError):
                    yield LaunchModel(kernel, case, facts, budget)

        (self._cases,) = tee(made(), 1)

    @property
    def cases(self) -> Iterator[LaunchModel]:
        return copy(self._cases)  # a copy of a `tee` starts over, from what that has kept
