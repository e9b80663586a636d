"""Writes the IR: program ids are parallel loops, lanes are loops, and masks are conditions.

Each storage is a buffer that is indexed by address. An int32 result that must fit is a load, at
that value, from a buffer as long as int32's range. An unknown is a load from a buffer of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from symshape_solver.arithmetic import maximum
from symshape_solver.atoms import Choice, compounds, compounds_in
from symshape_solver.budget import Attempt
from symshape_solver.conditions import FALSE, TRUE, Condition, all_of, conjuncts, implies
from symshape_solver.learning import learn
from symshape_solver.poly import ZERO, Poly, symbol
from symshape_solver.rewriting import reduce, rewrite

from ...ir import dtypes
from ...ir.buffer import Buf
from ...ir.expr import Const, Expr, Load, Node, Position, Size, Var, from_tree
from ...ir.kernel import Kernel
from ...ir.stmt import BLOCK_AXES, AtomicAdd, Axis, Block, For, If, Let, Stmt, Store
from ...layout.overlap import last_address
from ...symbolic.env import ShapeEnv
from ...symbolic.values import as_sym_int, sym_int
from ...syntax.arrange import arrange
from .arguments import View
from .values import INT32, Wraps
from .variables import Range, Read, Unknown, Variables

Effect = Literal["load", "store", "atomic"]

INT32_ORIGIN = -INT32.span[0]


class Access(NamedTuple):
    pointer: str
    effect: Effect
    rank: int


class Gap(NamedTuple):
    """Accesses that are not modelled. With no `pointers`, they may be anywhere."""

    cause: str
    pointers: frozenset[str] = frozenset()
    writes: bool = True


@dataclass
class Translation:
    """A kernel, and what its nodes stand for."""

    views: Mapping[str, View]
    kernel: Kernel = field(init=False)
    buffers: dict[str, Buf] = field(default_factory=dict)  # of each pointer
    accesses: dict[Node, Access] = field(default_factory=dict)
    fits: set[Node] = field(default_factory=set)  # loads that are in bounds if an int32 fits
    causes: dict[Buf, str] = field(default_factory=dict)  # of the unknowns
    lanes: dict[Var, int] = field(default_factory=dict)  # each one's axis, from the right
    loops: set[Var] = field(default_factory=set)  # those of the source
    gaps: list[Gap] = field(default_factory=list)
    indexed: set[str] = field(default_factory=set)  # pointers whose integers were used


class Emitter:
    """`path` holds wherever the statement at hand runs."""

    def __init__(self, variables: Variables, env: ShapeEnv, views: Mapping[str, View]) -> None:
        self.variables, self.env, self.pointers = variables, env, list(views)
        self.result = Translation(views)
        self.path: tuple[Condition, ...] = ()
        self.muted = False
        self._body: list[Stmt] = []
        self._open = variables.behind(variables.programs)
        self._checked: set[object] = set()
        self._vars: dict[str, Var] = {}
        self._unknowns: dict[str, Buf] = {}
        self._int32 = Buf("int32_range", [as_sym_int(2 * INT32_ORIGIN)], dtypes.BOOL)
        self._value = Var("value", dtypes.FLOAT32)
        storages: dict[object, Buf] = {}
        for name, view in views.items():
            if view.storage not in storages:
                sharing = [v for v in views.values() if v.storage is view.storage]
                ends = [v.offset + last_address(v.sizes, v.strides) + 1 for v in sharing]
                size = sym_int(maximum((*ends, ZERO)), env)
                storages[view.storage] = Buf(name, [size], dtypes.INT64)
            self.result.buffers[name] = storages[view.storage]

    def finish(self, name: str) -> Translation:
        body = self._body
        for program, axis in reversed(list(zip(self._open, BLOCK_AXES, strict=False))):
            body = [self._for(program, body, axis)]
        self.result.kernel = Kernel(body, name=name, env=self.env)
        return self.result

    def assume(self, condition: Condition) -> None:
        self.path = self.path if condition is TRUE else (*self.path, condition)

    @contextmanager
    def muting(self) -> Iterator[None]:
        """For a trial run, which writes nothing."""
        muted, path, self.muted = self.muted, self.path, True
        yield
        self.muted, self.path = muted, path

    @contextmanager
    def loop(self, variable: Poly, position: Position) -> Iterator[None]:
        """The digits that its limits or its path depend on are loops around it."""
        name, needed = str(variable.lone_atom), self.variables.behind((variable, *self.path))
        digits = [n for n in needed if n != name and n not in self._open and self._range(n)]
        outer = self._body, self._open, self.path, set(self._checked)
        self._body, self._open = [], [*self._open, *digits, name]
        yield
        body = self._body
        self._body, self._open, self.path, self._checked = outer
        if body:
            loop = self._for(name, body, position=position)
            self.result.loops.add(loop.var)
            stmt = _guarded(self._test(all_of(self.path)), loop)
            for digit in reversed(digits):
                stmt = self._for(digit, [stmt])
            self._body.append(stmt)

    def access(
        self, effect: Effect, target: int, offset: Poly, mask: Condition, at: Position, rank: int
    ) -> None:
        pointer = self.pointers[target]
        address = self.result.views[pointer].offset + offset
        node = self._nest(effect, self.result.buffers[pointer], address, mask, at)
        if node is not None:
            self.result.accesses[node] = Access(pointer, effect, rank)

    def must_fit(self, wraps: Wraps, mask: Condition = TRUE) -> None:
        for when, value, position in () if self.muted else wraps:
            where = all_of((mask, when))
            if (key := (self.path, where, value)) not in self._checked:
                self._checked.add(key)
                node = self._nest("load", self._int32, value + INT32_ORIGIN, where, position)
                if node is not None:
                    self.result.fits.add(node)

    def gap(self, cause: str, targets: Iterable[int] = (), *, writes: bool = True) -> None:
        if not self.muted:
            self.result.gaps.append(
                Gap(cause, frozenset(self.pointers[t] for t in targets), writes)
            )

    def _nest(
        self, effect: Effect, buf: Buf, index: Poly, mask: Condition, position: Position
    ) -> Node | None:
        condition = all_of((*self.path, mask))
        if self.muted or condition is FALSE:
            return None
        variables = self.variables
        ranges = [n for n in variables.behind((index, condition)) if self._range(n)]
        index, condition = self._resolved(index, condition, ranges)
        if condition is FALSE:
            return None
        indices = (self._expr(index),)
        node: Node
        if effect == "load":
            node = Load(buf, indices, position=position)
            stmt: Stmt = Let(self._value, node)
        else:
            write = Store if effect == "store" else AtomicAdd
            node = stmt = write(buf, indices, Const(0), position=position)
        stmt = _guarded(self._test(condition), stmt)
        for name in reversed(ranges):
            stmt = stmt if name in self._open else self._for(name, [stmt])
        self._body.append(stmt)
        return node

    def _resolved(
        self, index: Poly, condition: Condition, ranges: list[str]
    ) -> tuple[Poly, Condition]:
        """With the promises added, and without the conditionals that the condition settles.

        Those come from masked loads and from division, whose result depends on signs.
        """
        variables = self.variables
        parts = list(conjuncts(condition))
        given = set(parts)
        names = variables.behind((index, condition, *map(symbol, self._open)))
        for name in names:
            meaning = variables.meanings[name]
            needs = conjuncts(meaning.when) if isinstance(meaning, Read) else ()
            premise = all_of(need for need in needs if need not in given)
            parts += conjuncts(implies(premise, all_of(variables.promises(name))))
        plain = [part for part in parts if not _has_choice(compounds_in((part,)))]
        if len(plain) < len(parts) or _has_choice(compounds((index,))):
            with Attempt(variables.budget):
                loops = (c for n in (*self._open, *ranges) for c in self._running(n))
                bounds, settled = learn(variables.bounds, (*loops, *plain)), list(plain)
                for part in (part for part in parts if part not in plain):
                    settled.append(reduce(bounds, part))
                    bounds = learn(bounds, settled[-1:])
                if _has_choice(compounds((index,))):
                    index = rewrite(bounds, index)
                parts = [FALSE] if bounds.contradictory else settled
        return index, all_of((*variables.equations(names), *parts))

    def _range(self, name: str) -> Range | None:
        meaning = self.variables.meanings[name]
        return meaning if isinstance(meaning, Range) else None

    def _running(self, name: str) -> list[Condition]:
        meaning = self._range(name)
        return meaning.holds(symbol(name)) if meaning else []

    def _for(
        self,
        name: str,
        body: Sequence[Stmt],
        axis: Axis | None = None,
        position: Position | None = None,
    ) -> For:
        meaning, var = self._range(name), self._leaf(name)
        assert meaning and isinstance(var, Var)
        start, stop, step = map(self._expr, (meaning.start, meaning.stop, meaning.step))
        return For(var, start, stop, Block(tuple(body)), step=step, axis=axis, position=position)

    def _test(self, condition: Condition) -> Expr | None:
        return None if condition is TRUE else self._expr(condition)

    def _expr(self, value: Poly | Condition) -> Expr:
        return from_tree(arrange(value), self._leaf)

    def _leaf(self, name: str) -> Expr:
        result = self.result
        match self.variables.meanings.get(name):
            case Range(label, axis=axis):
                var = self._vars.setdefault(name, Var(label))
                result.lanes.update({} if axis is None else {var: axis})
                return var
            case Read(target, offset):
                pointer = self.pointers[target]
                result.indexed.add(pointer)
                return result.buffers[pointer][self._expr(result.views[pointer].offset + offset)]
            case Unknown(cause=cause):
                # A question is about one instance in each program, so this is index enough.
                programs = self.variables.programs
                if name not in self._unknowns:
                    dims = [as_sym_int(INT32_ORIGIN)] * len(programs)
                    self._unknowns[name] = Buf("unknown", dims, dtypes.INT64)
                    result.causes[self._unknowns[name]] = cause
                return self._unknowns[name][tuple(map(self._expr, programs))]
        return Size(name, self.env)


def _guarded(test: Expr | None, stmt: Stmt) -> Stmt:
    return stmt if test is None else If(test, Block((stmt,)))


def _has_choice(atoms: Iterable[object]) -> bool:
    return any(isinstance(atom, Choice) for atom in atoms)
