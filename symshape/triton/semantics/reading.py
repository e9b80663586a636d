"""The state of one pass over a kernel, in one case. Every operation takes it first."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import symshape_solver as solver
from symshape_solver import EVERYTHING, FALSE, TRUE, Condition, Interval, Poly, all_of, compare

from ...errors import InvalidError
from ...ir.expr import Position
from .cases import Case
from .memory import ArgumentMemory
from .records import PROPERTIES, Effect, Omission, PointerAccess, Property, Record, Use, Violation
from .values import Function, Hazard, Shape, Term, Value, divisors, leaves
from .variables import Variables

_MAX_ENUMERATED = 128


class Unmodelled(Exception):
    """A construct leaves none of the kernel certain. The text names it and its line."""


class Refused(Exception):
    """A `static_assert` fails throughout the case, so the compiler stops there."""


class Reading:
    """`path` holds wherever the statement at hand runs, and `compiled` wherever it is compiled."""

    run: Callable[[Function, Sequence[Value]], Value]  # for operations that take a function

    def __init__(
        self, case: Case, variables: Variables, memory: ArgumentMemory, start: Position
    ) -> None:
        self.case, self.variables, self.memory, self.position = case, variables, memory, start
        self.record = Record()
        self.path: tuple[Condition, ...] = ()
        self.compiled: Condition = TRUE
        self.loops: tuple[Poly, ...] = ()
        self.phase = solver.ZERO
        self.loop_entered = 0  # the length of the path at the head of the innermost loop
        self.static_loops = 0  # those that are read for any iteration, and not unrolled
        self.in_trial = False
        self.tracks_hazards = True  # a trial that looks for closed forms has no use for them
        self.losses = 0  # how often a value has become unknown
        self._definitions: dict[int, tuple[Value, tuple[Condition, ...], tuple[Poly, ...]]] = {}
        self._used: set[object] = set()
        self._functions: dict[Hashable, int] = {}

    def cause(self, what: str) -> str:
        return f"{what} at line {self.position.line}"

    def unmodelled(self, what: str) -> Unmodelled:
        return Unmodelled(self.cause(what))

    # What the compiler knows

    def can_decide(self, value: Poly | Condition) -> bool:
        """Return whether it depends on the sizes alone."""
        return not self.variables.behind((value,))

    def decide(self, condition: Condition) -> bool:
        """Return the truth of what Triton knows while compiling. This may split the case."""
        if self.variables.evident(condition):
            return True
        if self.can_decide(condition):
            return self.case.decide(condition, self.variables.budget)
        settled = self.variables.settled(condition)
        if settled is not TRUE and settled is not FALSE:
            raise self.unmodelled("a constexpr that the sizes do not settle")
        return settled is TRUE

    def concrete(self, number: Poly) -> int | None:
        """Return a constexpr's value, with a case for each, or None if it has too many."""
        if not number.terms:
            return number.constant
        low, high = self.variables.interval(number)
        if high - low < _MAX_ENUMERATED and self.can_decide(number):
            for value in range(int(low), int(high)):
                if self.decide(compare(number, "==", value)):
                    return value
            return int(high)
        return None

    def forbid(self, fault: Condition, complaint: str, *shown: Poly) -> None:
        """Triton does not compile the kernel where the fault holds."""
        when = all_of((self.compiled, fault))
        if when is not FALSE and not self.variables.evident(~fault):
            violation = Violation(self.position, (), when, complaint, shown, in_programs=False)
            self.record.violations.append(violation)

    def require(self, holds: Condition, complaint: str, *shown: Poly) -> None:
        """`forbid` the contrary, and assume that it holds, since what follows needs that."""
        if holds is FALSE and self.compiled is TRUE and not any(value.terms for value in shown):
            raise InvalidError(complaint.format(*(value.constant for value in shown)))
        if not self.variables.evident(holds):
            self.forbid(~holds, complaint, *shown)
            self.assume(~self.compiled if holds is FALSE else holds)

    # Where the program is

    @property
    def is_dead(self) -> bool:
        return FALSE in self.path

    def assume(self, condition: Condition) -> None:
        self.path = self.path if condition is TRUE else (*self.path, condition)

    @contextmanager
    def only_if(self, condition: Condition) -> Iterator[None]:
        path = self.path
        self.assume(condition)
        yield
        self.path = path

    def note_definitions(self, values: Iterable[Value]) -> None:
        """Call it before a branch or a loop, with the values that were made outside that."""
        for value in leaves(*values):
            self._definitions.setdefault(id(value), (value, self.path, self.loops))

    @contextmanager
    def at_definition(self, value: Value) -> Iterator[None]:
        """Go back to the path and the loops that a value was computed in."""
        here = self.path, self.loops
        _, self.path, self.loops = self._definitions.get(id(value), (value, *here))
        yield
        self.path, self.loops = here

    def settled(self, condition: Condition) -> Condition:
        """A value is used only on the path that computed it, so that path may settle its form."""
        return self.variables.settled_on(self.path, condition)

    @contextmanager
    def trial(self, *, for_hazards: bool = False) -> Iterator[None]:
        """What is recorded in here is dropped."""
        kept = self.record, self._used, self.path, self.phase
        self.record, self._used = Record(given=kept[0].given, trusted=kept[0].trusted), set()
        outer = self.in_trial, self.tracks_hazards
        self.in_trial, self.tracks_hazards = True, for_hazards
        try:
            yield
        finally:
            self.record, self._used, self.path, self.phase = kept
            self.in_trial, self.tracks_hazards = outer

    # Values that are not followed

    def opaque(
        self, cause: str, shape: Shape = (), span: Interval = EVERYTHING, *, is_data: bool = False
    ) -> Poly:
        """Make an integer that may differ in each program, iteration and lane."""
        variables = self.variables
        indices = (*variables.programs, *self.loops, *variables.lanes(shape))
        return variables.opaque(cause, indices, span, is_data=is_data)

    def flag(self, cause: str, shape: Shape = (), *, is_data: bool = False) -> Condition:
        return compare(self.opaque(cause, shape, (0, 1), is_data=is_data), ">", 0)

    def term(self, function: Hashable, *operands: Term | Poly) -> Term:
        """Make data that is a function of the operands alone."""
        places: dict[Poly, int] = {}
        structure = [
            (operand.function, *(places.setdefault(a, len(places)) for a in operand.arguments))
            if isinstance(operand, Term)
            else places.setdefault(operand, len(places))
            for operand in operands
        ]
        number = self._functions.setdefault((function, *structure), len(self._functions))
        return Term(number, tuple(places))

    def fresh_term(self, *varying: Poly) -> Term:
        """Make data that equals no other, and may differ in each iteration and with `varying`."""
        return self.term(object(), *self.loops, *varying)

    # Recording

    def access(
        self,
        effect: Effect,
        pointer: str,
        offset: Poly,
        shape: Shape,
        mask: Condition,
        stored: Term | None,
        may_wrap: bool,
    ) -> None:
        if (when := all_of((*self.path, mask))) is not FALSE:
            place = self.position, self.loops, when
            access = PointerAccess(
                *place, effect, pointer, offset, shape, self.phase, stored, may_wrap
            )
            self.record.accesses.append(access)

    def use(self, hazards: Iterable[Hazard], where: Condition = TRUE) -> None:
        """A value decides an address, a mask, a branch or a loop's limit in these lanes."""
        for hazard in hazards:
            self._use(hazard, where, "well_formed" if hazard.kind == "divisor" else "no_overflow")

    def use_as_data(self, hazards: Iterable[Hazard], where: Condition = TRUE) -> None:
        """Data may wrap, but it may not come from a division by zero."""
        self.use(divisors(hazards), where)

    def rest_on(self, hazards: Iterable[Hazard], where: Condition) -> None:
        """What was shown of a value's form says nothing of the real one if it has wrapped."""
        for hazard in hazards:
            self._use(hazard, where, "well_formed")

    def _use(self, hazard: Hazard, where: Condition, check: Property) -> None:
        when = all_of((*self.path, where, hazard.when))
        key = self.loops, when, hazard.kind, hazard.value, check
        if when is not FALSE and key not in self._used:
            self._used.add(key)
            self.record.uses.append(Use(hazard.position, self.loops, when, hazard, check))

    def violate(self, fault: Condition, complaint: str, *shown: Poly) -> None:
        """The program breaks its word to the compiler wherever the fault holds."""
        if (when := all_of((*self.path, fault))) is not FALSE:
            violation = Violation(self.position, self.loops, when, complaint, shown)
            self.record.violations.append(violation)

    def omit(self, cause: str, *checks: Property, reads: bool = False) -> None:
        """Record that these checks can't be proved, or that none can if none is named."""
        self.losses += 1
        if not self.is_dead:
            self.record.omissions.append(Omission(cause, checks or PROPERTIES, reads))

    def take_as_given(self, fact: str) -> None:
        self.record.given[fact] = None
