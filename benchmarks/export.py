"""`symshape.torch.export_all` beside `torch.export.export`: the sizes served, and CPU time.

    python -m benchmarks.export [--small] [--repeat N] [NAME ...]

Each export runs in a fresh fork of one warmed-up process, so that neither gains from the other's
SymPy caches. The architectures need `transformers`; `--small` runs the tests' modules instead.
"""

import argparse
import gc
import io
import logging
import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stderr
from functools import partial
from itertools import islice, pairwise, product
from statistics import geometric_mean
from typing import Any, NamedTuple

import torch
from torch.export import Dim
from torch.utils._pytree import tree_map_only

import symshape.torch

Arguments = tuple[Any, ...]

RANDOM_SIZES = 50


class Case(NamedTuple):
    module: torch.nn.Module
    example: Arguments
    shapes: Any
    sample: Iterable[Arguments]  # the share is counted on these
    edges: Callable[[Any], Iterable[Arguments]] = lambda programs: ()


class Run(NamedTuple):
    seconds: float
    programs: int  # 0 if the ranges are refused
    served: str = ""


BUILDERS: dict[str, Callable[[], Case]] = {}  # a fork inherits them, and they cannot be pickled


def attempt(export: Callable[..., Any], case: Case, shapes: Any) -> Any:
    try:
        with redirect_stderr(io.StringIO()):
            return export(case.module, case.example, dynamic_shapes=shapes)
    except (RuntimeError, AssertionError):  # PyTorch may fail while it words its refusal
        return None


def measure(name: str, ours: bool, compares: bool) -> Run:
    case, export = BUILDERS[name](), symshape.torch.export_all if ours else torch.export.export
    start = time.process_time()
    result = attempt(export, case, case.shapes)
    run = Run(time.process_time() - start, 0 if result is None else len(result) if ours else 1)
    if not compares:
        return run
    if result is None and not ours:  # what a user would try next
        result = attempt(export, case, tree_map_only(Dim, lambda _: Dim.AUTO, case.shapes))
    if result is None:
        return run._replace(served="0%")
    is_right = partial(agrees, result.module(), case.module)
    outcomes = [is_right(arguments) for arguments in case.sample]
    served = f"{sum(outcomes) / len(outcomes):.0%}"
    if all(outcomes) and not all(map(is_right, case.edges(result if ours else ()))):
        served = "not all"
    return run._replace(served=served)


def agrees(exported: Any, eager: Any, arguments: Arguments) -> bool:
    with torch.no_grad():
        wanted = eager(*arguments)
        try:
            torch.testing.assert_close(exported(*arguments), wanted, atol=1e-4, rtol=1e-4)
        except (AssertionError, RuntimeError, IndexError, ValueError):
            return False
    return True


def architecture(name: str) -> Case:
    from .export_models import ARCHITECTURES

    inputs = ARCHITECTURES[name].inputs
    corners = list(product(*inputs.ranges.values()))

    def edges(programs: Any) -> Iterator[Arguments]:
        points = dict.fromkeys((*corners, *boundaries(inputs, programs)))
        return (inputs.make(*point) for point in points)

    sample = (inputs.make(*point) for point in inputs.points(RANDOM_SIZES)[len(corners) :])
    example = inputs.make(*inputs.example)
    return Case(ARCHITECTURES[name].build(), example, inputs.dynamic_shapes(), sample, edges)


def boundaries(inputs: Any, programs: Any) -> Iterator[tuple[int, ...]]:
    """Yield both sides of each guard, and a run of sizes that crosses any pad to 16."""
    names = list(inputs.ranges)
    for guards in programs.guards if programs else ():

        def passes(point: tuple[int, ...], guards: Any = guards) -> bool:
            return guards.failed_guard(dict(zip(names, point, strict=True))) is None

        spans = [range(low, high + 1) for low, high in inputs.ranges.values()]
        inside = inputs.example if passes(inputs.example) else next(filter(passes, product(*spans)))
        for axis, span in enumerate(spans):
            line = [(*inside[:axis], size, *inside[axis + 1 :]) for size in span[:512]]
            crossings = (p for p in pairwise(line) if passes(p[0]) != passes(p[1]))
            yield from (point for pair in islice(crossings, 2) for point in pair)
            yield from line[:17] if len(programs) == 1 else ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--repeat", type=int, default=3, help="for a ratio, the fastest run counts")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.disable(logging.ERROR)
    warnings.simplefilter("ignore")

    from tests.torch.cases import CASES

    BUILDERS.update({name: lambda build=build: Case(*build()) for name, build in CASES.items()})
    for export in (torch.export.export, symshape.torch.export):
        attempt(export, warm_up := BUILDERS["conv_flatten"](), warm_up.shapes)
    if not options.small:
        from .export_models import ARCHITECTURES

        BUILDERS.clear()
        BUILDERS.update({name: partial(architecture, name) for name in ARCHITECTURES})
        for name in options.names or ARCHITECTURES:
            case = BUILDERS[name]()
            case.module(*case.example)  # for its imports

    gc.freeze()  # or either fork could pay for the collector to scan the imported modules
    print("| Module | PyTorch serves | Seconds | symshape serves | Programs | Seconds | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in options.names or BUILDERS:
            stock, ours = (pool.apply(measure, (name, side, True)) for side in (False, True))
            seconds, both = [stock.seconds, ours.seconds], stock.programs and ours.programs
            for _, side in product(range(options.repeat - 1 if both else 0), (False, True)):
                seconds[side] = min(seconds[side], pool.apply(measure, (name, side, False)).seconds)
            ratios += [seconds[1] / seconds[0]] if both else []
            cells = [
                stock.served if stock.programs else f"refused ({stock.served})",
                f"{seconds[0]:.1f}",
                ours.served if ours.programs else "refused",
                str(ours.programs or ""),
                f"{seconds[1]:.1f}",
                f"{ratios[-1]:.2f}" if both else "",
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if ratios:
        mean = geometric_mean(ratios)
        print(f"\nWhere both export: geometric mean {mean:.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
