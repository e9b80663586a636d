"""Random tensor programs with their meaning in NumPy, and random legal schedules for them."""

import operator
from contextlib import suppress
from functools import cache
from random import Random

import numpy as np

from symshape import ShapeEnv
from symshape.schedule import Fusion, ParallelType, ScheduleError, where

RAGGED = (1, 1, 2, 3, 4, 5, 7)
THREADS = (ParallelType.TIDx, ParallelType.TIDx, ParallelType.TIDy, ParallelType.TIDz)
BLOCKS = (ParallelType.BIDx, ParallelType.BIDx, ParallelType.BIDy, ParallelType.BIDz)
STEPS = "split merge reorder bind tile tile at at at memory alike flat grid".split()
UNARY = [
    (operator.neg, operator.neg),
    (abs, abs),
    (lambda t: t.relu(), lambda a: np.maximum(a, 0)),
    (lambda t: t.copy(), np.copy),
    (lambda t: 3 - t, lambda a: 3 - a),
    (lambda t: where(t > 0, t, 2), lambda a: np.where(a > 0, a, 2)),
]
BINARY = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (lambda t, u: t.maximum(u), np.maximum),
]
ASSUMPTIONS = [
    "n % 2 == 0",
    "n % 4 == 0 and m % 3 == 0",
    "m % f == 0",
    "n <= 3",
    "k <= m",
    "m == 2",
]
IDENTITIES = {"sum": 0, "max": -np.inf, "min": np.inf}


