"""Finds which writes can supply the value that a read sees.

A write *may* supply it if the two can touch one element in that order. It does not if another write
*must* touch the element between them. Only writes that we can prove to happen hide an earlier one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import symshape_solver as solver
from symshape_solver import FALSE, ZERO, Atom, Condition, Poly, Quotient, Symbol, all_of, compare

from ...ir.buffer import Buf
from ..questions.analyser import Analyser, Conflict
from ..trace.sites import LOCAL_PREFIX, Site, counter_name, on_sizes_alone
from .dependences import orderings

_MAX_HIDERS = 32

_Equation = tuple[Poly, Poly]


def suppliers(
    analyser: Analyser, read: Site, writes: Sequence[Site], *, in_order: bool
) -> Iterator[Site]:
    """Yield those that can, of the writes to the read's storage, which are in program order."""
    before = [write for write in writes if write.order < read.order]
    for write in _not_overwritten(analyser, read, writes, before):
        after = [other for other in writes if other.order > write.order][:_MAX_HIDERS]
        for conflict in orderings(analyser, write, read, in_order=False):
            if conflict.order == "<" and in_order and not write.loops[conflict.shared].axis:
                continue
            hidden = _hidden(analyser, conflict, before[-_MAX_HIDERS:], after)
            question = all_of((conflict.question, *(~condition for condition in hidden)))
            if analyser.ask(question, conflict.shared).status != "unsat":
                yield write
                break


def unwritten(analyser: Analyser, read: Site, writes: Sequence[Site]) -> Condition:
    """The result holds at least wherever none of these stores has written the read's element."""
    if isinstance(read.target, Buf) and _written_at_any_index(analyser, read, writes):
        return FALSE
    path, gaps = analyser.path(read), []
    for cover in _earlier_covers(analyser, read, writes):
        # Each part is far easier to prove than all of them at once.
        gaps.append(
            ~all_of(part for part in solver.conjuncts(cover) if not analyser.implies(path, part))
        )
        if gaps[-1] is FALSE:
            return FALSE
    return all_of((*path, *gaps))


def _earlier_covers(analyser: Analyser, read: Site, writes: Sequence[Site]) -> Iterator[Condition]:
    for write in sorted(writes, key=lambda write: write.order > read.order)[:_MAX_HIDERS]:
        common = write.common_depth(read)
        if write.order < read.order:
            yield _covers(analyser, write, common, read.element)
        for loop in write.loops[read.private_depth : common]:
            if loop.in_step or not loop.axis:
                yield _covers(analyser, write, loop.depth - 1, read.element, ahead_of=read)


def _written_at_any_index(analyser: Analyser, read: Site, writes: Sequence[Site]) -> bool:
    """Prove more, with fewer divisions: an index that divides becomes any index in bounds."""
    assert isinstance(read.target, Buf)
    path, element = analyser.path(read), list(read.element or ())
    free, limits = {}, []
    for at, (index, dim) in enumerate(zip(element, read.target.dims, strict=False)):
        inside = compare(index, ">=", 0), compare(index, "<", dim._poly)
        if quotients_in(index) and all(analyser.implies(path, end) for end in inside):
            free[name := f"{LOCAL_PREFIX}index {at}"] = 0, inf
            element[at] = solver.symbol(name)
            limits.append(compare(element[at], "<", dim._poly))

    def holds(claim: Condition) -> bool:
        facts, question = analyser.posed(all_of((*limits, *path, ~claim)), 0)
        facts = facts.declaring(free)
        found = solver.satisfy(facts, question, analyser.budget, solver.Effort.SEARCH, small=False)
        return found.status == "unsat"

    covers = _earlier_covers(analyser, replace(read, element=tuple(element)), writes)
    return bool(free) and any(all(map(holds, solver.conjuncts(cover))) for cover in covers)


def quotients_in(index: Poly) -> list[Atom]:
    """List the quotients that differ from instance to instance."""
    quotients = (atom for atom in index.atoms() if isinstance(atom, Quotient))
    return [atom for atom in quotients if not on_sizes_alone(solver.from_atom(atom))]


