"""Runs a kernel one element at a time. It is the IR's definition, and is not meant to be fast.

A thread is a generator that yields at each barrier, and runs until then without interruption.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from itertools import count
from math import inf, nan, prod
from random import Random
from typing import Any, NamedTuple

import numpy as np

from symshape_solver import checkpoint

from ..errors import InvalidError, LimitError
from ..symbolic.results import show_point
from ..syntax.declarations import point_of
from .buffer import Buf, Load
from .dtypes import Dtype, promote
from .expr import (
    Binary,
    BitCast,
    Broadcast,
    Cast,
    CompareSelect,
    Const,
    Expr,
    IfThenElse,
    Node,
    Size,
    Unary,
    Var,
)
from .intrinsics import Intrinsic
from .kernel import Kernel
from .log import Event, Iteration, OutOfBoundsError
from .numerics import OPERATORS, bit_cast, convert, integer_operation, intrinsic, storage
from .stmt import (
    THREAD_AXES,
    Allocate,
    AtomicAdd,
    Barrier,
    Block,
    For,
    Free,
    If,
    Let,
    Reduce,
    Stmt,
    Write,
)
from .storages import Place

MAX_ELEMENTS = 50_000_000


def run(
    kernel: Kernel, arguments: Mapping[str, Any], log: list[Event] | None, shuffle: int | None
) -> dict[str, Any]:
    parameters = [*kernel.env.guards.symbols, *(var.name for var in kernel.scalars)]
    parameters += [buf.name for buf in kernel.buffers]
    if len(set(parameters)) < len(parameters):
        twice = next(name for name in parameters if parameters.count(name) > 1)
        raise InvalidError(f"two parameters are called `{twice}`")
    if unknown := [name for name in arguments if name not in parameters]:
        raise InvalidError(f"`{unknown[0]}` is no parameter; they are {', '.join(parameters)}")
    if failed := kernel.env.guards.failed_guard(arguments):
        at = show_point({name: arguments[name] for name in sorted(failed._passes.symbols)})
        raise InvalidError(f"the sizes break `{failed}`: {at}")

    def record(event: Event) -> None:
        if log is not None and isinstance(event.target, Buf):
            log.append(event)
        if not event.in_bounds:
            where = f"{event.node.position}: " if event.node.position else ""
            raise OutOfBoundsError(
                f"{where}{event.target.name}{list(event.indices)} is out of bounds"
            )

    machine = Machine(arguments, record, rng=None if shuffle is None else Random(shuffle))
    if missing := [var.name for var in kernel.scalars if var.name not in arguments]:
        raise InvalidError(f"no value is given for {', '.join(missing)}")
    contents = {}
    for buf in kernel.buffers:
        if buf.name in arguments:
            array, shape = np.asarray(arguments[buf.name]), _shape(buf, _dims(buf, arguments))
            if array.shape != shape:
                raise InvalidError(f"`{buf.name}` has shape {shape}, not {array.shape}")
            contents[buf] = array.reshape(-1, *shape[buf.ndim :])
    machine.bind(kernel, {var: arguments[var.name] for var in kernel.scalars}, contents)
    machine.run(kernel.body)
    return {buf.name: machine.memories[buf].contents() for buf in kernel.buffers}


def _dims(buf: Buf, sizes: Mapping[str, Any]) -> list[int]:
    dims = [dim.evaluate(sizes) for dim in buf.dims]
    if any(dim < 0 for dim in dims):
        raise InvalidError(f"`{buf.name}` has a negative size: {dims}")
    return dims


def _shape(buf: Buf, dims: list[int]) -> tuple[int, ...]:
    if prod(dims) > MAX_ELEMENTS:
        raise LimitError(f"`{buf.name}` has more than {MAX_ELEMENTS:,} elements")
    return (*dims, buf.dtype.lanes) if buf.dtype.lanes > 1 else tuple(dims)


class _Allocation(NamedTuple):
    """It holds only the elements that were written, each with the dtype that it was written as."""

    number: int
    default: tuple[Any, Dtype]
    elements: dict[tuple[int, ...], tuple[Any, Dtype]]


class _View:
    """This is a buffer at given sizes, in an allocation that other buffers may share."""

    def __init__(
        self, buf: Buf, place: Place | None, sizes: Mapping[str, Any], allocation: _Allocation
    ) -> None:
        self.buf, self.allocation, self.dims = buf, allocation, _dims(buf, sizes)
        self.strides = [stride.evaluate(sizes) for stride in buf.strides or ()]
        self.offset = buf.offset.evaluate(sizes)
        self.shared_element = place.at(sizes) if place else None

    def element(self, indices: tuple[int, ...]) -> tuple[int, ...]:
        if self.shared_element:
            return self.allocation.number, *self.shared_element(indices)
        if not self.strides:
            return self.allocation.number, *indices
        steps = (i * s for i, s in zip(indices, self.strides, strict=True))
        return self.allocation.number, self.offset + sum(steps)

    def read(self, element: tuple[int, ...]) -> Any:
        value, dtype = self.allocation.elements.get(element, self.allocation.default)
        own = self.buf.dtype
        return value if dtype is own or dtype == own else bit_cast(value, dtype, own)

    def write(self, element: tuple[int, ...], value: Any) -> None:
        self.allocation.elements[element] = convert(value, self.buf.dtype), self.buf.dtype

    def fill(self, values: Any) -> None:
        """The values come in row-major order."""
        for indices, value in zip(np.ndindex(*self.dims), values, strict=True):
            self.write(self.element(indices), value)

    def contents(self) -> Any:
        array = np.empty(_shape(self.buf, self.dims), storage(self.buf.dtype))
        for indices in np.ndindex(*self.dims):
            array[indices] = self.read(self.element(indices))
        return array


class Machine:
    """`observe` sees each access of a buffer or a scalar before it happens, and may raise.

    A `strict` machine refuses to divide a float by zero, as Python does. `rng` shuffles the
    loops that have an axis. `on_failure` sees the node that has no meaning, such as a division by
    zero, and the iterations that it is in, before the error is raised.
    """

    def __init__(
        self,
        sizes: Mapping[str, Any],
        observe: Callable[[Event], None],
        *,
        steps: float = inf,
        strict: bool = False,
        rng: Random | None = None,
        on_failure: Callable[[Node, tuple[Iteration, ...]], None] = lambda node, iterations: None,
    ) -> None:
        self.on_failure = on_failure
        self.sizes, self.observe, self.strict, self.rng = sizes, observe, strict, rng
        self.clock, self.steps = count(), steps
        self.loops_with_barrier: set[For] = set()
        self.phase = 0
        self.scalars: dict[Var, Any] = {}
        self.counters: dict[Var, int] = {}
        self.memories: dict[Buf, _View] = {}
        self.places: Mapping[Buf, Place] = {}
        self.joins: Mapping[Allocate, Buf] = {}
        self.iterations: tuple[Iteration, ...] = ()
        self.allocations = count()
        self.statement: Stmt | None = None

    def bind(self, kernel: Kernel, scalars: Mapping[Var, Any], contents: Mapping[Buf, Any]) -> None:
        self.loops_with_barrier = kernel._loops_with_barrier
        self.places, self.joins = kernel._places, kernel._joins
        for var, value in scalars.items():
            self.scalars[var] = convert(value, var.dtype)
        firsts: dict[object, Buf] = {}
        for buf in kernel.buffers:
            first = firsts.setdefault(kernel._storage(buf), buf)
            memory = self.allocate(buf, 0, None if first is buf else first)
            if buf in contents:
                memory.fill(contents[buf])

    def allocate(
        self, buf: Buf, blank: float, joined: Buf | None, stmt: Allocate | None = None
    ) -> _View:
        """The buffer gets new storage, unless it has `joined` another view of one."""
        if joined is None:
            first = blank if buf.initializer is None else self.value(buf.initializer)
            lanes = np.full(buf.dtype.lanes, first) if buf.dtype.lanes > 1 else first
            default = convert(lanes, buf.dtype), buf.dtype
            allocation = _Allocation(next(self.allocations), default, {})
        else:
            allocation = self.memories[joined].allocation
        try:
            memory = self.memories[buf] = _View(buf, self.places.get(buf), self.sizes, allocation)
        except (ZeroDivisionError, InvalidError) as error:
            raise error if stmt is None else self.failure(stmt, error) from None
        return memory

    def failure(self, node: Node, error: Exception) -> Exception:
        self.on_failure(node, self.iterations)
        return error

    def run(self, body: Stmt) -> None:
        with np.errstate(all="ignore"):
            for _ in self.execute(body):
                pass

    def execute(self, stmt: Stmt) -> Iterator[Barrier]:
        self.statement = stmt
        self.tick()
        match stmt:
            case Block():
                for inner in stmt.stmts:
                    yield from self.execute(inner)
            case Write():
                self.write(stmt)
            case Let():
                self.scalars[stmt.var] = convert(self.value(stmt.value), stmt.var.dtype)
                self.observe(Event("assign", stmt, stmt.var, (), (), self.iterations))
            case For() if stmt.axis in THREAD_AXES and stmt in self.loops_with_barrier:
                yield from self.in_step(stmt)
            case For():
                outer = self.iterations
                for iteration in self.iterations_of(stmt):
                    self.enter(outer, iteration)
                    yield from self.execute(stmt.body)
                self.iterations = outer
            case If():
                yield from self.execute(stmt.then if self.value(stmt.condition) else stmt.otherwise)
            case Allocate():  # NaN, so that a read before any write shows in the results
                blank = nan if stmt.buf.dtype.is_float else 0
                self.allocate(stmt.buf, blank, self.joins.get(stmt), stmt)
            case Free():
                del self.memories[stmt.buf]
            case Barrier():
                self.phase += 1
                yield stmt

    def tick(self) -> None:
        checkpoint()
        if next(self.clock) >= self.steps:
            raise LimitError("the kernel runs too long")

    def iterations_of(self, loop: For) -> Iterable[Iteration]:
        start, stop, step = map(self.value, (loop.start, loop.stop, loop.step))
        if step == 0:
            error = InvalidError(f"the loop over `{loop.var.name}` has a step of 0")
            raise self.failure(loop, error)
        values = (convert(value, loop.var.dtype) for value in range(start, stop, step))
        every = (Iteration(loop, *pair) for pair in enumerate(values))
        if self.rng is None or loop.axis is None:
            return every
        shuffled = list(every)
        self.rng.shuffle(shuffled)
        return shuffled

    def enter(self, outer: tuple[Iteration, ...], iteration: Iteration) -> None:
        self.counters[iteration.loop.var] = iteration.value
        self.iterations = (*outer, iteration)

    def in_step(self, loop: For) -> Iterator[Barrier]:
        """Each thread runs to its next barrier, and then the next thread does."""
        thread, running = self, []
        for iteration in self.iterations_of(loop):
            self.tick()
            thread = copy(self)
            thread.scalars, thread.counters = dict(self.scalars), dict(self.counters)
            thread.memories = dict(self.memories)
            thread.enter(self.iterations, iteration)
            running.append(thread.execute(loop.body))
        while waiting := {run: barrier for run in running if (barrier := next(run, None))}:
            running = list(waiting)
            yield waiting[running[0]]
            if self.rng:
                self.rng.shuffle(running)
        self.scalars, self.phase = thread.scalars, thread.phase

    def write(self, stmt: Write) -> None:
        value = self.value(stmt.expanded if isinstance(stmt, Reduce) else stmt.value)
        atomic = isinstance(stmt, AtomicAdd)
        memory, element = self.touch("atomic_add" if atomic else "store", stmt)
        memory.write(element, memory.read(element) + value if atomic else value)

    def touch(self, kind: Any, node: Load | Write) -> tuple[_View, tuple[int, ...]]:
        memory, indices = self.memories[node.buf], tuple([self.value(i) for i in node.indices])
        inside = all(0 <= i < dim for i, dim in zip(indices, memory.dims, strict=True))
        element = memory.element(indices)
        self.observe(
            Event(kind, node, node.buf, indices, element, self.iterations, inside, self.phase)
        )
        return memory, element

    def value(self, expr: Expr) -> Any:
        match expr:
            case Var():
                return self.counters[expr] if expr in self.counters else self.scalar(expr)
            case Size():
                return point_of(self.sizes, (expr.name,))[expr.name]
            case Load():
                memory, element = self.touch("load", expr)
                return memory.read(element)
        return convert(self.computed(expr), expr.dtype)

    def scalar(self, var: Var) -> Any:
        if var not in self.scalars:
            error = InvalidError(f"`{var.name}` is read before it is assigned")
            raise self.failure(self.statement or var, error)
        self.observe(Event("use", self.statement or var, var, (), (), self.iterations))
        return self.scalars[var]

    def computed(self, expr: Expr) -> Any:
        match expr:
            case Const():
                return expr.value
            case Binary():
                return self.binary(expr)
            case IfThenElse():
                return self.value(expr.then if self.value(expr.condition) else expr.otherwise)
        operands = [self.value(child) for child in expr.children()]
        match expr:
            case Unary("not"):
                return np.logical_not(operands[0])
            case Unary():
                operand = convert(operands[0], expr.dtype)
                return -operand if expr.op == "-" else ~operand
            case CompareSelect():
                common = promote(expr.left.dtype, expr.right.dtype)
                holds = OPERATORS[expr.op](*[convert(side, common) for side in operands[:2]])
                return np.where(holds, *operands[2:])[()] if expr.arms else holds
            case Cast():
                return operands[0]
            case BitCast():
                return bit_cast(operands[0], expr.operand.dtype, expr.dtype)
            case Broadcast():
                return np.full(expr.lanes, operands[0])
        assert isinstance(expr, Intrinsic)
        if expr.name in ("fmod", "remainder"):
            self.check_divisor(operands[1], expr)
        elif expr.dtype.is_float:
            operands = [convert(operand, expr.dtype) for operand in operands]
        return intrinsic(expr.name)(*operands)

    def binary(self, expr: Binary) -> Any:
        op, left = expr.op, self.value(expr.left)
        if op in ("and", "or") and expr.dtype.lanes == 1:
            return left if bool(left) == (op == "or") else self.value(expr.right)
        right = self.value(expr.right)
        if expr.dtype.is_index:
            try:
                return integer_operation(op, left, right)
            except (ZeroDivisionError, InvalidError) as error:
                raise self.failure(expr, error) from None
        if op in ("/", "//", "%"):
            self.check_divisor(right, expr)
        elif op == "**" and not expr.dtype.is_float and np.any(right < 0):
            raise self.failure(expr, InvalidError("the right side of an integer `**` is negative"))
        return OPERATORS[op](convert(left, expr.dtype), convert(right, expr.dtype))

    def check_divisor(self, divisor: Any, expr: Expr) -> None:
        if (self.strict or not expr.dtype.is_float) and not np.all(divisor):
            raise self.failure(expr, ZeroDivisionError(f"`{expr}` divides by zero"))
