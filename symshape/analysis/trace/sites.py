"""Each of a kernel's accesses is described by polynomials.

A *site* is one access in the text, and an *instance* is one execution of it. An instance is given
by the values of *locals*, symbols that the user never sees:

- A loop's *counter* numbers its iterations from 0, so `i` in `range(a, b, s)` is `a + s*counter`.
  (Where `a` is a `max` or the like, and not negative, the counter is `i` itself.) It is named by
  its depth alone. Like loops then give equal conditions, which are solved once.
- An *unknown* stands for an integer that is loaded, or computed in a way that we don't model.

Inside a thread loop with a barrier, an instance's *phase* is the number of barriers that its thread
has passed. Two threads can race only within one phase.

Two instances in the same iteration of their first `d` loops share the locals of depth up to `d`.
Every real instance satisfies its site's `path`. Without unknowns, the converse holds too.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from symshape_solver import INTERNAL, ZERO, Condition, Interval, Poly, symbol, total

from ...ir.buffer import Buf
from ...ir.expr import Node, Var
from ...ir.stmt import Axis, For, Stmt
from ...ir.storages import Place, SharedStorage

LOCAL_PREFIX = f"{INTERNAL}local "

IS_ZERO, IS_NEGATIVE = "is 0", "is negative"
IS_OUTSIDE = "is out of bounds"
IS_UNASSIGNED = "is read before it is assigned"


class AccessType(Enum):
    INPUT = "Input"
    OUTPUT = "Output"
    LOAD = "Load"
    STORE = "Store"
    ATOMIC_ADD = "AtomicAdd"
    ALLOC = "Alloc"
    FREE = "Free"

    @property
    def is_read(self) -> bool:
        return self in (AccessType.OUTPUT, AccessType.LOAD, AccessType.ATOMIC_ADD)

    @property
    def is_write(self) -> bool:
        return self not in (AccessType.OUTPUT, AccessType.LOAD)


def counter_name(depth: int) -> str:
    return f"{LOCAL_PREFIX}counter {depth}"


class LoopKeys(Counter[str]):
    """It names the loops in the order of the text: `i`, then `i#2`."""

    def next(self, variable: str) -> str:
        self[variable] += 1
        return variable if self[variable] == 1 else f"{variable}#{self[variable]}"


def on_sizes_alone(value: Poly | Condition) -> bool:
    return not any(name.startswith(LOCAL_PREFIX) for name in value.symbols)


def element_of(buf: Buf, indices: tuple[Poly, ...], place: Place | None) -> tuple[Poly, ...]:
    """Return the indices, or the address if the buffer has strides or shares its storage."""
    if place:
        return place.element(indices)
    if not buf.strides:
        return indices
    return (total(i * stride._poly for i, stride in zip(indices, buf.strides, strict=True)),)


@dataclass(eq=False)
class Loop:
    key: str  # the variable's name, with #2 or #3 where that is used again
    depth: int  # from 1
    first: Poly  # the counter's first value
    value: Poly
    trips: Poly  # at most 0 if it is empty
    running: Condition  # the counter is one of its values
    axis: Axis | None = None
    in_step: bool = False  # its iterations are threads that meet at barriers

    @property
    def counter(self) -> Poly:
        return symbol(counter_name(self.depth))


@dataclass(frozen=True)
class Loaded:
    """Two loads with the same source, version and element have the same value."""

    buf: Buf
    version: int  # changes with each write, and on entering or leaving a loop that writes
    element: tuple[Poly, ...]
    indices: tuple[Poly, ...] = field(compare=False)
    stable_depth: int = field(compare=False)  # of the innermost enclosing loop that writes
    storage: SharedStorage | None = field(default=None, compare=False)

    @property
    def source(self) -> object:
        """Views of one storage read the same number from the same bits only as one dtype."""
        return self.buf if self.storage is None else (self.storage, self.buf.dtype)


@dataclass(frozen=True)
class UnknownInteger:
    depth: int
    span: Interval
    loaded: Loaded | None = None


@dataclass(eq=False)
class Site:
    """A site accesses a buffer, or a scalar, which has no indices."""

    order: int
    type: AccessType
    target: Buf | Var
    node: Node | None
    stmt: Stmt | None
    loops: tuple[Loop, ...] = ()
    path: tuple[Condition, ...] = ()
    indices: tuple[Poly, ...] | None = None  # None is the whole buffer
    element: tuple[Poly, ...] | None = None  # the indices, or the address
    phase: Poly = ZERO
    # The target is new in each iteration of this many loops, so those carry nothing through it.
    private_depth: int = 0
    allocation: int = 0  # which `Allocate` made the target, where one buffer has several
    # A scalar's read: for each loop, where the current iteration has already assigned it.
    assigned: tuple[Condition, ...] = ()
    # The loads and the assignments whose values decide what this does, or whether it runs.
    feeds: list[Site] = field(default_factory=list)
    place: Place | None = None  # where the target is one of several views of a storage

    @property
    def storage(self) -> Buf | Var | SharedStorage:
        """Only the sites of one storage can touch one element."""
        return self.target if self.place is None else self.place.storage

    def precedes(self, other: Site) -> bool:
        """Tell whether it is earlier on the same path, and so runs before each of the other."""
        return (
            self.order < other.order
            and self.loops == other.loops[: len(self.loops)]
            and self.path == other.path[: len(self.path)]
        )

    def common_depth(self, other: Site) -> int:
        depth = 0
        for mine, theirs in zip(self.loops, other.loops, strict=False):
            if mine is not theirs:
                break
            depth += 1
        return depth


def by_storage(sites: Iterable[Site]) -> dict[Buf | Var | SharedStorage, list[Site]]:
    groups: dict[Buf | Var | SharedStorage, list[Site]] = defaultdict(list)
    for site in sites:
        groups[site.storage].append(site)
    return groups


@dataclass(frozen=True)
class Requirement:
    """This must hold for a node to have a meaning, so a run goes on only where it does.

    The site has the node and its path, and its target names the value: "a divisor", for example.
    """

    site: Site
    holds: Condition
    fault: str  # of that value, such as "is 0"
    operand: object  # the value as the user wrote it

    @property
    def text(self) -> str:
        return f"{self.operand} {'!=' if self.fault == IS_ZERO else '>='} 0"


@dataclass
class Program:
    loops: list[Loop] = field(default_factory=list)
    statements: dict[Loop, For] = field(default_factory=dict)  # where the loops come from the IR
    sites: list[Site] = field(default_factory=list)  # of buffers, in program order
    scalar_sites: list[Site] = field(default_factory=list)
    unknowns: dict[str, UnknownInteger] = field(default_factory=dict)
    free: dict[Var, str] = field(default_factory=dict)  # the unknowns of scalar parameters
    requirements: list[Requirement] = field(default_factory=list)
    divides_floats: bool = False
    may_overflow: bool = False  # it has int64 arithmetic, which is taken to be exact
