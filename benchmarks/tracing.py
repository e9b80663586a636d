"""Trace two models on `SymTensor` and under `FakeTensorMode`: `python -m benchmarks.tracing`.

Both run the same functions, from `examples/`, with the same sizes symbolic. Each round makes a new
environment and new inputs, and only the model is timed. In a cold round every cache of symshape is
emptied first, and PyTorch keeps all of its own. PyTorch takes each symbol to be at least 2, so
symshape runs with that, and again with sizes from 1 and from 0.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

import symshape
from examples import attention_kv_cache as attention
from examples import hidden_copies as conv

ROUNDS = 9

_FUNCTIONAL = "linear conv2d batch_norm max_pool2d pad".split()
TORCH = SimpleNamespace(
    cat=torch.cat,
    empty=torch.empty,
    **{name: getattr(torch.nn.functional, name) for name in _FUNCTIONAL},
)


def attention_block(ops: Any, batch: Any, tokens: Any, past: Any) -> Callable[[], Any]:
    weights = {name: ops.empty(sizes) for name, sizes in attention.WEIGHTS.items()}
    x = ops.empty(batch, tokens, attention.WIDTH)
    cache = ops.empty(2, batch, attention.HEADS, attention.CAPACITY, attention.HEAD_SIZE)
    return lambda: attention.attention(ops, weights, x, cache, past)[0]


def conv_network(ops: Any, batch: Any, height: Any, width: Any) -> Callable[[], Any]:
    weights = {name: ops.empty(sizes) for name, sizes in conv.WEIGHTS.items()}
    for name, sizes in conv.FILTERS.items():
        weights[name] = ops.empty(sizes, memory_format=torch.channels_last)
    images = ops.empty(batch, 3, height, width, memory_format=torch.channels_last)
    return lambda: conv.network(ops, weights, images)[1]


MODELS = {
    attention_block: {"batch": 4, "tokens": 16, "past": 100},
    conv_network: {"batch": 8, "height": 224, "width": 160},
}


class Trace(NamedTuple):
    seconds: float
    guards: int
    sizes: list[int]


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    start = time.process_time()
    output = run()
    return time.process_time() - start, output


def ours(model: Any, low: int, *, cold: bool) -> Trace:
    if cold:
        empty_caches()
    env = symshape.ShapeEnv()
    sizes = [env.size(name, hint=hint, min=low) for name, hint in MODELS[model].items()]
    seconds, output = timed(model(symshape.SymTensor, *sizes))
    return Trace(seconds, len(env.guards), [size.hint for size in output.shape])


def empty_caches() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("symshape"):
            for value in vars(module).values():
                if hasattr(type(value), "cache_clear"):
                    value.cache_clear()


def theirs(model: Any) -> Trace:
    env = ShapeEnv()
    sizes = [
        env.create_symintnode(
            env.create_symbol(hint, ConstantSource(name), dynamic_dim=DimDynamic.DYNAMIC), hint=hint
        )
        for name, hint in MODELS[model].items()
    ]
    with FakeTensorMode(shape_env=env):
        run = model(TORCH, *sizes)
        before = len(env.guards)
        seconds, output = timed(run)
    hints = [size if isinstance(size, int) else size.node.hint for size in output.shape]
    return Trace(seconds, len(env.guards) - before, hints)


def main() -> None:
    print(f"CPU time, median of {ROUNDS} interleaved rounds; PyTorch {torch.__version__}")
    for model in MODELS:
        contenders = {"FakeTensorMode": lambda model=model: theirs(model)}
        for low, cold in ((2, False), (2, True), (1, True), (0, True)):
            label = f"symshape, sizes >= {low}, {'cold' if cold else 'warm'}"
            contenders[label] = lambda model=model, low=low, cold=cold: ours(model, low, cold=cold)
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS + 1)][1:]
        medians = {name: statistics.median(r[name].seconds for r in rounds) for name in contenders}
        print(f"\n{model.__name__:30} {'ms':>8} {'speed-up':>9} {'guards':>7}")
        for name, seconds in medians.items():
            assert rounds[0][name].sizes == rounds[0]["FakeTensorMode"].sizes
            ratio = medians["FakeTensorMode"] / seconds
            print(f"{name:30} {seconds * 1e3:8.1f} {ratio:8.1f}x {rounds[0][name].guards:7}")


if __name__ == "__main__":
    main()
