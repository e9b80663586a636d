"""Which writes can supply the value that a read sees.

A write *may* supply it if the two can touch one element in that order. It does not if another write
*must* touch the element between them. Only writes that we can prove to happen hide an earlier one.
"""

from collections.abc import Iterator, Sequence
from typing import TypeGuard

from symshape_solver.arithmetic import floor_divide, substitute, substitute_in
from symshape_solver.conditions import FALSE, Condition, Relation, all_of, compare, zero
from symshape_solver.poly import ZERO, Poly, Symbol

from .conflicts import Conflict, Oracle
from .dependences import orderings
from .sites import Site, counter_name

_MAX_HIDERS = 32


def suppliers(
    oracle: Oracle, read: Site, writes: Sequence[Site], *, in_order: bool
) -> Iterator[Site]:
    """Of the writes to the read's buffer, in program order."""
    before = [write for write in writes if write.order < read.order]
    for write in _not_surely_hidden(oracle, read, writes, before):
        after = [other for other in writes if other.order > write.order][:_MAX_HIDERS]
        for conflict in orderings(oracle, write, read, in_order=False):
            if conflict.order == "<" and in_order and not write.loops[conflict.shared].stmt.axis:
                continue
            hidden = _hidden(oracle, conflict, before[-_MAX_HIDERS:], after)
            question = all_of((conflict.question, *(~condition for condition in hidden)))
            if oracle.ask(question, conflict.shared).status != "unsat":
                yield write
                break


def unwritten(oracle: Oracle, read: Site, writes: Sequence[Site]) -> Condition:
    """Holds at least wherever none of these stores has touched the read's element before it."""
    covers: list[Condition] = []
    for write in sorted(writes, key=lambda write: write.order > read.order)[:_MAX_HIDERS]:
        common = write.common_depth(read)
        if write.order < read.order:
            covers.append(_covers(oracle, write, common, read.element))
            if oracle.implies(oracle.path(read), covers[-1]):
                return FALSE
        for loop in write.loops[read.private_depth : common]:
            if loop.in_step or not loop.stmt.axis:
                covers.append(_covers(oracle, write, loop.depth - 1, read.element, ahead_of=read))
    return all_of((*oracle.path(read), *(~cover for cover in covers)))


def _not_surely_hidden(
    oracle: Oracle, read: Site, writes: Sequence[Site], before: Sequence[Site]
) -> Iterator[Site]:
    """Spares a long run of statements from comparing each read with every earlier write."""
    in_step = any(loop.in_step for loop in read.loops)
    for latest in () if in_step else reversed(before[-_MAX_HIDERS:]):
        depth = latest.common_depth(read)
        if oracle.implies(oracle.path(read), _covers(oracle, latest, depth, read.element)):
            # What remains: writes from that one on, and those that share a deeper loop with either.
            return (
                write
                for write in writes
                if latest.order <= write.order < read.order
                or max(write.common_depth(read), write.common_depth(latest)) > depth
            )
    return iter(writes)


def _hidden(
    oracle: Oracle, conflict: Conflict, before: Sequence[Site], after: Sequence[Site]
) -> Iterator[Condition]:
    """For the writes that fall between the two, where each surely touches their element."""
    write, read, shared = conflict.first, conflict.second, conflict.shared
    carried = conflict.gap is not None
    if carried and write.loops[shared].in_step:  # one thread's steps interleave with the other's
        return
    for other in after:  # in the rest of the write's own iteration
        depth = other.common_depth(write)
        if depth > shared:
            yield _covers(oracle, other, depth, write.element or _as_first(read, shared, oracle))
    for other in before:  # earlier in the read's own iteration
        depth = other.common_depth(read)
        between = not carried and other.order > write.order and other.common_depth(write) == shared
        if depth > shared or between:
            yield oracle.second_if(_covers(oracle, other, depth, read.element), shared)


def _as_first(read: Site, shared: int, oracle: Oracle) -> tuple[Poly, ...] | None:
    return None if read.element is None else tuple(oracle.second(p, shared) for p in read.element)


def _covers(
    oracle: Oracle,
    write: Site,
    depth: int,
    element: tuple[Poly, ...] | None,
    ahead_of: Site | None = None,
) -> Condition:
    """Where, in the current iteration of its first `depth` loops, the write touches the element.

    We name an instance that should, and give the condition that it does. A poor choice only makes
    the condition false, so it is safe to guess: the counters are the element's digits.

    `ahead_of` is a site that shares the next loop too. The write must then come in an earlier
    iteration of that loop, or, if its iterations are threads, in an earlier phase.
    """
    path = list(oracle.path(write))
    names = {name for part in (*path, *(write.element or ())) for name in part.symbols}
    if any(oracle.depths[name] > depth for name in names & oracle.program.unknowns.keys()):
        return FALSE
    if element is None and write.element is not None:
        return FALSE
    chosen = {Symbol(counter_name(loop.depth)): ZERO for loop in write.loops[depth:]}
    in_step = ahead_of is not None and write.loops[depth].in_step
    if ahead_of and in_step:  # where the element leaves it open, in the same round of a loop
        common = write.loops[depth : write.common_depth(ahead_of)]
        chosen |= {Symbol(counter_name(at.depth)): at.counter for at in common if not at.in_step}
    wanted = list(zip(write.element or (), element or (), strict=False))
    _solve_digits(chosen, wanted + [(p.poly, ZERO) for p in path if _is_equation(p)])
    needs = [compare(value, ">=", 0) for value in chosen.values()]
    needs += [substitute_in(part, chosen) for part in path]
    needs += [zero(substitute(index, chosen) - value) for index, value in wanted]
    if ahead_of:
        mine, theirs = (s.phase if in_step else s.loops[depth].counter for s in (write, ahead_of))
        needs.append(compare(substitute(mine, chosen), "<", theirs))
    return all_of(needs)


def _is_equation(condition: Condition) -> TypeGuard[Relation]:
    return condition.op == "=="


def _solve_digits(chosen: dict[Symbol, Poly], equations: Sequence[tuple[Poly, Poly]]) -> None:
    """Choose counters so that each left side equals its right, those of larger strides first."""
    unsolved = list(chosen)
    for index, wanted in equations:
        strides = {c: index.split(c)[0] for c in unsolved if c in index.atoms()}
        usable = [c for c in strides if strides[c].symbols.isdisjoint(chosen)]
        usable.sort(key=lambda c: (strides[c].degree, strides[c].step, abs(strides[c].constant)))
        chosen.update(dict.fromkeys(usable, ZERO))
        for counter in reversed(usable):
            chosen[counter] = floor_divide(wanted - substitute(index, chosen), strides[counter])
            unsolved.remove(counter)
