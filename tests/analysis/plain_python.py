"""An oracle that shares nothing with the product: Python itself runs the kernel's text.

A fault is a check's name with a line. Narrow integers are NumPy's scalars, so NumPy wraps them.
"""

import ast
import sys
from itertools import count

import numpy as np

HEADER = (
    'def kernel(A: "int64[n + 2]", B: "int64[m + 1]", L: "int64[n + m + 2]",'
    ' U: "uint8[2]", V: "int8[2]", n: int, m: int):\n'
    "    assert n >= 0 and m >= 0\n"
)
_FILE = "<plain kernel>"
_ELEMENTS = {"A": int, "B": int, "L": int, "U": np.uint8, "V": np.int8}
_SAMPLES = {"U": (0, 1, 3, 128, 255), "V": (-128, -1, 0, 1, 127)}


def lengths(at):
    n, m = at["n"], at["m"]
    return {"A": n + 2, "B": m + 1, "L": n + m + 2, "U": 2, "V": 2}


def random_contents(rng, at):
    small = (-1, 0, 0, 1, 2, 3)
    return {name: rng.choices(_SAMPLES.get(name, small), k=k) for name, k in lengths(at).items()}


def faults(source, at, contents):
    """Of one run. It goes on after a stray access, and stops where Python raises."""
    run = _Run(at, contents)
    body = ast.Module(ast.parse(source).body[0].body, [])
    try:
        with np.errstate(all="ignore"):
            exec(compile(body, _FILE, "exec"), run.names, run)
    except (ZeroDivisionError, ValueError, NameError) as error:
        frames = error.__traceback__
        while frames.tb_frame.f_code.co_filename != _FILE:
            frames = frames.tb_next
        check = "initialised" if isinstance(error, NameError) else "well_formed"
        run.faults.add((check, frames.tb_lineno))
    return run.faults


def _line():
    frame = sys._getframe()
    while frame.f_code.co_filename != _FILE:
        frame = frame.f_back
    return frame.f_lineno


class _Run:
    """It is also the kernel's local namespace, and so sees each use of a scalar."""

    def __init__(self, at, contents):
        self.faults, self.scalars, self.executions = set(), {}, count()
        self.place = ()  # for each running loop: which execution of it, its line, its iteration
        self.names = {**at, "range": self.loop, "allocate": self.allocate, "int64": _Shape()}
        for name, length in lengths(at).items():
            values = contents.get(name, [0] * length)
            self.names[name] = _Array(self, length, dict(enumerate(values)), _ELEMENTS[name])

    def loop(self, *limits):
        execution, line, outer, values = next(self.executions), _line(), self.place, range(*limits)
        for value in values:
            self.place = (*outer, (execution, line, value))
            yield value
        self.place = outer

    def allocate(self, length):
        if length < 0:
            raise ValueError("a negative size")
        return _Array(self, length, {}, int)

    def depends_on(self, earlier):
        for then, now in zip(earlier, self.place, strict=False):
            if then != now:
                if then[0] == now[0]:
                    self.faults.add(("parallel", now[1]))
                return

    def __setitem__(self, name, value):
        self.scalars[name] = value, self.place

    def __getitem__(self, name):
        value, assigned_at = self.scalars[name]
        self.depends_on(assigned_at)
        return value


class _Shape:
    def __getitem__(self, length):
        return length


class _Array:
    def __init__(self, run, length, values, element):
        self.run, self.length, self.values, self.element = run, length, values, element
        self.touches = {}

    def touch(self, index, writes):
        if not 0 <= index < self.length:
            self.run.faults.add(("in_bounds", _line()))
        earlier = self.touches.setdefault(index, set())
        for place, wrote in earlier:
            if wrote or writes:
                self.run.depends_on(place)
        earlier.add((self.run.place, writes))

    def __getitem__(self, index):
        self.touch(index, False)
        if index not in self.values and self not in self.run.names.values():
            self.run.faults.add(("initialised", _line()))
        return self.element(self.values.get(index, 0))

    def __setitem__(self, index, value):
        self.touch(index, True)
        self.values[index] = value


