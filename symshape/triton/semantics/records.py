"""What reading a kernel gives: its accesses, what it demands, and what was left out."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from symshape_solver import Condition, Poly

from ...errors import InvalidError
from ...ir.expr import Position
from .values import Hazard, Shape, Term

Property = Literal["in_bounds", "race_free", "lane_race_free", "no_overflow", "well_formed"]
PROPERTIES: tuple[Property, ...] = get_args(Property)

Effect = Literal["load", "store", "atomic"]


@dataclass(frozen=True, eq=False)
class KernelEvent:
    """It happens in each iteration of the `loops`, and in each lane, where `when` holds."""

    position: Position
    loops: tuple[Poly, ...]
    when: Condition


@dataclass(frozen=True, eq=False)
class PointerAccess(KernelEvent):
    """`phase` counts the barriers that the program has passed. A store has its `stored` term."""

    effect: Effect
    pointer: str
    offset: Poly
    shape: Shape
    phase: Poly
    stored: Term | None
    may_wrap: bool  # on the way to what is stored, so that its term may be wrong


@dataclass(frozen=True, eq=False)
class Use(KernelEvent):
    """A value is used, so a hazard behind it must not come true."""

    hazard: Hazard
    check: Property


@dataclass(frozen=True, eq=False)
class Violation(KernelEvent):
    """Triton forbids this, so `when` must never hold.

    `complaint` has a `{}` for each of the `shown` values. One that is not `in_programs` is found
    before any program runs.
    """

    complaint: str
    shown: tuple[Poly, ...] = ()
    in_programs: bool = True


@dataclass(frozen=True)
class Omission:
    """Something is not modelled, and that keeps these checks from being proved.

    One that only `reads` cannot race in a kernel that writes nothing.
    """

    cause: str
    checks: tuple[Property, ...] = PROPERTIES
    reads: bool = False


@dataclass
class Record:
    """`given` has the facts that were assumed, in words, and `trusted` the promised arguments.

    If Triton does not compile the kernel, there is an `error`, or a `static_assert` has `refused`.
    """

    accesses: list[PointerAccess] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    unknown_calls: list[str] = field(default_factory=list)
    given: dict[str, None] = field(default_factory=dict)
    typed: list[Condition] = field(default_factory=list)  # each argument has the type it was given
    trusted: set[str] = field(default_factory=set)
    early_loads: list[PointerAccess] = field(default_factory=list)  # of what is written later
    error: InvalidError | None = None
    refused: bool = False

    @property
    def written(self) -> set[str]:
        """Name the pointers that are written through."""
        return {access.pointer for access in self.accesses if access.effect != "load"}
