"""Read the text of a TTIR module, which has one operation on each line.

`%j = arith.cmpi slt, %i, %n : tensor<4xi32> loc(#loc7)` becomes an `Operation` with the name
`arith.cmpi`, the results `["%j"]`, the operands `["%i", "%n"]` and one type. A region maps labels
to blocks, and starts at `ENTRY`.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import NamedTuple

ENTRY = "^bb0"

_NAME = r"%[\w.$-]+"
_USE = re.compile(_NAME + r"(?:#\d+)?")
_HEAD = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
_LOCATION = re.compile(r" loc\((#loc\d*)\)$")
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*))?(!tt\.ptr<)?(i|b?f|tf)(\d+)")


class UnsupportedIRError(Exception):
    """The evaluator has no meaning for something in the module."""


class Type(NamedTuple):
    """For a pointer, `bits` and `is_float` describe what it points to."""

    shape: tuple[int, ...]
    lanes: int
    bits: int
    is_float: bool
    is_pointer: bool


@dataclass
class Block:
    arguments: list[str] = field(default_factory=list)
    operations: list["Operation"] = field(default_factory=list)


@dataclass(eq=False)
class Operation:
    name: str
    results: list[str]
    operands: list[str]
    text: str
    line: int = 0
    types: tuple[Type, ...] = ()
    regions: list[dict[str, Block]] = field(default_factory=list)
    meaning: object = None  # filled in when the operation first runs

    def integer(self, attribute):
        return int(re.search(rf"\b{attribute} = (-?\d+)", self.text)[1])


class Module(NamedTuple):
    functions: dict[str, dict[str, Block]]
    kernel: str
    parameter_types: list[Type]
    text: str


def parse(text):
    lines = [line.strip() for line in text.splitlines()]
    locations = dict(line.split(" = ", 1) for line in lines if line.startswith("#loc"))
    remaining = (line for line in lines if line and not line.startswith("#"))
    next(remaining)
    body, _ = _region(remaining, locations)
    functions = {symbol(op): op.regions[0] for op in body[ENTRY].operations}
    kernel = next(op for op in body[ENTRY].operations if op.text.startswith(" public"))
    types = [_types(written)[0] for written in re.findall(_NAME + r": (\S+)", kernel.text)]
    return Module(functions, symbol(kernel), types, text)


def symbol(operation):
    return re.search(r'@("[^"]*"|[^(]*)', operation.text)[1]


def _region(lines, locations):
    """Give the blocks up to a closing brace, and the line that has the brace."""
    block = Block()
    blocks = {ENTRY: block}
    while not (line := next(lines)).startswith("}"):
        if line.startswith("^"):
            label = re.match(r"\^\w+", line)[0]
            block = blocks[label] = Block(re.findall(f"({_NAME}):", line))
        else:
            block.operations.append(_operation(line, lines, locations))
    return blocks, line


def _operation(line, lines, locations):
    results, name, text = _HEAD.match(line).groups()
    unquoted = re.sub(r'"[^"]*"', "", text) if '"' in text else text
    operation = Operation(name, _results(results), _USE.findall(unquoted), text)
    while line.endswith("{"):
        region, line = _region(lines, locations)
        operation.regions.append(region)
    if operation.regions:
        _bind_entry_arguments(operation)
    if location := _LOCATION.search(line):
        operation.line = _source_line(location[1], locations)
        line = line[: location.start()]
    if " : " in line:
        operation.types = _types(line.rsplit(" : ", 1)[1])
    return operation


def _results(written):
    names = []
    for result in written.split(", ") if written else ():
        name, _, count = result.partition(":")
        names += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    return names


def _bind_entry_arguments(operation):
    """Functions and loops name the arguments of their first block in their own header."""
    entry = operation.regions[0][ENTRY]
    if operation.name == "tt.func":
        entry.arguments = operation.operands
    elif operation.name in ("scf.for", "scf.while"):
        entry.arguments = re.findall(f"({_NAME}) = ", operation.text)
        operation.operands = [name for name in operation.operands if name not in entry.arguments]
        if operation.name == "scf.for":
            counter = re.search(r": (i\d+) \{$", operation.text)
            operation.types = _types(counter[1])


@cache
def _types(written):
    types = []
    for sizes, pointer, kind, bits in _TYPE.findall(written):
        shape = tuple(map(int, sizes.split("x")[:-1]))
        types.append(Type(shape, prod(shape), int(bits), kind != "i", bool(pointer)))
    return tuple(types)


def _source_line(name, locations):
    written = locations[name]
    if inner := re.search(r"#loc\d*", written):
        return _source_line(inner[0], locations)
    place = re.search(r'":(\d+):', written)
    return int(place[1]) if place else 0