def unnested(analyser: Analyser, element: tuple[Poly, ...]) -> tuple[Poly, ...]:
    """Write `x//(a*b)` for `x//a//b`, where b >= 0, so that one digit has one spelling."""

    def merged(atom: Atom) -> Poly | None:
        if not isinstance(atom, Quotient) or analyser.facts.interval(atom.divisor)[0] < 0:
            return None
        return solver.merge_nested_quotient(atom.numerator.replace(merged), atom.divisor)

    return tuple([index.replace(merged) for index in element])


def _not_overwritten(
    analyser: Analyser, read: Site, writes: Sequence[Site], before: Sequence[Site]
) -> Iterator[Site]:
    """Drop writes that a later one overwrites, so that a read is not compared with them all."""
    in_step = any(loop.in_step for loop in read.loops)
    for latest in () if in_step else reversed(before[-_MAX_HIDERS:]):
        depth = latest.common_depth(read)
        if analyser.implies(analyser.path(read), _covers(analyser, latest, depth, read.element)):
            # What remains: writes from that one on, and those that share a deeper loop with either.
            return (
                write
                for write in writes
                if latest.order <= write.order < read.order
                or max(write.common_depth(read), write.common_depth(latest)) > depth
            )
    return iter(writes)


def _hidden(
    analyser: Analyser, conflict: Conflict, before: Sequence[Site], after: Sequence[Site]
) -> Iterator[Condition]:
    """Yield where each write that falls between the two must touch their element."""
    write, read, shared = conflict.first, conflict.second, conflict.shared
    carried = conflict.gap is not None
    if carried and write.loops[shared].in_step:  # one thread's steps interleave with the other's
        return
    element = write.element
    if not element:  # it writes the whole buffer, so the read says which element matters
        element = read.element and tuple(analyser.second(index, shared) for index in read.element)
    for other in after:  # in the rest of the write's own iteration
        depth = other.common_depth(write)
        if depth > shared:
            yield _covers(analyser, other, depth, element)
    for other in before:  # earlier in the read's own iteration
        depth = other.common_depth(read)
        between = not carried and other.order > write.order and other.common_depth(write) == shared
        if depth > shared or between:
            yield analyser.second(_covers(analyser, other, depth, read.element), shared)


def _covers(
    analyser: Analyser,
    write: Site,
    depth: int,
    element: tuple[Poly, ...] | None,
    ahead_of: Site | None = None,
) -> Condition:
    """Say where the write touches the element, in this iteration of its first `depth` loops.

    We name an instance that should, and give the condition that it does. A poor choice only makes
    the condition false, so it is safe to guess: the counters are the element's digits.

    `ahead_of` is a site that shares the next loop too. The write must then come in an earlier
    iteration of that loop, or, if its iterations are threads, in an earlier phase.
    """
    path = list(analyser.path(write))
    names = {name for part in (*path, *(write.element or ())) for name in part.symbols}
    if any(analyser.depths[name] > depth for name in names & analyser.program.unknowns.keys()):
        return FALSE
    if element is None and write.element is not None:
        return FALSE
    chosen = {Symbol(counter_name(loop.depth)): ZERO for loop in write.loops[depth:]}
    in_step = ahead_of is not None and write.loops[depth].in_step
    if ahead_of and in_step:  # where the element leaves it open, in the same round of a loop
        common = write.loops[depth : write.common_depth(ahead_of)]
        chosen |= {Symbol(counter_name(at.depth)): at.counter for at in common if not at.in_step}
    indices, values = (unnested(analyser, each or ()) for each in (write.element, element))
    wanted = list(zip(indices, values, strict=False))
    equations = wanted + [(part.poly, ZERO) for part in path if part.op == "=="]
    _solve_digits(chosen, equations, partial(analyser.implies, path))
    needs = [compare(value, ">=", 0) for value in chosen.values()]
    needs += [solver.substitute_in(part, chosen) for part in path]
    needs += [solver.zero(solver.substitute(index, chosen) - value) for index, value in wanted]
    if ahead_of:
        mine, theirs = (s.phase if in_step else s.loops[depth].counter for s in (write, ahead_of))
        needs.append(compare(solver.substitute(mine, chosen), "<", theirs))
    return all_of(needs)


