"""Random kernels over views of two storages, and an oracle that enumerates their addresses.

Python itself runs the kernel's text, on views that are plain arithmetic over a dict.
"""

import sys
from functools import cache
from itertools import count, product
from typing import NamedTuple

SYMBOLS = ("n", "m", "s", "k")
_FILE = "<aliasing kernel>"
_STRIDES = ("1", "1", "1", "2", "s", "s + 1", "m", "2*m", "m + s", "0")
_OFFSETS = ("0", "0", "1", "k", "n", "m", "n*m", "n*s", "n + k", "k + 1")
_compiled = cache(lambda text: compile(text, "<size>", "eval"))


def _value(text, point):
    return eval(_compiled(text), {}, point)


class View(NamedTuple):
    sizes: tuple[str, ...]
    strides: tuple[str, ...] | None
    offset: str
    storage: str

    def __str__(self):
        strides = "" if self.strides is None else f"strides=[{', '.join(self.strides)}], "
        options = f"{strides}offset={self.offset}, storage={self.storage}"
        return f"int64[{', '.join(self.sizes)}]({options})"

    def at(self, point):
        """Map each index in bounds to its address, in row-major order."""
        sizes = [_value(size, point) for size in self.sizes]
        return {index: self.address(point, index) for index in product(*map(range, sizes))}

    def address(self, point, index):
        strides = self.strides or (*self.sizes[1:], "1")
        steps = (i * _value(stride, point) for i, stride in zip(index, strides, strict=True))
        return self.storage, _value(self.offset, point) + sum(steps)


class Program(NamedTuple):
    """Each of the `lines` has one statement, and `allocated` views come before them all."""

    views: dict[str, View]
    allocated: tuple[str, ...]
    lines: list[str]

    @property
    def parameters(self):
        return [name for name in self.views if name not in self.allocated]

    @property
    def source(self):
        parameters = [f"{name}: int" for name in SYMBOLS]
        parameters += [f'{name}: "{self.views[name]}"' for name in self.parameters]
        head = [f"assert {' and '.join(f'{name} >= 0' for name in SYMBOLS)}"]
        head += [f"{name} = allocate({self.views[name]})" for name in self.allocated]
        body = "".join(f"    {line}\n" for line in (*head, *self.lines))
        return f"def kernel({', '.join(parameters)}):\n{body}"


def random_program(rng):
    def view(storage):
        sizes = rng.choice((("n",), ("n",), ("n + 1",), ("n", "m")))
        strides = tuple(rng.choice(_STRIDES) for _ in sizes) if rng.random() < 0.7 else None
        return View(sizes, strides, rng.choice(_OFFSETS), storage)

    views = {"A": view("x"), "B": view("x"), "C": view(rng.choice("xy"))}
    allocated = ("S", "T") if rng.random() < 0.35 else ()
    views |= {name: view(rng.choice("tttx")) for name in allocated}
    if allocated and rng.random() < 0.5:
        views["T"] = views["S"]._replace(sizes=("n",), strides=views["S"].strides and ("1",))

    def element(name, loops, loading=False):
        i = rng.choice(("i",) * 6 + ("0", "n - 1 - i", "i + 1")) if "i" in loops else "0"
        if loading and rng.random() < 0.1:
            i = f"{element(rng.choice('AC'), loops)} % n"
        j = "j" if "j" in loops else "0"
        return f"{name}[{', '.join((i, j)[: len(views[name].sizes)])}]"

    def nest(target):
        loops = "ij"[: len(views[target].sizes)]
        for depth, name in enumerate(loops):
            yield "    " * depth + f"for {name} in range({'nm'[depth]}):"
        for at in range(rng.choice((1, 1, 2))):
            written = element(rng.choice(list(views)) if at else target, loops, True)
            read = rng.choice(("i", *(element(name, loops, True) for name in views)))
            yield "    " * len(loops) + f"{written} {rng.choice(('=', '=', '+='))} {read} + 1"

    targets = [*allocated[:1], *rng.choices(list(views), k=rng.randint(1, 2))]
    return Program(views, allocated, [line for target in targets for line in nest(target)])


class Touch(NamedTuple):
    buffer: str
    line: int
    writes: bool
    place: tuple  # for each running loop: which execution of it, its line, its iteration


class Run:
    """`dependences` has each kind, source, sink, carrying loop's line and distance. `flows` links
    each read to the latest write, or to the parameters that cover it."""

    def __init__(self, program, at, contents):
        self.program, self.at = program, {name: at[name] for name in SYMBOLS}
        self.faults, self.dependences, self.flows = set(), set(), set()
        self.memory, self.touches, self.latest, self.inputs = {}, {}, {}, {}
        self.place, self.executions = (), count()
        for name in program.parameters:
            addresses = program.views[name].at(self.at).values()
            self.memory.update(zip(addresses, contents.get(name, ()), strict=False))
            for address in addresses:
                self.inputs.setdefault(address, set()).add((name, None))
        arrays = {name: _Array(self, name) for name in program.views}
        text = "\n" * (2 + len(program.allocated)) + "\n".join(program.lines)
        exec(compile(text, _FILE, "exec"), {**self.at, **arrays, "range": self.loop})

    def loop(self, stop):
        execution, line, outer = next(self.executions), _line(), self.place
        for value in range(stop):
            self.place = (*outer, (execution, line, value))
            yield value
        self.place = outer

    def touch(self, name, index, writes):
        view, index = self.program.views[name], index if isinstance(index, tuple) else (index,)
        now, address = Touch(name, _line(), writes, self.place), view.address(self.at, index)
        if not all(0 <= i < _value(d, self.at) for i, d in zip(index, view.sizes, strict=True)):
            self.faults.add(("in_bounds", now.line))
        for then in self.touches.setdefault(address, []):
            if then.writes or writes:
                self.depend(then, now)
        self.touches[address].append(now)
        if writes:
            self.latest[address] = now[:2]
        else:
            self.flows.update((source, now[:2]) for source in self.suppliers(address))
            if name in self.program.allocated and address not in self.latest:
                self.faults.add(("initialised", now.line))
        return address

    def suppliers(self, address):
        return {self.latest[address]} if address in self.latest else self.inputs.get(address, ())

    def depend(self, then, now):
        line = distance = None
        for a, b in zip(then.place, now.place, strict=False):
            if a != b:
                if a[0] == b[0]:
                    line, distance = b[1], b[2] - a[2]
                    self.faults.add(("parallel", line))
                break
        kind = ("output" if now.writes else "flow") if then.writes else "anti"
        self.dependences.add(((kind, then[:2], now[:2], line), distance))

    def contents(self, name):
        return [self.memory.get(a, 0) for a in self.program.views[name].at(self.at).values()]


class _Array:
    def __init__(self, run, name):
        self.run, self.name = run, name

    def __getitem__(self, index):
        return self.run.memory.get(self.run.touch(self.name, index, False), 0)

    def __setitem__(self, index, value):
        self.run.memory[self.run.touch(self.name, index, True)] = value


def _line():
    frame = sys._getframe()
    while frame.f_code.co_filename != _FILE:
        frame = frame.f_back
    return frame.f_lineno
