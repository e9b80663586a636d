"""`aoti_compile_and_package()`: AOTInductor, with a proof that its build serves the whole range."""

import os
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import IO, Any

import torch
from torch.export import ExportedProgram

from ...errors import InvalidError
from ...syntax.arrange import arrange
from ...syntax.printer import to_python
from ..error import ExportError
from ..exporting.recurrent import loop_settings, show_lengths
from ..hardening.checks import add_checks, can_be_checked
from ..hardening.steps import Steps
from ..programs import internals
from ..programs.domain import Domain
from ..programs.inputs import Inputs
from .copying import working_copy
from .recording import left_out, refusal
from .retracing import recording, starting_point

_VERB = "compile"


def aoti_compile_and_package(
    exported_program: ExportedProgram,
    *,
    package_path: str | os.PathLike[str] | IO[bytes] | None = None,
    inductor_configs: dict[str, Any] | None = None,
) -> Any:
    """Run `torch._inductor.aoti_compile_and_package`, for a build that is right at every size
    that the program accepts, and refuses the others.

    Raises `ExportError`, and writes no package, if there is none. The program is not changed.
    """
    if isinstance(package_path, str | os.PathLike) and Path(package_path).suffix != ".pt2":
        raise InvalidError(f"package_path must end in .pt2, and is {os.fspath(package_path)}")
    if package_path is None:
        return _build(exported_program, None, inductor_configs)
    with TemporaryDirectory() as folder:  # the proof is complete only once the build is
        built = Path(_build(exported_program, f"{folder}/model.pt2", inductor_configs))
        with built.open("rb") as source:
            if not isinstance(package_path, str | os.PathLike):
                copyfileobj(source, package_path)
                package_path.seek(0)
                return package_path
            Path(package_path).parent.mkdir(parents=True, exist_ok=True)
            with Path(package_path).open("wb") as target:
                copyfileobj(source, target)
    return package_path


def _build(program: ExportedProgram, path: str | None, configs: dict[str, Any] | None) -> str:
    accepted, example = starting_point(program, _VERB)
    domain = accepted.domain
    unspelled = [to_python(arrange(c)) for c in domain.checks if not can_be_checked(domain, c)]
    if guard := next(iter([*accepted.unmodelled, *unspelled]), None):
        message = f"cannot {_VERB}: a build has no way to check the program's guard `{guard}`"
        raise ExportError(message, guard=guard)
    copy = working_copy(program, accepted, example)
    show_lengths(copy)
    if domain.inputs.ranges:
        steps = Steps(copy.graph, internals.fake_mode_of(copy))
        add_checks(copy, steps, Domain(Inputs(copy), domain.checks), (), tie=False)
        copy.graph_module.recompile()
    built = None
    with recording(copy, domain, example, for_inductor=True) as found:
        built = torch._inductor.aoti_compile_and_package(
            copy, package_path=path, inductor_configs=loop_settings(copy) | (configs or {})
        )
    if built is None or found.assumptions:
        raise refusal(_VERB, found, left_out(domain, found.region)[1])
    return built
