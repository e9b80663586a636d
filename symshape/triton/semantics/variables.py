"""The symbols that stand for what varies within a launch, and what is always true of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import symshape_solver as solver
from symshape_solver import FALSE, ONE, TRUE, ZERO, Condition, Interval, Poly, compare, remainder

_PREFIX = f"{solver.INTERNAL}kernel "
_SIGN_SHARE = 0.1  # of the budget


class Range(NamedTuple):
    """This is a program id, a loop's variable, or a lane of the `axis` counted from the right."""

    name: str
    start: Poly
    stop: Poly
    step: Poly = ONE
    axis: int | None = None
    is_downward: bool = False

    def holds(self, value: Poly) -> list[Condition]:
        first, last = ("<=", ">") if self.is_downward else (">=", "<")
        return [compare(value, first, self.start), compare(value, last, self.stop)]


class Read(NamedTuple):
    """This is an integer in an argument that is never written, loaded where `when` holds."""

    target: int
    offset: Poly
    when: Condition
    low: Poly | None
    high: Poly | None
    span: Interval


class Opaque(NamedTuple):
    """This is any integer in `span`. Those of one `source` are equal where their `indices` are.

    It `is_data` if it comes from memory, so that only the user can say more of it.
    """

    source: int
    cause: str
    indices: tuple[Poly, ...]
    span: Interval
    is_data: bool = False
    undefined_at: int | None = None  # the line of a load whose dead lanes really hold anything


class Division(NamedTuple):
    """Its two results are `Range`s, of whose values only one pair solves the `equation`.

    As symbols they keep what the normal form would lose: that `x % d` is just a number below `d`.
    """

    dividend: Poly
    divisor: Poly
    quotient: Poly
    remainder: Poly

    @property
    def equation(self) -> Condition:
        return compare(self.dividend, "==", self.divisor * self.quotient + self.remainder)


Meaning = Range | Read | Opaque


