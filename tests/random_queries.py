"""For each operation, a random query whose answer is compared with enumeration.

Each function asserts that nothing in the answer is wrong, and returns the query and the answer.
With `bits`, the query has shifts, powers of two and bitwise operators.
"""

import math
import re
from itertools import product

from symshape import answer
from tests import oracles
from tests.loop_nests import random_nest
from tests.oracles import admissible_points, assert_verdict, value
from tests.strategies import random_condition, random_integer, random_setting


def ask(query):
    """The answer, or None for a contradiction, which is checked."""
    result = answer(query)
    if "error" in result:
        assert result["error"]["kind"] == "contradiction", result
        assert not admissible_points(query)
        return None
    return result


def prove(rng, bits=False):
    claim = random_condition(rng, 2, bits)
    query = {"op": "prove", "claim": claim, **random_setting(rng, most=3 - bits, bits=bits)}
    if bits and rng.random() < 0.6:
        query["claim"] = _near_the_edge(rng, query)
    if result := ask(query):
        assert_verdict(query, result, lambda point: value(query["claim"], point))
    return query, result


def _near_the_edge(rng, query):
    """A random claim mostly fails at once. This one just holds, or fails at few points."""
    expr = random_integer(rng, 2, bits=True)
    reached = [value(expr, point) for point in admissible_points({**query, "claim": expr})] or [0]
    missed = sorted({x + 1 for x in reached} - {*reached})[0]
    slack = rng.choice((0, 0, 1))
    ends = f">= {min(reached) + slack}", f"<= {max(reached) - slack}", f"!= {missed}"
    return f"{expr} {rng.choice(ends)}"


def simplify(rng, bits=False):
    expr = random_integer(rng, 3, bits) if rng.random() < 0.6 else random_condition(rng, 2, bits)
    query = {"op": "simplify", "expr": expr, **random_setting(rng, bits=bits)}
    if result := ask(query):
        low = -math.inf if result["min"] is None else result["min"]
        high = math.inf if result["max"] is None else result["max"]
        for point in admissible_points(query):
            assert low <= value(result["expr"], point) == value(expr, point) <= high
    return query, result


def guards(rng, bits=False):
    given = [random_condition(rng, 1, bits) for _ in range(rng.randint(1, 4))]
    query = {"op": "guards", "guards": given, **random_setting(rng, most=1, bits=bits)}
    if result := ask(query):
        exported = {}
        exec(result["python"], exported)
        for point in oracles.points(query["symbols"]):
            is_admissible = oracles.is_admissible(query, point)
            passes = is_admissible and all(value(guard, point) for guard in given)
            assert exported["check"](**point) == passes
            assert passes == (is_admissible and all(value(g, point) for g in result["guards"]))
    return query, result


def _view(rng, most=5):
    """Packed in some order, and then often disturbed."""
    sizes = [
        rng.choice(("a", "b", "c", "a", "1", "2", "a//2")) for _ in range(rng.randint(0, most))
    ]
    order = rng.sample(range(len(sizes)), len(sizes))
    if len(sizes) > 3 and rng.random() < 0.6:
        order = [1, *reversed(range(2, len(sizes))), 0]
    strides, stride = [None] * len(sizes), "1"
    for dim in order:
        if rng.random() < 0.2:
            stride = rng.choice((f"2*{stride}", f"({stride} + 1)", random_integer(rng, 1)))
        strides[dim] = f"-{stride}" if rng.random() < 0.07 else stride
        stride = f"{stride}*({sizes[dim]})"
    return {"sizes": sizes, "strides": strides, "offset": random_integer(rng, 1)}


def _small_symbols(rng):
    return {name: {"min": rng.choice((-1, 0, 1, 1, 2)), "max": 3} for name in "abc"}


