"""Run chosen programs of a launch, one after another, and record what they do."""

import operator
import re
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from .hints import hint_holds
from .memory import Access, Memory
from .operations import lane_numbers, meaning
from .parsing import ENTRY, symbol
from .skipping import chosen_iterations, skipped
from .tensors import noise
from .tiles import ALIGNMENT, Tile
from .values import (
    DIVIDED_BY_ZERO,
    LOADED,
    OVERFLOWED,
    OVERFLOWED_64,
    WRAPPED,
    Value,
    concatenated,
    fitted,
    limits,
    unsigned,
    wrap,
)

_LONGEST_WHOLE_LOOP = 48
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
_UPDATES = {
    "add": operator.add,
    "fadd": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "max": max,
    "min": min,
    "umax": lambda a, b: max(a, b, key=lambda x: x % 2**64),
    "umin": lambda a, b: min(a, b, key=lambda x: x % 2**64),
    "exch": lambda old, new: new,
}


@dataclass
class Trace:
    """What some programs did. `faults` and `arguable` map a check's name to a description.

    Something is arguable when the definitions let a checker either report it or not. `partial` has
    the programs that did not run every operation. When `breaks_promise` is set, the data made false
    a hint about loaded values, so the run says nothing.
    """

    memory: Memory
    accesses: list[Access] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    arguable: dict[str, str] = field(default_factory=dict)
    programs: list[tuple[int, int, int]] = field(default_factory=list)
    partial: set[tuple[int, int, int]] = field(default_factory=set)
    breaks_promise: bool = False
    undefined: dict[int, int] = field(default_factory=dict)  # what dead lanes load, by line


class _StopProgram(Exception):
    """The rest of this program cannot be run exactly. What it did so far stands."""


def execute(launch, programs, seed=0, contents=None, counters=(), max_steps=3000, undefined=None):
    """A long loop runs at both ends, and where its counter is one of `counters`."""
    trace = Trace(Memory(seed, contents or {}), undefined=undefined or {})
    kinds = iter(launch.module.parameter_types)
    arguments = [
        value for parameter in launch.parameters for value in _arguments(trace, *parameter, kinds)
    ]
    with np.errstate(all="ignore"):
        for program in programs:
            trace.programs.append(program)
            try:
                running = _Program(launch, trace, program, seed, counters, max_steps)
                running.call(launch.module.kernel, arguments)
            except _StopProgram:
                trace.partial.add(program)
    return trace


def _arguments(trace, name, declared, value, kinds):
    """A descriptor from the host is followed by its sizes and strides."""
    kind = next(kinds)
    if not declared.startswith("tensordesc"):
        return [_argument(trace, name, declared, value, kind)]
    extents = [fitted([size], None, next(kinds).bits, True) for size in value.shape]
    strides = [fitted([stride], None, next(kinds).bits, True) for stride in value.strides]
    base = Value([trace.memory.pointer_to(name, value.base)])
    return [Tile(base, extents, strides, []), *extents, *strides]


def _argument(trace, name, declared, value, kind):
    if kind.is_pointer:
        return Value([trace.memory.pointer_to(name, value)])
    if kind.is_float:
        return Value([float(value)])
    argument = fitted([int(value)], None, kind.bits, declared.startswith("i") and kind.bits > 1)
    if argument.history:
        for check in ("no_overflow", "well_formed"):
            trace.arguable[check] = f"{name}={value} does not fit its annotation"
    return argument


