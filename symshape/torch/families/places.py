"""Reads the declared sizes off the inputs of a call."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram

from ...errors import InvalidError


class Place(NamedTuple):
    """That axis of that input is `scale*size + shift`. An input that is an integer has no axis."""

    position: int  # among the flattened inputs
    axis: int | None
    scale: int
    shift: int

    def read(self, name: str, inputs: Sequence[Any]) -> int:
        value = inputs[self.position]
        if self.axis is None and isinstance(value, int):
            return (value - self.shift) // self.scale
        if self.axis is not None and isinstance(value, torch.Tensor) and self.axis < value.dim():
            return (value.shape[self.axis] - self.shift) // self.scale
        wanted = "an integer" if self.axis is None else f"a tensor with an axis {self.axis}"
        raise InvalidError(f"input {self.position} must be {wanted}, for the size `{name}`")

    def code(self) -> str:
        value = f"inputs[{self.position}]" + ("" if self.axis is None else f".shape[{self.axis}]")
        value = f"({value} - {self.shift})" if self.shift else value
        return value if self.scale == 1 else f"{value} // {self.scale}"


def flat_inputs(
    program: ExportedProgram, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    """List the tensors and other leaves of a call, in the order of the program's inputs."""
    spec = program.call_spec.in_spec
    keywords = spec.child(1).context
    if kwargs.keys() != set(keywords):
        raise InvalidError(f"the programs take the keywords {keywords}, not {list(kwargs)}")
    try:
        return list(spec.flatten_up_to((tuple(args), {name: kwargs[name] for name in keywords})))
    except ValueError as error:
        raise InvalidError(f"the inputs are not arranged as the example's were: {error}") from None
