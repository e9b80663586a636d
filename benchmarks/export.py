"""`symshape.torch.export` beside `torch.export.export`: outcome, guards and CPU time.

    python -m benchmarks.export [--small] [--repeat N] [NAME ...]

Each export runs in a fresh fork of one warmed-up process, so that neither gains from the other's
SymPy caches. The architectures need `transformers`; `--small` runs the tests' modules instead.
"""

import argparse
import io
import logging
import multiprocessing
import random
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import symshape.torch

Case = tuple[torch.nn.Module, tuple[Any, ...], Any, list[tuple[Any, ...]]]


EXPORTS = (torch.export.export, symshape.torch.export)
BUILDERS: dict[str, Callable[[], Case]] = {}  # a fork inherits them, and they cannot be pickled


class Run(NamedTuple):
    outcome: str
    guards: int
    seconds: float


def measure(export: Callable[..., Any], build: Callable[[], Case]) -> Run:
    module, example, shapes, others = build()
    environments: list[ShapeEnv] = []
    create = ShapeEnv.__init__

    def remember(env: ShapeEnv, **options: Any) -> None:
        create(env, **options)
        environments.append(env)

    ShapeEnv.__init__ = remember  # a refused export has guards too
    start = time.process_time()
    try:
        with redirect_stderr(io.StringIO()):
            program = export(module, example, dynamic_shapes=shapes)
    except (RuntimeError, AssertionError):  # PyTorch may fail while it words its refusal
        program = None
    seconds = time.process_time() - start
    guards = next((len(env.guards) for env in environments if env.var_to_range), 0)
    if program is None:
        return Run("refused", guards, seconds)
    return Run(compare(program.module(), module, others), len(program._guards_code), seconds)


def measure_by_name(name: str, side: int) -> Run:
    return measure(EXPORTS[side], BUILDERS[name])


def compare(exported: Any, eager: Any, inputs: list[tuple[Any, ...]]) -> str:
    for arguments in inputs:
        try:
            torch.testing.assert_close(
                exported(*arguments), eager(*arguments), atol=1e-4, rtol=1e-4
            )
        except (AssertionError, RuntimeError):
            return "exports, fails in range"
    return "exports"


def architecture(name: str) -> Case:
    from .export_models import ARCHITECTURES

    model = ARCHITECTURES[name]
    make, ranges, rng = model.input.make, model.input.ranges.values(), random.Random(0)
    points = [*product(*ranges), *([rng.randint(*span) for span in ranges] for _ in range(8))]
    others = [(make(*point),) for point in points]
    return model.build(), (make(*model.input.example),), model.input.dynamic_shapes(), others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--repeat", type=int, default=3, help="the fastest run counts")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.ERROR)

    from tests.torch.cases import CASES

    builders = CASES
    if not options.small:
        from .export_models import ARCHITECTURES

        builders = {name: partial(architecture, name) for name in ARCHITECTURES}
        for name in builders:
            ARCHITECTURES[name].build()  # for its imports
    module, example, shapes, _ = CASES["conv_flatten"]()
    for export in EXPORTS:
        export(module, example, dynamic_shapes=shapes)
    BUILDERS.update(builders)

    print("| Module | PyTorch | Guards | Seconds | symshape | Guards | Seconds | Ratio |")
    print("|---|---|--:|--:|---|--:|--:|--:|")
    ratios = []
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in options.names or builders:
            runs = [
                [pool.apply(measure_by_name, (name, side)) for side in (0, 1)]
                for _ in range(options.repeat)
            ]
            stock, ours = (
                min(side, key=lambda run: run.seconds) for side in zip(*runs, strict=True)
            )
            ratio = ours.seconds / stock.seconds
            ratios += [ratio] * ("refused" not in (stock.outcome, ours.outcome))
            cells = [f"{run.outcome} | {run.guards} | {run.seconds:.2f}" for run in (stock, ours)]
            print(f"| {name} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)
    if ratios:
        mean = geometric_mean(ratios)
        print(f"\nWhere both export: geometric mean {mean:.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