def random_kernel(rng):
    """Sibling loops over one small vocabulary, so that the same load turns up in several."""
    allocations, assigned = count(), []  # `r` is assigned only on some paths

    def narrow():
        a, b = (f"{buf}[{rng.randrange(2)}]" for buf in rng.choices("UUV", k=2))
        forms = (f"~{a}", f"-{a}", f"{a} + {b}", f"{a} - {b}", f"abs({a})", f"{a} & {b}")
        return f"int({rng.choice(forms)})"

    def value(loops):
        i = rng.choice(loops or ["0"])
        draw = rng.random()
        if draw < 0.1:
            return narrow()
        if draw < 0.15:
            divisor = rng.choice(("n", "m", "(m + 1)", f"({i} - 1)", f"L[{i}]", "2", "p"))
            return f"{rng.choice((i, 'n', '5'))} {rng.choice(('//', '%'))} {divisor}"
        return rng.choice((i, i, f"{i} + 1", f"L[{i}]", f"L[{i}]", "L[0]", "p", "p", "q", "n", "0"))

    def test(loops):
        if loops and rng.random() < 0.4:
            return f"L[{loops[-1]}] {rng.choice(('==', '==', '>'))} 0"
        left = rng.choice((value(loops), value(loops), "n", "m"))
        return f"{left} {rng.choice(('<', '==', '>=', '>'))} {rng.choice(('0', '1', '2', 'm'))}"

    def statement(loops, arrays):
        draw, i = rng.random(), rng.choice(loops or ["0"])
        element = f"{rng.choice(arrays)}[{value(loops)}]"
        if draw < 0.3:
            step = rng.choice((f"L[{i}]", f"L[{i}]", "1", "m", i, "L[0]"))
            return f"{rng.choice('ppq')} += {step}"
        if draw < 0.4:
            return f"{rng.choice('pq')} = {value(loops)}"
        if draw < 0.45:
            return f"L[{i}] = {value(loops)}"
        return f"q = {element}" if draw < 0.6 else f"{element} = {rng.choice((i, '1', 'q'))}"

    def walk(arrays):
        """An offset that advances through ragged data."""
        yield from ("p = 0", "for i in range(n):", f"    if {test(['i'])}:")
        yield f"        {rng.choice(arrays)}[p] = 1"
        yield f"    p += {rng.choice(('L[i]', 'L[i]', 'L[0]', '1'))}"

    def block(loops, arrays, depth):
        for _ in range(rng.randint(2, 3) if depth < 2 else 1):
            draw = rng.random()
            if depth == 0 and draw < 0.15:
                yield from walk(arrays)
            elif depth < 2 and len(loops) < 2 and draw < (0.65, 0.1)[depth]:
                limits = rng.choice((*"nnnnnnm2", "1, n", "0, n, m", "n - 1, -1, -1"))
                yield f"for {'ij'[len(loops)]} in range({limits}):"
                yield from indented([*loops, "ij"[len(loops)]], arrays, depth)
            elif depth < 2 and draw < (0.85, 0.5)[depth]:
                yield f"if {test(loops)}:"
                yield from indented(loops, arrays, depth)
                if rng.random() < 0.25:
                    yield "else:"
                    yield from indented(loops, arrays, depth)
            elif 0.8 < draw < 0.88 and (assigned or depth):
                yield "q = r" if assigned and rng.random() < 0.7 else f"r = {value(loops)}"
                assigned.append(True)
            elif draw > 0.88:
                name = f"S{next(allocations)}"
                size = rng.choice(("n", "n", "n + 1", "m + 1", "n - 2", "n // m", "1"))
                yield f"{name} = allocate(int64[{size}])"
                arrays = [*arrays, name, name]
                fill = f"for k in range({rng.choice((size, size, 'n'))}): {name}[k] = 0"
                yield rng.choice((f"{name}[0] = 0", fill, fill, "pass"))
                yield f"q = {name}[{rng.choice(('0', *loops, f'{size} - 1'))}]"
            else:
                yield statement(loops, arrays)

    def indented(loops, arrays, depth):
        return ["    " + line for line in block(loops, arrays, depth + 1)]

    lines = ("p = 0", "q = 0", *block([], ["A", "B"], 0))
    return HEADER + "".join(f"    {line}\n" for line in lines)
