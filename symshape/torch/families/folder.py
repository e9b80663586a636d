"""The folder of a `ProgramSet`: `.pt2` files, a manifest, and the selector as Python and as C.

Each save gives its programs new file names, and the manifest is replaced last. So at any moment
the manifest and each selector name files that are whole.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, NamedTuple

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch.export import ExportedProgram

from ...errors import InvalidError, SymshapeError, UnsupportedError, placed
from ...guards.c_source import c_selector
from ...guards.guard_set import GuardSet
from ...guards.python_source import python_selector
from ..error import first_line
from ..exporting.nodes import are_copies
from .places import Place

FORMAT_VERSION = 1

_MANIFEST = "programs.json"
_PROGRAM = r"program-(\d+)-\d+\.pt2"  # the number of the save, and the program's position
_FOR_INPUTS = '''

def select_for(*inputs):
    """The same for a call's inputs, with any lists and dictionaries among them flattened."""
    return select_program({sizes})
'''


class Contents(NamedTuple):
    programs: Sequence[ExportedProgram]
    guards: Sequence[GuardSet]
    places: Mapping[str, Place]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Size(_Strict):
    name: str
    input: Annotated[int, Field(ge=0)]
    axis: Annotated[int, Field(ge=0)] | None
    scale: Annotated[int, Field(ge=1)]
    shift: int


class _Program(_Strict):
    file: Annotated[str, Field(pattern=f"^{_PROGRAM}$")]
    guards: dict[str, Any]


class _Header(BaseModel):
    format: Literal["symshape.programs"]
    version: int


class _Manifest(_Header, _Strict):
    sizes: list[_Size]
    programs: Annotated[list[_Program], Field(min_length=1)]


def write(folder: Path, contents: Contents) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    saves = (re.fullmatch(_PROGRAM, path.name) for path in folder.iterdir())
    number = 1 + max((int(save[1]) for save in saves if save), default=0)
    files = [f"program-{number}-{position}.pt2" for position in range(len(contents.programs))]
    texts = _texts(files, contents)
    earlier = _earlier_files(folder, list(texts))
    with TemporaryDirectory(prefix=".saving-", dir=folder) as staging:
        for file, program in zip(files, contents.programs, strict=True):
            torch.export.save(program, Path(staging, file))
        for file, text in texts.items():
            Path(staging, file).write_text(text, encoding="utf-8")
        _move_in(Path(staging), folder, [*files, *texts])
    for file in earlier:
        (folder / file).unlink(missing_ok=True)


def _texts(files: list[str], contents: Contents) -> dict[str, str]:
    _, guards, places = contents
    choices = {file: each._tests() for file, each in zip(files, guards, strict=True)}
    manifest = _Manifest(
        format="symshape.programs",
        version=FORMAT_VERSION,
        sizes=[
            _Size(name=name, input=position, axis=axis, scale=scale, shift=shift)
            for name, (position, axis, scale, shift) in places.items()
        ],
        programs=[
            _Program(file=file, guards=json.loads(each.to_json()))
            for file, each in zip(files, guards, strict=True)
        ],
    )
    for_inputs = _FOR_INPUTS.format(sizes=", ".join(place.code() for place in places.values()))
    return {
        "selector.py": python_selector(places, choices) + for_inputs,
        "selector.c": c_selector(places, choices),
        _MANIFEST: manifest.model_dump_json(indent=2) + "\n",
    }


def _earlier_files(folder: Path, replaced: list[str]) -> list[str]:
    """List the programs of an earlier save, and refuse to replace what is not one."""
    if (folder / _MANIFEST).exists():
        return [program.file for program in _manifest(folder).programs]
    if taken := [file for file in replaced if (folder / file).exists()]:
        raise InvalidError(f"{folder / taken[0]} would be overwritten, and is not from a save")
    return []


def _move_in(staging: Path, folder: Path, files: list[str]) -> None:
    before = {file: (folder / file).read_bytes() for file in files if (folder / file).exists()}
    moved = []
    try:
        for file in files:
            (staging / file).replace(folder / file)
            moved.append(file)
    except BaseException:
        for file in reversed(moved):
            if file in before:
                (folder / file).write_bytes(before[file])
            else:
                (folder / file).unlink()
        raise


def read(folder: Path) -> Contents:
    manifest = _manifest(folder)
    places = {s.name: Place(s.input, s.axis, s.scale, s.shift) for s in manifest.sizes}
    programs: list[ExportedProgram] = []
    guards = []
    for position, entry in enumerate(manifest.programs):
        where = f"{folder / _MANIFEST}: programs[{position}].guards"
        try:
            guards.append(GuardSet.from_json(json.dumps(entry.guards)))
        except SymshapeError as error:
            raise placed(error, where) from None
        if set(guards[-1].symbols) != places.keys():
            raise InvalidError(f"{where}: its symbols are not the sizes {list(places)}")
        programs.append(_sharing(_program(folder / entry.file), programs))
    count = programs[0].call_spec.in_spec.num_leaves
    if any(place.position >= count for place in places.values()):
        raise InvalidError(f"{folder / _MANIFEST}: sizes: the programs have only {count} inputs")
    return Contents(programs, guards, places)


def _manifest(folder: Path) -> _Manifest:
    path = folder / _MANIFEST
    try:
        text = json.dumps(json.loads(path.read_bytes()))  # which knows a byte order mark
        if (version := _Header.model_validate_json(text).version) != FORMAT_VERSION:
            raise UnsupportedError(
                f"{path} has format version {version}, and this symshape reads {FORMAT_VERSION}"
            )
        return _Manifest.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except OSError as error:
        raise InvalidError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InvalidError(f"{path} is not JSON: {error}") from None


def _program(path: Path) -> ExportedProgram:
    if not path.is_file():
        raise InvalidError(f"{path} is missing")
    try:
        return torch.export.load(path)
    except Exception as error:  # PyTorch has no one class for a damaged archive
        raise InvalidError(f"cannot load {path}: {first_line(error)}") from error


def _sharing(program: ExportedProgram, earlier: list[ExportedProgram]) -> ExportedProgram:
    """Drop the program's own copy of each weight, so that a buffer's updates are shared too."""
    for other in earlier:
        for ours, theirs in (
            (program.state_dict, other.state_dict),
            (program.constants, other.constants),
        ):
            copies = [n for n in ours.keys() & theirs.keys() if are_copies(ours[n], theirs[n])]
            unshared = [ours[name] for name in ours.keys() - set(copies)]
            for name in copies:
                _move_views(unshared, ours[name], theirs[name])
                ours[name] = theirs[name]
    return program


def _move_views(tensors: list[Any], old: Any, new: Any) -> None:
    """A view that this program alone uses must follow its base to the shared storage."""
    own, shared = _storage(old), _storage(new)
    if own is None or own.nbytes() != shared.nbytes():
        return
    for view in tensors:
        if _storage(view) is own:
            place = view.storage_offset(), view.shape, view.stride()
            view.data = view.new_empty(0).set_(shared, *place)


def _storage(value: Any) -> Any:
    is_dense = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return value.untyped_storage() if is_dense else None
