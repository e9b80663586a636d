"""`ProgramSet`: programs with their guards, and the module that picks one for each call."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import torch
from torch.export import ExportedProgram

from ...errors import InvalidError
from ...guards.guard_set import GuardSet, conjunction
from ...symbolic.results import show_point
from . import folder as folders
from .places import Place, flat_inputs


class ProgramSet(Sequence[ExportedProgram]):
    """Get one from `export_all` or `load_all`. `guards[i]` holds the sizes of program `i`."""

    def __init__(
        self,
        programs: Sequence[ExportedProgram],
        guards: Sequence[GuardSet],
        places: Mapping[str, Place],
    ) -> None:
        self._programs, self.guards, self._places = tuple(programs), tuple(guards), dict(places)

    def select(self, *args: Any, **kwargs: Any) -> int:
        """Return the position of the program that serves these inputs."""
        inputs = flat_inputs(self._programs[0], args, kwargs)
        sizes = {name: place.read(name, inputs) for name, place in self._places.items()}
        for position, guards in enumerate(self.guards):
            if (failed := guards.failed_guard(sizes)) is None:
                return position
        assert failed is not None
        raise InvalidError(f"no program serves {show_point(sizes)}: `{failed.condition}` is false")

    def module(self) -> torch.nn.Module:
        """Return a module that runs the right program. All of them share their weights."""
        return _Selecting(self)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the programs and their selector. If that fails, an earlier save stays whole."""
        folders.write(Path(folder), folders.Contents(self._programs, self.guards, self._places))

    @overload
    def __getitem__(self, at: int) -> ExportedProgram: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[ExportedProgram]: ...
    def __getitem__(self, at: int | slice) -> ExportedProgram | Sequence[ExportedProgram]:
        return self._programs[at]

    def __len__(self) -> int:
        return len(self._programs)

    def __repr__(self) -> str:
        return "\n".join(
            f"program {position}: {conjunction(guards) or 'all of the range'}"
            for position, guards in enumerate(self.guards)
        )


def load_all(folder: str | PathLike[str]) -> ProgramSet:
    """Open what `ProgramSet.save` wrote. Loading a `.pt2` file can run code in it."""
    return ProgramSet(*folders.read(Path(folder)))


class _Selecting(torch.nn.Module):
    def __init__(self, programs: ProgramSet) -> None:
        super().__init__()
        self._select = programs.select
        self.programs = torch.nn.ModuleList(program.module() for program in programs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.programs[self._select(*args, **kwargs)](*args, **kwargs)

    def train(self, mode: bool = True) -> Any:
        """A program keeps the mode that it was exported in, and refuses to be told another."""
        return self if not mode else super().train(mode)