class _Program:
    def __init__(self, launch, trace, program, seed, counters, max_steps):
        self._launch, self._trace, self._program = launch, trace, program
        self._seed, self._counters, self._steps_left = seed, counters, max_steps
        self._barriers = 0
        self._stale = set()  # Iterations that were skipped would have written these storages.

    def call(self, name, arguments):
        return self._region(self._launch.module.functions[name], arguments, {})

    def _region(self, region, arguments, values):
        """Give the operands of the operation that leaves the region."""
        block = region[ENTRY]
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            self._steps_left -= len(block.operations)
            if self._steps_left < 0:
                raise _StopProgram
            for op in block.operations:
                operands = [values[name] for name in op.operands]
                if op.meaning is not None:
                    result = op.meaning(*operands)
                elif op.name in _EFFECTS:
                    result = _EFFECTS[op.name](self, op, operands, values)
                elif op.name in _EXITS:
                    return operands
                elif op.name in ("cf.br", "cf.cond_br"):
                    label, arguments = self._jump(op, operands, values)
                    block = region[label]
                    break
                else:
                    op.meaning = meaning(op)
                    result = op.meaning(*operands)
                if type(result) in (Value, Tile):
                    values[op.results[0]] = result
                elif result:
                    values.update(zip(op.results, result, strict=True))
            else:
                return []

    def _note(self, where, check, op, what):
        where.setdefault(check, f"program {self._program}, line {op.line}: {what}")

    def _use(self, op, role, history):
        """A value with this history decides what the program does."""
        # An address is itself taken modulo 2**64, so there `in_bounds` answers for an int64.
        if history & OVERFLOWED or (history & OVERFLOWED_64 and role != "an address"):
            self._note(self._trace.faults, "no_overflow", op, f"an overflow reaches {role}")
        if history & (WRAPPED | OVERFLOWED_64):
            self._note(self._trace.arguable, "no_overflow", op, f"a wrapped value reaches {role}")
        if history & DIVIDED_BY_ZERO:
            self._note(self._trace.faults, "well_formed", op, f"a division by zero reaches {role}")

    def _decides(self, op, role, value):
        if value.history:
            self._use(op, role, reduce(operator.or_, value.history))
        return value.lanes[0]

    def _jump(self, op, operands, values):
        targets = re.findall(r"(\^\w+)(?:\(([^:]*) :)?", op.text)
        is_first = op.name == "cf.br" or self._decides(op, "a branch", operands[0])
        label, passed = targets[0 if is_first else 1]
        return label, [values[name] for name in passed.split(", ") if name]

    def _call(self, op, operands, values):
        return self.call(symbol(op), operands)

    def _if(self, op, operands, values):
        side = 0 if self._decides(op, "a branch", operands[0]) else 1
        return self._region(op.regions[side], [], values) if side < len(op.regions) else []

    def _while(self, op, carried, values):
        while True:
            condition, *carried = self._region(op.regions[0], carried, values)
            if not self._decides(op, "a loop's condition", condition):
                return carried
            carried = self._region(op.regions[1], carried, values)

    def _for(self, op, operands, values):
        bits, is_signed = op.types[0].bits, not op.text.startswith(" unsigned")
        bounds = [self._decides(op, "a loop's bound", bound) for bound in operands[:3]]
        start, stop, step = bounds if is_signed else [unsigned(x, bits) for x in bounds]
        carried = operands[3:]
        if step <= 0:
            # The loop tests `counter < stop` whatever the sign of a step that is not a constexpr.
            self._note(self._trace.arguable, "well_formed", op, f"a loop's step is {step}")
            if start >= stop:
                return carried
            self._note(self._trace.faults, "well_formed", op, "a loop never reaches its end")
            raise _StopProgram
        trips = max(0, -((start - stop) // step))
        if trips and start + trips * step > limits(bits, is_signed)[1]:
            self._use(
                op, "a loop's counter, in its last step", OVERFLOWED if bits >= 32 else WRAPPED
            )
        numbers = range(trips)
        if trips > _LONGEST_WHOLE_LOOP:
            numbers = chosen_iterations(start, step, trips, self._counters)
        history = concatenated(operands[:3:2]).history
        history = history and [history[0] | history[1]]
        first_access, done = len(self._trace.accesses), 0
        for number in numbers:
            if number > done:
                carried = self._skip(op, carried, number - done, values, first_access)
            counter = Value([wrap(start + number * step, bits)], history)
            carried = self._region(op.regions[0], [counter, *carried], values)
            done = number + 1
        return carried

    def _skip(self, op, carried, count, values, first_access):
        self._trace.partial.add(self._program)
        for access in self._trace.accesses[first_access:]:
            if access.kind != "load":
                self._stale.add(self._trace.memory.tensors[access.argument].storage)
        floats_matter = re.search(r"arith\.(fpto|cmpf)", self._launch.module.text) is not None
        later = skipped(op.regions[0][ENTRY], carried, count, values, floats_matter)
        if later is None:
            raise _StopProgram
        return later

    def _combine(self, op, operands, values):
        """A reduction is the last step of a scan."""
        numbers = np.moveaxis(lane_numbers(op.types[0]), op.integer("axis"), -1)
        rows = numbers.reshape(-1, numbers.shape[-1]).tolist()
        totals = {}
        for row in rows:
            total = None
            for lane in reversed(row) if "reverse = true" in op.text else row:
                items = [operand.take([lane]) for operand in operands]
                total = self._region(op.regions[0], total + items, values) if total else items
                totals[lane] = total
        kept = sorted(totals) if op.name == "tt.scan" else [row[-1] for row in rows]
        return [concatenated([totals[lane][i] for lane in kept]) for i in range(len(operands))]

    def _divide(self, op, operands, values):
        if 0 in operands[1].lanes:
            self._note(self._trace.arguable, "well_formed", op, "a lane divides by zero")
        return meaning(op)(*operands)

    def _grid(self, op, operands, values):
        numbers = self._program if op.name == "tt.get_program_id" else self._launch.grid
        return Value([numbers["xyz".index(op.text[1])]])

    def _barrier(self, op, operands, values):
        self._barriers += 1

    def _assume(self, op, operands, values):
        self._promise(op, "assume", all(operands[0].lanes), operands[0])

    def _print(self, op, operands, values):
        if hint := re.match(r' "hint (\w+) ([^"]*)"', op.text):
            kind, lanes = op.types[0], operands[0].lanes
            if kind.is_pointer:
                lanes = [self._trace.memory.locate(pointer)[2] for pointer in lanes]
            holds = hint_holds(hint[1], [*map(int, hint[2].split())], lanes, kind)
            self._promise(op, hint[1], holds, operands[0])

    def _promise(self, op, name, holds, value):
        history = reduce(operator.or_, value.histories)
        if history & (OVERFLOWED | OVERFLOWED_64 | WRAPPED):
            for check in ("no_overflow", "well_formed"):
                self._note(self._trace.arguable, check, op, f"a wrapped value reaches tl.{name}")
        if not holds and history & LOADED:
            self._trace.breaks_promise = True
        elif not holds:
            self._note(self._trace.faults, "well_formed", op, f"tl.{name} is false")

    def _touch(self, op, kind, pointers, mask, data=None):
        """Record an access for each live lane, and give them."""
        if mask is not None:
            self._decides(op, "a mask", mask)
        shape, size = op.types[0].shape, max(1, op.types[0].bits // 8)
        locate, found = self._trace.memory.locate, []
        for lane, pointer in enumerate(pointers.lanes):
            if mask is not None and not mask.lanes[lane]:
                continue
            if pointers.history:
                self._use(op, "an address", pointers.history[lane])
            if data is not None and data.history:
                self._use(op, "stored data", data.history[lane] & DIVIDED_BY_ZERO)
            name, offset, byte = locate(pointer)
            value = None if data is None else data.lanes[lane]
            place = name, op.line, kind, offset, self._program, shape, lane
            found.append(Access(*place, value, self._barriers, byte, size))
        self._trace.accesses += found
        return found

    def _read(self, op, access):
        memory, kind = self._trace.memory, op.types[0]
        if not kind.is_float and memory.tensors[access.argument].storage in self._stale:
            raise _StopProgram
        return memory.read(access.argument, access.offset, access.byte, kind)

    def _undefined(self, op):
        """A lane that is masked off, and has no `other`, may hold anything."""
        kind = op.types[0]
        number = (0, -1, 2**30, 7)[noise(self._seed, op.line) % 4]
        number = self._trace.undefined.get(op.line, number)
        if kind.is_float:
            return Value([float(number + at) for at in range(kind.lanes)], [LOADED] * kind.lanes)
        return Value([wrap(number, kind.bits)] * kind.lanes, [LOADED] * kind.lanes)

    def _load(self, op, operands, values):
        pointers, mask, other = [*operands, None, None][:3]
        if type(pointers) is Tile:
            pointers, mask = pointers.lanes(op.types[0], _checked_axes(op))
            other = _zeros(op) if "padding = 1" in op.text else None
        other = other or self._undefined(op)
        result = Value([*other.lanes], [*other.histories])
        for access in self._touch(op, "load", pointers, mask):
            result.lanes[access.lane], result.history[access.lane] = self._read(op, access), LOADED
        return result

    def _store(self, op, operands, values):
        pointers, data, mask = [*operands, None][:3]
        if type(pointers) is Tile:
            pointers, mask = pointers.lanes(op.types[0], _checked_axes(op))
        for access in self._touch(op, "store", pointers, mask, data):
            self._trace.memory.write(access.argument, access.byte, access.value)

    def _atomic(self, op, operands, values):
        if op.name == "tt.atomic_cas":
            (pointers, expected, data), mask = operands, None
        else:
            pointers, data, mask = [*operands, None][:3]
        result, kind = self._undefined(op), op.types[0]
        for access in self._touch(op, "atomic", pointers, mask, data):
            old = result.lanes[access.lane] = self._read(op, access)
            if op.name == "tt.atomic_cas":
                new = access.value if old == expected.lanes[access.lane] else old
            else:
                new = _UPDATES[op.text.split(",")[0].strip()](old, access.value)
            new = new if kind.is_float else wrap(new, kind.bits)
            self._trace.memory.write(access.argument, access.byte, new)
        return result

    def _block_pointer(self, op, operands, values):
        (base, *rest), rank = operands, len(operands) // 3
        return Tile(base, rest[:rank], rest[rank : 2 * rank], rest[2 * rank :])

    def _advance(self, op, operands, values):
        return operands[0].moved(operands[1:])

    def _descriptor(self, op, operands, values):
        (base, *rest), rank, size = operands, len(operands) // 2, _element_size(op)
        start = self._trace.memory.locate(base.lanes[0])[2]
        row = int(re.search(r"(\d+)x[a-z]+\d+\w*>+(?: loc|$)", op.text)[1])
        self._aligned(op, start, row * size, *(step.lanes[0] * size for step in rest[rank:-1]))
        return Tile(base, rest[:rank], rest[rank:], [])

    def _aligned(self, op, *distances):
        if any(distance % ALIGNMENT for distance in distances):
            self._note(self._trace.faults, "well_formed", op, "a descriptor is not aligned")

    def _through_descriptor(self, op, operands, values):
        """It becomes the plain operation, whose first type is that of the block."""
        plain = replace(op, types=op.types[-1:], text=op.text.lstrip())
        kind = plain.types[0]
        tile, rank = operands[0], len(kind.shape)
        corner, data = operands[1 : rank + 1], operands[rank + 1 :]
        self._aligned(op, corner[-1].lanes[0] * kind.bits // 8)
        pointers, mask = tile._replace(corner=corner).lanes(kind, range(rank))
        if not data:
            return self._load(plain, [pointers, mask, _zeros(plain)], values)
        write = self._store if op.name == "tt.descriptor_store" else self._atomic
        write(plain, [pointers, *data, mask], values)
        return None


def _checked_axes(op):
    listed = re.search(r"boundaryCheck = array<i32: ([^>]*)>", op.text)
    return [*map(int, listed[1].split(","))] if listed else []


def _zeros(op):
    kind = op.types[0]
    return Value([0.0 if kind.is_float else 0] * kind.lanes)


def _element_size(op):
    return op.types[0].bits // 8


_EXITS = {"tt.return", "scf.yield", "scf.condition", "tt.reduce.return", "tt.scan.return"}
_EFFECTS = {
    "tt.call": _Program._call,
    "scf.if": _Program._if,
    "scf.for": _Program._for,
    "scf.while": _Program._while,
    "tt.reduce": _Program._combine,
    "tt.scan": _Program._combine,
    "tt.get_program_id": _Program._grid,
    "tt.get_num_programs": _Program._grid,
    "ttg.barrier": _Program._barrier,
    "gpu.barrier": _Program._barrier,
    "llvm.intr.assume": _Program._assume,
    "tt.print": _Program._print,
    "tt.grid_dependency_wait": lambda *_: None,
    "tt.grid_dependency_launch_dependents": lambda *_: None,
    "tt.load": _Program._load,
    "tt.store": _Program._store,
    "tt.make_tensor_ptr": _Program._block_pointer,
    "tt.advance": _Program._advance,
    "tt.make_tensor_descriptor": _Program._descriptor,
    "tt.descriptor_load": _Program._through_descriptor,
    "tt.descriptor_store": _Program._through_descriptor,
    "tt.descriptor_reduce": _Program._through_descriptor,
    "tt.atomic_rmw": _Program._atomic,
    "tt.atomic_cas": _Program._atomic,
    **dict.fromkeys(_DIVISIONS, _Program._divide),
}