class Program:
    """One seed gives one program. Its numbers are small integers, so results are exact."""

    def __init__(self, seed, least_size=1):
        rng = self.rng = Random(seed)
        env = self.env = ShapeEnv()
        self.least_size = least_size
        self.sizes = [env.size(name, min=least_size) for name in "nmk"]
        self.factor = env.size("f", min=1)
        if rng.random() < 0.4:
            env.assume(rng.choice(ASSUMPTIONS))
        self.fusion = Fusion(env)
        self.scale = self.fusion.scalar("scale", "float64") + 1
        self.meanings = {}  # how NumPy computes each tensor from the arrays before it
        shape = [rng.choice([*self.sizes * 3, 4, 6]) for _ in range(rng.choice((1, 2, 2, 2, 3)))]
        last = self.input(shape)
        for _ in range(rng.randint(1, 5)):
            last = self.operation(last if rng.random() < 0.85 else rng.choice(list(self.meanings)))
        self.fusion.output("y", last)
        if rng.random() < 0.2:
            self.fusion.output("z", rng.choice([t for t in self.meanings if t.definition]))
            self.meanings.setdefault(self.fusion.outputs["z"], lambda arrays: arrays[last])

    def input(self, shape):
        strides = None
        if len(shape) == 2 and self.rng.random() < 0.2:
            strides = self.rng.choice([(1, shape[0]), (2 * shape[1] + 1, 2)])
        name = f"x{len(self.fusion.inputs)}"
        tensor = self.fusion.input(name, shape, "float64", strides=strides)
        self.meanings[tensor] = None
        return tensor

    def apply(self, ours, numpys, *operands):
        result = ours(*operands)
        self.meanings[result] = lambda arrays: numpys(*(arrays[t] for t in operands))
        return result

    def operation(self, tensor):
        rng, rank = self.rng, tensor.ndim
        kind = rng.choice(["unary", "binary", "binary", "reduce", "permute", "outer", "normalise"])
        if kind == "binary":
            return self.apply(*rng.choice(BINARY), tensor, self.partner(tensor))
        if kind == "permute" and rank > 1:
            order = rng.sample(range(rank), rank)
            return self.apply(lambda t: t.permute(order), lambda a: a.transpose(order), tensor)
        if kind == "outer" and rank < 3:
            at, shape = rng.randint(0, rank), list(tensor.shape)
            shape.insert(at, rng.choice(self.sizes))
            return self.apply(*BINARY[0], self.widened(tensor, at), self.input(shape))
        if kind == "reduce" and rank:
            dims = rng.sample(range(rank), rng.choice([1, 1, rng.randint(1, rank)]))
            return self.reduced(tensor, dims, keepdim=rng.random() < 0.3)
        if kind == "normalise" and rank:
            at = rng.randrange(rank)
            return self.apply(*BINARY[1], tensor, self.widened(self.reduced(tensor, [at]), at))
        scaled = (lambda t: t * self.scale, lambda a: a * 2)
        return self.apply(*rng.choice([*UNARY, scaled]), tensor)

    def partner(self, tensor):
        """An earlier tensor that broadcasts to it, or a new input."""

        def fits(other):
            pairs = zip(reversed(other.shape), reversed(tensor.shape), strict=False)
            return all(str(a) == str(b) or "1" in (str(a), str(b)) for a, b in pairs)

        if self.rng.random() < 0.6:
            return self.rng.choice([other for other in self.meanings if fits(other)])
        shape = [1 if self.rng.random() < 0.2 else size for size in tensor.shape]
        return self.input(shape[self.rng.random() < 0.3 :])

    def widened(self, tensor, at):
        return self.apply(lambda t: t.broadcast(at), lambda a: np.expand_dims(a, at), tensor)

    def reduced(self, tensor, dims, keepdim=False):
        name = self.rng.choice(["sum", "sum", "max", "min"])
        return self.apply(
            lambda t: getattr(t, name)(dims, keepdim=keepdim),
            lambda a: getattr(np, name)(a, tuple(dims), keepdims=keepdim, initial=IDENTITIES[name]),
            tensor,
        )

    def ragged_sizes(self, rng):
        while True:
            at = {name: rng.choice((*RAGGED, self.least_size)) for name in "nmk"}
            at["f"] = rng.randint(1, 3)
            if not self.env.guards.failed_guard(at):
                return at

    def trial(self, rng):
        """Arguments at ragged sizes, and the outputs that NumPy gives for them."""
        at = self.ragged_sizes(rng)
        numbers, arrays = np.random.default_rng(rng.getrandbits(32)), {}
        for tensor, meaning in self.meanings.items():
            shape = [size.evaluate(at) for size in tensor.shape]
            with np.errstate(invalid="ignore"):
                arrays[tensor] = (
                    meaning(arrays) if meaning else numbers.integers(-4, 5, shape) * 1.0
                )
        inputs, outputs = (
            {name: arrays[tensor] for name, tensor in named.items()}
            for named in (self.fusion.inputs, self.fusion.outputs)
        )
        return at | inputs | {"scale": 1}, outputs

    def schedule(self, seed):
        """A few steps that belong together."""
        rng = Random(seed)
        computed = [t for t in self.meanings if t.definition]
        tensor = rng.choice([*computed, *[self.fusion.outputs["y"]] * (len(computed) // 2)])
        count = len(tensor.domain)
        axis = rng.randrange(max(count, 1))
        factor = rng.choice([2, 2, 3, 3, 4, 4, 1, self.factor])
        match rng.choice(STEPS):
            case "split" if count < 5:
                tensor.split(axis, factor)
            case "merge":
                tensor.merge(axis, rng.choice([None, rng.randrange(max(count, 1))]))
            case "reorder":
                tensor.reorder(rng.sample(range(count), count))
            case "bind":
                tensor.parallelize(axis, rng.choice([*THREADS, *BLOCKS, ParallelType.Unroll]))
            case "tile" if count < 5:
                tensor.split(axis, factor)
                tensor.parallelize(axis + 1, rng.choice([*THREADS, ParallelType.Unroll]))
                if rng.random() < 0.4:
                    tensor.parallelize(axis, rng.choice(BLOCKS))
                if tensor.name not in self.fusion.outputs and rng.random() < 0.5:
                    tensor.set_memory("shared")
            case "at":
                producer = rng.choice(tensor.producers)
                while producer.definition and rng.random() < 0.5:
                    producer = rng.choice(producer.producers)
                producer.compute_at(tensor, rng.randint(min(count, 1), count))
            case "memory":
                tensor.set_memory(rng.choice(["shared", "shared", "global", "local"]))
            case "flat":
                kind = rng.choice([False, *{a.is_reduction for a in tensor.domain}])
                while len(same := _positions(tensor, kind)) > 1:
                    tensor.merge(*same[:2])
                for at in same:
                    tensor.split(at, factor).parallelize(at + 1, rng.choice(THREADS))
            case "grid":
                for at in _positions(y := self.fusion.outputs["y"], True)[:1]:
                    y.split(at, factor).parallelize(at + rng.randrange(2), rng.choice(BLOCKS))
            case "alike":
                kind = rng.choice([*THREADS, *BLOCKS[:2]])
                for each in (t for t in computed if len(t.domain) == count):
                    each.split(axis, factor).parallelize(axis + 1, kind)


def _positions(tensor, is_reduction):
    return [at for at, axis in enumerate(tensor.domain) if axis.is_reduction == is_reduction]


@cache
def scheduled(seed, least_size=1):
    """A program and its kernel. Steps are drawn at random, and those that are refused left out."""

    def lowered(steps):
        program = Program(seed, least_size)
        for step in steps:
            program.schedule(step)
        program.fusion.lower(simplify=False)  # which refuses the same schedules, sooner
        return program

    rng, steps, program = Random(seed), [], lowered([])
    for _ in range(rng.randint(5, 14)):
        step = rng.getrandbits(32)
        with suppress(ScheduleError):
            program = lowered([*steps, step])
            steps.append(step)
    return program, program.fusion.lower()