def _assert_check(query, check, first, second, fails):
    if check["verdict"] == "proved":
        assert not any(map(fails, admissible_points(query)))
    elif check["verdict"] == "refuted":
        at, (i, j) = check["counterexample"]["at"], check["counterexample"]["indices"]
        assert oracles.is_admissible(query, at)
        assert oracles.address(first, at, i) == oracles.address(second, at, j)
        assert first is not second or i != j


def layout(rng):
    view = _view(rng)
    query = {"op": "layout", "symbols": _small_symbols(rng), **view}
    if not (result := ask(query)):
        return query, result
    truths = {}
    for point in admissible_points(query):
        sizes, strides, _ = oracles.concrete(view, point)
        truths[tuple(point.values())] = oracles.layout(sizes, strides)
        assert value(result["numel"], point) == math.prod(sizes)
        for name, truth in truths[tuple(point.values())].items():
            assert value(result[name]["condition"], point) == truth
    for name in oracles.layout([], []):
        assert_verdict(query, result[name], lambda p, name=name: truths[tuple(p.values())][name])

    def repeats(point):
        found = oracles.addresses(*oracles.concrete(view, point))
        return len(set(found)) < len(found)

    _assert_check(query, result["non_overlapping"], view, view, repeats)
    return query, result


def overlap(rng):
    a, b = _view(rng, 3), _view(rng, 3)
    if rng.random() < 0.5:  # two slices of one tensor
        b = {**b, "strides": a["strides"], "sizes": [rng.choice((s, "1", "2")) for s in a["sizes"]]}
    query = {"op": "overlap", "symbols": _small_symbols(rng), "a": a, "b": b}

    def shares(point):
        first, second = (oracles.addresses(*oracles.concrete(view, point)) for view in (a, b))
        return not set(first).isdisjoint(second)

    if result := ask(query):
        _assert_check(query, result["disjoint"], a, b, shares)
    return query, result


class _Execution:
    """Python itself runs the nest. `faults` has `in_bounds`, or the number of a racy loop."""

    def __init__(self, query, at):
        self.stack, self.touched, self.faults = [], {}, set()
        numbers = iter(range(99))
        source = re.sub(r"range\(", lambda _: f"loop({next(numbers)}, ", query["source"])
        shapes = {name: [value(size, at) for size in s] for name, s in query["buffers"].items()}
        buffers = {name: _Buffer(name, shape, self) for name, shape in shapes.items()}
        functions = {"loop": self.loop, "next_power_of_2": oracles.next_power_of_2}
        exec(source, {**functions, **at, **buffers})

    def loop(self, number, *limits):
        for iteration in range(*limits):
            self.stack.append((number, iteration))
            yield iteration
            self.stack.pop()

    def touch(self, element, writes):
        earlier = self.touched.setdefault(element, set())
        for stack, wrote in earlier:
            for mine, theirs in zip(self.stack, stack, strict=False) if writes or wrote else ():
                if mine != theirs:
                    self.faults.update({mine[0]} & {theirs[0]})
                    break
        earlier.add((tuple(self.stack), writes))


class _Buffer:
    def __init__(self, name, shape, execution):
        self.name, self.shape, self.execution = name, shape, execution

    def __getitem__(self, index, writes=False):
        index = index if isinstance(index, tuple) else (index,)
        if not all(0 <= i < size for i, size in zip(index, self.shape, strict=True)):
            self.execution.faults.add("in_bounds")
        self.execution.touch((self.name, index), writes)
        return 0

    def __setitem__(self, index, _):
        self.__getitem__(index, writes=True)


def _plain_nest(rng):
    lines = random_nest(rng, loaded=False).splitlines()[2:]
    without_scalars = (re.sub(r"\bs \+?= .*", "pass", line[4:]) for line in lines)
    return "\n".join(without_scalars).replace("A[s]", "A[0]")


