"""Exported architectures, taken through each route to deployment and compared with eager mode.

    python -m benchmarks.deploy [--runtimes NAME ...] [NAME ...]

Each program is saved and loaded first. A cell counts the sizes in range that a route serves: the
corners, the lowest and random ones. A wrong value, or an answer outside the range, is named, and
makes the exit code 1. It needs the `[bench]` extra and a C++ compiler.
"""

import argparse
import io
import logging
import os
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import onnxruntime
import torch
from torch.export import ExportedProgram

import symshape.torch

from .export_models import ARCHITECTURES, Inputs

NAMES = ("BERT", "Llama", "Mamba2", "Wav2Vec2", "ConvNeXt", "SegFormer")
IN_RUNTIMES = ("Llama", "ConvNeXt")
RANDOM_SIZES = 12

Run = Callable[..., torch.Tensor]


def saved(program: ExportedProgram) -> bytes:
    torch.export.save(program, stream := io.BytesIO())
    return stream.getvalue()


def loaded(file: bytes) -> ExportedProgram:
    return torch.export.load(io.BytesIO(file))


def in_onnxruntime(program: ExportedProgram) -> Run:
    model = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def run(*tensors: torch.Tensor) -> torch.Tensor:
        feed = {name: tensor.numpy() for name, tensor in zip(names, tensors, strict=True)}
        return torch.from_numpy(session.run(None, feed)[0])

    return run


def built_by(compiler: Any) -> Callable[[ExportedProgram], Run]:
    return lambda program: torch._inductor.aoti_load_package(
        compiler.aoti_compile_and_package(program)
    )


DECOMPOSITIONS: dict[str, Callable[[ExportedProgram], Run]] = {
    "`run_decompositions`": lambda program: program.run_decompositions().module(),
    "`decompose`": lambda program: loaded(saved(symshape.torch.decompose(program))).module(),
}
RUNTIMES: dict[str, Callable[[ExportedProgram], Run]] = {
    "ONNX": in_onnxruntime,
    "AOTInductor": built_by(torch._inductor),
    "symshape's AOTInductor": built_by(symshape.torch),
}


def inside(inputs: Inputs) -> list[tuple[int, ...]]:
    lowest = product(*[(low, low + 1) for low, _ in inputs.ranges.values()])
    return list(dict.fromkeys([*inputs.points(RANDOM_SIZES), *lowest]))


def outside(inputs: Inputs) -> list[tuple[int, ...]]:
    example = inputs.example
    return [
        (*example[:at], size, *example[at + 1 :])
        for at, (low, high) in enumerate(inputs.ranges.values())
        for size in (low - 1, high + 1)
    ]


def answer(run: Run, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor | None:
    try:
        return run(*arguments)
    except Exception:  # each route has its own errors
        return None


def cpu_seconds() -> float:
    """The C++ compiler is a child process."""
    return sum(os.times()[:4])


def judged(route: Callable[..., Run], file: bytes, module: Run, inputs: Inputs) -> tuple[str, int]:
    """Give the table's cell, and how many answers must not have been given."""
    program, start = loaded(file), cpu_seconds()
    try:
        run = route(program)
    except Exception as error:
        return f"refused: {type(error).__name__}", 0
    seconds = cpu_seconds() - start
    served = wrong = 0
    for sizes in (points := inside(inputs)):
        arguments = inputs.make(*sizes)
        if (result := answer(run, arguments)) is not None:
            expected = module(*arguments)
            agrees = result.shape == expected.shape and result.allclose(expected, 1e-3, 1e-3)
            served, wrong = served + agrees, wrong + (not agrees)
    stray = sum(answer(run, inputs.make(*sizes)) is not None for sizes in outside(inputs))
    faults = f", {wrong} WRONG and {stray} outside the range" if wrong or stray else ""
    return f"{served} of {len(points)}{faults}, {seconds:.0f} s", wrong + stray


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", default=NAMES)
    parser.add_argument("--runtimes", nargs="*", metavar="NAME", default=IN_RUNTIMES)
    options = parser.parse_args()
    if unknown := set(options.names) - ARCHITECTURES.keys():
        parser.error(f"no such architecture: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    onnxruntime.set_default_logger_severity(4)
    headings = ["Module", *DECOMPOSITIONS, *RUNTIMES]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    faults = 0
    for name in options.names:
        module, inputs = ARCHITECTURES[name].build(), ARCHITECTURES[name].inputs
        example, shapes = inputs.make(*inputs.example), inputs.dynamic_shapes()
        file = saved(symshape.torch.export(module, example, dynamic_shapes=shapes))
        routes = DECOMPOSITIONS | (RUNTIMES if name in options.runtimes else {})
        with torch.no_grad():
            cells = [judged(route, file, module, inputs) for route in routes.values()]
        faults += sum(count for _, count in cells)
        row = [name, *(text for text, _ in cells)]
        print(f"| {' | '.join(row + [''] * (len(headings) - len(row)))} |", flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