class Variables:
    def __init__(self, facts: solver.Facts, grid: Iterable[Poly], budget: solver.Budget) -> None:
        self.meanings: dict[str, Meaning] = {}  # each after those that it depends on
        self.divisions: dict[str, Division] = {}  # under each of its results
        self.budget = budget
        self._digits: dict[tuple[Poly, Poly], tuple[Poly, Poly] | None] = {}
        self._symbols: dict[Meaning, Poly] = {}
        self._flags: dict[str, Condition] = {}
        self._ranges = dict(facts.ranges)
        self._sources = count()
        self._facts = facts
        self.known = solver.Reasoner.over(self._ranges, budget)
        self.grid = list(grid)
        self.programs = [self.new(Range(f"pid{n}", ZERO, size)) for n, size in enumerate(self.grid)]
        launched = (compare(*pair) for pair in zip(self.programs, "<<<", self.grid, strict=False))
        self.known = self.known.assuming((*facts.conditions, *launched))

    def new(self, meaning: Meaning) -> Poly:
        name = f"{_PREFIX}{len(self.meanings):06}"
        self.meanings[name], self._ranges[name] = meaning, self._span(meaning)
        return solver.symbol(name)

    def named(self, meaning: Meaning) -> Poly:
        if meaning not in self._symbols:
            self._symbols[meaning] = self.new(meaning)
        return self._symbols[meaning]

    def lanes(self, shape: tuple[Poly, ...]) -> tuple[Poly, ...]:
        axes = zip(shape, reversed(range(len(shape))), strict=True)
        return tuple(
            ZERO if size == ONE else self.named(Range("lane", ZERO, size, axis=axis))
            for size, axis in axes
        )

    def opaque(
        self, cause: str, indices: Iterable[Poly], span: Interval, *, is_data: bool = False
    ) -> Poly:
        return self.named(Opaque(next(self._sources), cause, tuple(indices), span, is_data))

    def undefined(self, cause: str, indices: Iterable[Poly], span: Interval, line: int) -> Poly:
        """Make an integer that a counterexample is free to choose."""
        return self.named(Opaque(next(self._sources), cause, tuple(indices), span, False, line))

    def uniform_flag(self, cause: str) -> Condition:
        """Make an unknown fact of the whole launch. One cause is one fact."""
        if cause not in self._flags:
            self._flags[cause] = compare(self.opaque(cause, (), (0, 1)), ">", 0)
        return self._flags[cause]

    def speaks_of_data(self, *parts: Poly | Condition) -> bool:
        """A loop's variable speaks of data if it starts from data, but not if it stops there."""
        names = {name for part in parts for name in part.symbols}
        pending = list(names)
        while pending:
            match self.meanings.get(name := pending.pop()):
                case Read() | Opaque(is_data=True):
                    return True
                case Range(start=start, step=step):
                    operands = self.divisions.get(name, (start, step))[:2]
                    new = {inner for part in operands for inner in part.symbols} - names
                    names |= new
                    pending += new
        return False

    def digits(self, x: Poly, d: Poly) -> tuple[Poly, Poly] | None:
        """Give symbols for `x//d` and `x % d` if they vary, and always `x >= 0` and `d >= 1`."""
        if (x, d) not in self._digits:
            self._digits[x, d] = self._new_digits(x, d) if d.terms else None
        return self._digits[x, d]

    def _new_digits(self, x: Poly, d: Poly) -> tuple[Poly, Poly] | None:
        meanings = [self.meanings[name] for name in self.behind((x, d))]
        if not meanings or not all(isinstance(meaning, Range) for meaning in meanings):
            return None
        if not (self._is_nonnegative(x) and self._is_nonnegative(d - 1)):
            return None
        if related := self._by_earlier_digits(x, d):
            return related
        own = self.meanings.get(str(x.lone_atom)) if x == solver.symbol(str(x.lone_atom)) else None
        rows = (
            solver.exact_quotient(own.stop, d)
            if isinstance(own, Range) and own.step == ONE
            else None
        )
        results = self.new(Range("quotient", ZERO, rows or x + 1)), self.new(Range("rest", ZERO, d))
        self.divisions.update({str(r.lone_atom): Division(x, d, *results) for r in results})
        return results

    def _by_earlier_digits(self, x: Poly, d: Poly) -> tuple[Poly, Poly] | None:
        """Make `i % w`, `i//w % h` and `i//(h*w)` digits of one number, in any order."""
        for dividend, divisor, quotient, rest in list(self.divisions.values()):
            if dividend == x and (more := solver.exact_quotient(d, divisor)):
                high, low = self._divided(quotient, more)  # x//(a*b) == x//a//b
                return high, low * divisor + rest
            if dividend == x and (fewer := solver.exact_quotient(divisor, d)):
                high, low = self._divided(rest, d)  # x//a == x//(a*b)*b + x % (a*b)//a
                return quotient * fewer + high, low
        whole, part = solver.divide(x, d)  # (d*a + b)//d == a + b//d
        if whole == ZERO or not self.divisions.keys() & part.symbols:
            return None
        if digits := solver.split_digits(x, d, self._is_nonnegative):
            return digits
        high, low = self._divided(part, d)
        return whole + high, low

    def _is_nonnegative(self, value: Poly) -> bool:
        return self.settled_on((), compare(value, ">=", 0)) is TRUE

    def _divided(self, x: Poly, d: Poly) -> tuple[Poly, Poly]:
        return self.digits(x, d) or (solver.floor_divide(x, d), remainder(x, d))

    def _span(self, meaning: Meaning) -> Interval:
        interval = self.known.interval
        match meaning:
            case Range(_, start, stop):
                low, high = (stop + 1, start) if meaning.is_downward else (start, stop - 1)
                span = interval(low)[0], interval(high)[1]
            case Read(low=least, high=most, span=typed):
                span = (
                    typed[0] if least is None else max(typed[0], interval(least)[0]),
                    typed[1] if most is None else min(typed[1], interval(most)[1]),
                )
            case Opaque(span=span):
                pass
        return solver.hull(span, (span[0], span[0])) if span[0] > span[1] else span

    def promises(self, name: str) -> list[Condition]:
        meaning = self.meanings[name]
        if not isinstance(meaning, Read):
            return []
        ends = zip((">=", "<="), (meaning.low, meaning.high), strict=True)
        return [compare(solver.symbol(name), op, end) for op, end in ends if end is not None]

    def equations(self, names: Iterable[str]) -> list[Condition]:
        return [self.divisions[name].equation for name in names if name in self.divisions]

    def behind(self, parts: Iterable[Poly | Condition]) -> list[str]:
        """List the variables that these depend on, each after those that it depends on."""
        found: set[str] = set()
        pending = list(parts)
        while pending:
            for name in pending.pop().symbols - found:
                if name in self.meanings:
                    found.add(name)
                    pending += self.divisions.get(name) or _parts(self.meanings[name])
        return sorted(found)

    def renaming(
        self,
        changes: Mapping[str, Poly],
        parts: Iterable[Poly | Condition],
        only_if: Condition = TRUE,
    ) -> dict[str, Poly]:
        """Extend the changes of lanes to whatever the parts load or divide at those lanes.

        What is promised of the new loads holds `only_if` that does.
        """
        values = dict(changes)
        for name in self.behind(parts):
            meaning = moved = self.meanings[name]
            if division := self.divisions.get(name):
                x, d = (solver.substitute(operand, values) for operand in division[:2])
                if (x, d) != division[:2]:
                    values[name] = self._divided(x, d)[solver.symbol(name) == division.remainder]
            elif isinstance(meaning, Read):
                offset = solver.substitute(meaning.offset, values)
                when = solver.substitute_in(meaning.when, values)
                when = solver.all_of((when, only_if)) if self.promises(name) else when
                moved = meaning._replace(offset=offset, when=when)
            elif isinstance(meaning, Opaque):
                indices = tuple(solver.substitute(at, values) for at in meaning.indices)
                moved = meaning._replace(indices=indices)
            if moved != meaning:
                values[name] = self.named(moved)
        return values

    def interval(self, value: Poly) -> Interval:
        """The normal form spells `x % 4` as `x - 4*(x//4)`, which plain intervals do not see."""
        low, high = self.known.interval(value)
        for (atom, *others), factor in reversed(value.terms):
            if isinstance(atom, solver.Quotient) and not others and not atom.divisor.terms:
                divisor = atom.divisor.constant
                if factor % divisor == 0:
                    times = -factor // divisor
                    rest = value - (atom.numerator - solver.from_atom(atom) * divisor) * times
                    least, most = self.interval(rest)
                    reach = times * (divisor - 1)
                    return max(low, least + min(0, reach)), min(high, most + max(0, reach))
        return low, high

    def evident(self, condition: Condition) -> bool:
        """Return whether intervals alone prove it."""
        return self.known.is_evident(condition)

    def rules_out(self, *conditions: Condition) -> bool:
        """Return whether it is proved that they never hold together."""
        return self.evident(~conditions[-1]) or self.known.assuming(conditions).is_contradictory

    def settled(self, condition: Condition) -> Condition:
        """Return TRUE or FALSE if it is proved so in every program, and otherwise the condition."""
        if self.evident(condition):
            return TRUE
        if self.evident(~condition):
            return FALSE
        if self.known.proves(condition):
            return TRUE
        return FALSE if self.known.proves(~condition) else condition

    def settled_on(self, path: Sequence[Condition], condition: Condition) -> Condition:
        """Do as `settled` does, for the programs and iterations on this path, with more effort."""
        if (quick := self.settled(condition)) is TRUE or quick is FALSE:
            return quick
        names = self.behind((*path, condition))
        ranges = ((solver.symbol(name), self.meanings[name]) for name in names)
        running = [end for at, kind in ranges if isinstance(kind, Range) for end in kind.holds(at)]
        facts = self._facts.declaring({name: self._ranges[name] for name in names})
        fails = solver.all_of((*running, *self.equations(names), *path, ~condition))
        share = solver.Budget(min(self.budget.timeout_ms * _SIGN_SHARE, self.budget.left_ms))
        outcome = solver.satisfy(
            facts, fails, share, solver.Effort.SEARCH | solver.Effort.Z3, small=False
        )
        return TRUE if outcome.status == "unsat" else condition


def _parts(meaning: Meaning) -> tuple[Poly | Condition, ...]:
    if isinstance(meaning, Range):
        return meaning.start, meaning.stop, meaning.step
    return (meaning.offset, meaning.when) if isinstance(meaning, Read) else meaning.indices