def _nest_with_bits(rng):
    def index():
        x, y, z = rng.sample(("i", "j", "n", "m", "i", "j", "1"), 3)
        forms = (
            *("{x} ^ {y}", "{x} & {y}", "{x} | {y}", "({x} << {y}) + {z}", "{x} >> {y}"),
            *("{x}*4 + ({y} ^ {x})", "{x} << 2 | {y}", "2**{x} + {y}", "{x} & ~{y}", "{x}"),
            *("{x}*next_power_of_2(m) + {y}", "{x} ^ {x} >> 1", "({x} ^ {y}) % 4 + 4*{z}"),
        )
        return rng.choice(forms).format(x=x, y=y, z=z)

    outer, inner = (rng.choice((n, n, "4", f"1 << {n}", f"next_power_of_2({n})")) for n in "nm")
    store = rng.choice((f"A[{index()}]", f"B[{index()}, {index()}]"))
    stored = rng.choice(("0", f"A[{index()}]"))
    return f"for i in range({outer}):\n  for j in range({inner}):\n    {store} = {stored}"


def deps(rng, bits=False):
    query = {
        "op": "deps",
        "symbols": {"n": {"min": 0, "max": 4}, "m": {"min": 0, "max": 3}},
        "buffers": {"A": ["n*m + 4"], "B": ["n + 2", "m + 2"]},
        "source": (_nest_with_bits if bits else _plain_nest)(rng),
    }
    result = ask(query)
    faults = {
        (n, m): _Execution(query, {"n": n, "m": m}).faults for n, m in product(range(5), range(4))
    }
    for key, check in (*enumerate(result["parallel"].values()), ("in_bounds", result["in_bounds"])):
        if check["verdict"] == "proved":
            assert not any(key in found for found in faults.values())
        elif check["verdict"] == "refuted":
            assert key in faults[tuple(check["counterexample"]["at"].values())]
    return query, result


def triton(rng, bits=False):
    from tests.triton import kernels, replay

    def index(depth):
        if depth == 0:
            # A loop's variable is an int32 when compiled, but a Python int in the interpreter.
            return rng.choice(("i", "i", "pid", "(k + 0 * pid)", "n", "m"))
        forms = ("{x} + {y}", "{x} - {y}", "{x} * m + {y}", "{x} // {d}", "{x} % {d}", "{x} - 1")
        form = rng.choice((*forms, "tl.minimum({x}, {y})", "tl.where({x} < n, {x}, {y})"))
        if bits and rng.random() < 0.7:
            shifts = ("({x} + 0 * i) << (i & 3)", "({x} + 0 * i) >> ({y} & 3)")
            form = rng.choice(("{x} ^ {y}", "{x} & {y}", "{x} | {y}", "{x} & -{y}", *shifts))
        return f"({form.format(x=index(depth - 1), y=index(0), d=rng.choice('23mn'))})"

    lines = [f"for k in range({rng.choice(('1', 'm', 'pid, n, m'))}):"]
    for _ in range(rng.randint(1, 2)):
        mask = rng.choice(("i < n", "(j >= 0) & (j < n)", "j < n * m", "j % 2 == 0"))
        call = rng.choice(("load(x + j", "store(x + j, 0", "atomic_add(x + j, 1"))
        lines += [f"  j = {index(rng.randint(0, 2))} + 0 * i", f"  tl.{call}, {mask})"]
    view = rng.choice(("n", "m, n", "m, n, strides=(n + 1, 1)", "n, strides=m"))
    grid = rng.choice(("cdiv(n, 4)", "m"))
    query = kernels.query("\n".join(lines), grid, "n=1..5 m=1..3", x=f"tensor({view})", m="m")
    result = ask(query | {"timeout_ms": 4000})
    runs = [replay.Run(query, at) for at in oracles.points(query["symbols"])]
    for check, faults in zip(kernels.CHECKS, ("strays", "races", "wrapped"), strict=True):
        if result[check]["verdict"] == "proved":
            assert not any(getattr(run, faults) for run in runs)
        elif result[check]["verdict"] == "refuted":
            assert replay.replays(query, check, result[check]["counterexample"])
    return query, result
