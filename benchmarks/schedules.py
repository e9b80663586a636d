"""What the prover saves in a lowered kernel, and what it costs: `python -m benchmarks.schedules`.

Times are CPU times. Each measurement has a fresh process, so that no cache carries over, and the
best of several counts.
"""

import gc
import runpy
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from symshape import ShapeEnv, SymInt
from symshape.ir import Binary, CompareSelect, Var, walk
from symshape.schedule import Fusion, LoweredKernel, ParallelType

Build = Callable[[ShapeEnv, SymInt, SymInt], Fusion]

EXAMPLES = Path(__file__).parent.parent / "examples"
ROUNDS = 5
TILES_FIT = "n % 128 == 0 and m % 128 == 0"


def example(name: str, env: ShapeEnv, n: SymInt, m: SymInt) -> Fusion:
    return runpy.run_path(str(EXAMPLES / f"scheduled_{name}.py"))[name](env, n, m)


def row_sums(env: ShapeEnv, n: SymInt, m: SymInt) -> Fusion:
    fusion = Fusion(env)
    shifted = fusion.input("x", [n, m]) + 1
    y = fusion.output("y", shifted.sum(1)).split(0, 128)
    shifted.compute_at(y.parallelize(0, ParallelType.BIDx).parallelize(1, ParallelType.TIDx), 2)
    return fusion


def flat_tiles(env: ShapeEnv, n: SymInt, m: SymInt) -> Fusion:
    """The transpose, with each tile merged and split again, so that its indices divide."""
    fusion = Fusion(env)
    tile = fusion.input("x", [n, m]).copy().set_memory("shared")
    y = fusion.output("y", tile.transpose()).split(1, 32).split(0, 32).reorder(0, 2, 1, 3)
    tile.compute_at(y.parallelize(0, ParallelType.BIDy).parallelize(1, ParallelType.BIDx), 2)
    for tensor in (tile, y):
        tensor.merge(2).split(2, 32).parallelize(3, ParallelType.TIDx)
    return fusion


def chain(length: int, merged: bool, env: ShapeEnv, n: SymInt, m: SymInt) -> Fusion:
    fusion = Fusion(env)
    x = tensor = fusion.input("x", [n, m])
    for at in range(length):
        tensor = tensor + 1 if at % 2 else tensor * x
    y = fusion.output("y", tensor)
    if merged:
        y.merge(0).split(0, 128).parallelize(0, ParallelType.BIDx).parallelize(1, ParallelType.TIDx)
        x.compute_at(y, -1)
    return fusion


class Measurement(NamedTuple):
    predicates: int
    divisions: int
    lower_ms: float
    verify_ms: float


def counts(kernel: LoweredKernel) -> tuple[int, int]:
    """The comparisons in its branches, and its `//` and `%` of loop variables."""
    tests = [node for branch in kernel.predicates for node in walk(branch.condition)]
    divisions = [
        node
        for node in walk(kernel.body)
        if isinstance(node, Binary)
        and node.op in ("//", "%")
        and any(isinstance(part, Var) for part in walk(node))
    ]
    return sum(isinstance(node, CompareSelect) for node in tests), len(divisions)


def measure(build: Build, fact: str, simplify: bool) -> Measurement:
    env = ShapeEnv()
    sizes = env.size("n", min=1), env.size("m", min=1)
    env.assume(fact)
    fusion = build(env, *sizes)
    gc.freeze()  # or one collection of all that was imported would outweigh a small kernel
    start = time.process_time()
    kernel = fusion.lower(simplify=simplify)
    lowered = time.process_time()
    if not kernel.verify().ok:
        raise AssertionError("a kernel was not verified")
    verified = time.process_time()
    return Measurement(*counts(kernel), (lowered - start) * 1e3, (verified - lowered) * 1e3)


def fresh(build: Build, fact: str = "True", simplify: bool = True) -> Measurement:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rounds = [pool.submit(measure, build, fact, simplify).result() for _ in range(ROUNDS)]
    return Measurement(*map(min, zip(*rounds, strict=True)))


def main() -> None:
    print("| Kernel | Sizes | Predicates | Divisions | Lower | Verify |\n|---|---|--:|--:|--:|--:|")
    for title, build in (
        ("row sums", row_sums),
        ("softmax", partial(example, "softmax")),
        ("transpose", partial(example, "transpose")),
        ("transpose, tiles merged", flat_tiles),
    ):
        for sizes, fact in (("any", "True"), ("multiples of 128", TILES_FIT)):
            plain, ours = fresh(build, fact, simplify=False), fresh(build, fact)
            print(
                f"| {title} | {sizes} | {plain.predicates} → {ours.predicates} "
                f"| {plain.divisions} → {ours.divisions} "
                f"| {plain.lower_ms:.0f} → {ours.lower_ms:.0f} ms "
                f"| {plain.verify_ms:.0f} → {ours.verify_ms:.0f} ms |"
            )
    print("\n| Chain | 10 operators | 100 | 1,000 | 100 against 10 |\n|---|--:|--:|--:|--:|")
    for title, merged in (("a nest for each", False), ("merged, parallel and inlined", True)):
        runs = [fresh(partial(chain, length, merged)) for length in (10, 100, 1000)]
        times = " | ".join(f"{run.lower_ms:,.0f} + {run.verify_ms:,.0f} ms" for run in runs)
        short, long, _ = (run.lower_ms + run.verify_ms for run in runs)
        print(f"| {title} | {times} | {long / short:.1f} |")


if __name__ == "__main__":
    main()
