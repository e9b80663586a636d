"""Time `SymInt` beside `torch.SymInt` on one trace: `python -m benchmarks.symint`.

The trace is the shape arithmetic of a windowed convolutional network. Both start each round with a
new environment. The first round, in a fresh process, finds every cache empty; later ones don't.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.source import ConstantSource
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

import symshape

HINTS = {"batch": 8, "height": 4099, "width": 6001}
ROUNDS = 10


def trace(batch: Any, height: Any, width: Any, branch: Callable[[Any], Any]) -> list[Any]:
    results = []
    for layer in range(12):
        kernel, stride, channels = (3, 5, 7)[layer % 3], 1 + layer % 2, 16 * (layer + 1)
        height = (height + 2 * (kernel // 2) - kernel) // stride + 1
        width = (width + 2 * (kernel // 2) - kernel) // stride + 1
        padded = height + (7 - height % 7) % 7
        plane = height * width
        last = (batch - 1) * channels * plane + (channels - 1) * plane + plane - 1
        tests = (padded >= height, padded % 7 == 0, last < batch * channels * plane, width != 1)
        results += [last, padded // 7, *map(branch, tests)]
    return results


def ours() -> Sequence[Any]:
    env = symshape.ShapeEnv()
    return [env.size(name, hint=hint, min=2) for name, hint in HINTS.items()]


def theirs() -> Sequence[Any]:
    env = ShapeEnv()
    return [
        env.create_symintnode(
            env.create_symbol(hint, ConstantSource(name), dynamic_dim=DimDynamic.DYNAMIC), hint=hint
        )
        for name, hint in HINTS.items()
    ]


def hint_of(value: Any) -> Any:
    if isinstance(value, torch.SymInt | torch.SymBool):
        return value.node.hint
    return getattr(value, "hint", value)


def timed(sizes: Callable[[], Sequence[Any]], branch: Callable[[Any], Any]) -> float:
    batch, height, width = sizes()
    start = time.process_time()
    results = trace(batch, height, width, branch)
    seconds = time.process_time() - start
    if list(map(hint_of, results)) != trace(*HINTS.values(), bool):
        raise AssertionError("the trace differs from plain integers at the hints")
    return seconds


def main() -> None:
    for sizes in (ours, theirs):  # lazy imports are not what is measured
        bool(sizes()[0] * 3 > 7)
    print("| Trace | Round | symshape | torch.SymInt | Ratio |\n|---|---|--:|--:|--:|")
    for title, branch in (("arithmetic and comparisons", lambda b: b), ("with branches", bool)):
        rounds = [(timed(ours, branch), timed(theirs, branch)) for _ in range(ROUNDS)]
        for label, (a, b) in (("first", rounds[0]), ("best", map(min, *rounds))):
            print(f"| {title} | {label} | {a * 1e3:.2f} ms | {b * 1e3:.2f} ms | {b / a:.1f} |")


if __name__ == "__main__":
    main()