def _solve_digits(
    chosen: dict[Symbol, Poly], equations: list[_Equation], holds: Callable[[Condition], bool]
) -> None:
    """Choose counters so that each left side equals its right. `holds` proves on the write's path.

    A quotient of counters is a digit like a counter, and its remainder waits until it is known:
    from `v//d == a` and `v - d*(v//d) == b` comes `v = a*d + b`.
    """
    unsolved = set(chosen)
    quotients: dict[Atom, Poly] = {}

    def is_open(atom: Atom) -> bool:
        is_digit = isinstance(atom, Symbol | Quotient) and atom not in quotients
        return is_digit and not unsolved.isdisjoint(atom.symbols)

    def awaited(index: Poly) -> list[Atom]:
        """List the quotients that it subtracts from something else that is unknown."""
        digits = _digits(index, is_open)
        subtracted = (d.lone_atom for d, s in digits.items() if s.all_terms()[-1][1] < 0)
        return [atom for atom in subtracted if isinstance(atom, Quotient) and len(digits) > 1]

    rounded_down: list[_Equation] = []  # for the counters of a quotient that has no remainder
    while unsolved and (pending := equations or rounded_down):
        equation = min(pending, key=lambda equation: bool(awaited(equation[0])))
        pending.remove(equation)
        index, wanted = equation
        quotients.update(dict.fromkeys(awaited(index), ZERO))
        digits = {d: s for d, s in _digits(index, is_open).items() if s.symbols.isdisjoint(chosen)}
        others = index - solver.total(digit * stride for digit, stride in digits.items())
        wanted -= solver.substitute(others, {**chosen, **quotients})
        for digit in _by_significance(digits, holds):
            value = solver.floor_divide(wanted, digits[digit])
            wanted -= value * digits[digit]
            if isinstance(atom := digit.lone_atom, Symbol):
                chosen[atom] = value
                unsolved.remove(atom)
            elif isinstance(atom, Quotient):
                quotients[atom] = value
                rounded_down.append((atom.numerator, value * atom.divisor))
            else:
                equations.append((digit, value))


def _digits(index: Poly, is_open: Callable[[Atom], bool]) -> dict[Poly, Poly]:
    """Find the unknown parts of an index, with their strides. `4*(v % d) + v//d` has two."""
    digits = {}
    for atom in index.atoms():
        if isinstance(atom, Quotient) and is_open(atom):
            units = (a for a in atom.numerator.atoms() if atom.numerator.split(a)[0] == solver.ONE)
            stride = next((index.split(a)[0] for a in units if is_open(a)), ZERO)
            remainder = atom.numerator - atom.divisor * solver.from_atom(atom)
            if stride != ZERO and atom in (rest := index - stride * remainder).atoms():
                digits[remainder], index = stride, rest
    return digits | {solver.from_atom(a): index.split(a)[0] for a in index.atoms() if is_open(a)}


def _by_significance(digits: dict[Poly, Poly], holds: Callable[[Condition], bool]) -> list[Poly]:
    """Sort by stride. Where that leaves it open, a digit goes before all that stay below it."""

    def magnitude(digit: Poly) -> tuple[int, ...]:
        return digits[digit].degree, digits[digit].step, abs(digits[digit].constant)

    def outranked(digit: Poly) -> int:
        return sum(
            holds(compare(d * s, "<", digits[digit])) for d, s in digits.items() if d != digit
        )

    ranked = sorted(digits, key=magnitude, reverse=True)
    strides = set(digits.values())
    is_open = len(strides) < len(digits) or (
        len(strides - {solver.ONE}) > 1 and any(stride.terms for stride in strides)
    )
    return sorted(ranked, key=outranked, reverse=True) if is_open else ranked
