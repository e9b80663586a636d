"""Stands in for the GPU's random generator. Its seed and its offset may be anything."""

from collections.abc import Iterator
from typing import Any, NoReturn

import torch

from ...tensor.tensor import SymTensor
from .patching import Patch
from .tensors import CPU, Trace, Traced

_STATE_BYTES = 16


class Generator:
    """Each read gives a new value, so a write need not be remembered."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return torch.Generator

    def get_state(self) -> Traced:
        state = SymTensor.empty(_STATE_BYTES, dtype=torch.uint8, env=self._trace.path.env)
        return Traced(self._trace, state, CPU)

    def initial_seed(self) -> Any:
        return self._trace.path.unknown("seed", 0, 2**64 - 1)

    def get_offset(self) -> Any:
        return self._trace.path.unknown("offset", 0, 2**64 - 1)

    def set_state(self, _: object) -> "Generator":
        self._trace.path.may_raise("a change of the random generator")
        return self

    set_offset = manual_seed = set_state

    def __getattr__(self, name: str) -> NoReturn:
        self._trace.path.abandon(f"a random generator's `{name}` is not modelled")


def generator_patches(trace: Trace) -> Iterator[Patch]:
    yield torch.cuda, "default_generators", (Generator(trace),)
