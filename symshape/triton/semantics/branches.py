"""`if`. One that Triton takes while compiling is a case; of any other, both sides are read."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from symshape_solver import FALSE, TRUE, Condition, all_of, any_of

from ...errors import InvalidError
from . import operators
from .constexprs import truth_of
from .data import lost_at_run_time
from .dtypes import BOOL
from .expressions import AstEvaluator
from .merging import merged, merged_or_lost
from .operators import held, resolved
from .reading import Reading, Unmodelled
from .values import Ints, Specialisable, Tensor, Unknown, Value, is_bound, is_static, leaves

Names = dict[str, Value]
Result = TypeVar("Result")


class BranchTest(NamedTuple):
    """Triton takes the branch while compiling where `is_static` holds."""

    holds: Condition
    is_static: Condition

    @property
    def at_run_time(self) -> bool:
        return self.is_static is FALSE

    @property
    def test(self) -> Ints:
        return Ints(self.holds, BOOL)

    def settled(self, r: Reading) -> BranchTest:
        """Split into a case where the test is static, and one where it is not."""
        return self._replace(is_static=TRUE if r.decide(self.is_static) else FALSE)


@lru_cache(maxsize=1024)
def results_in(node: ast.AST) -> int:
    return sum(isinstance(n, ast.Return) and n.value is not None for n in ast.walk(node))


def assigned_by(nodes: Iterable[ast.AST]) -> list[str]:
    names = (inner for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def run_time_truth(r: Reading, value: Value) -> Condition:
    test = operators.test(r, value)
    if any(size.terms or size.constant > 1 for size in test.shape):
        raise InvalidError("a branch needs a scalar, not a block; use a mask or `tl.where`")
    r.use(test.hazards)
    return r.variables.settled(test.truth)


def _fork(
    machine: AstEvaluator, node: ast.expr, *, needs_a_case: bool = False
) -> BranchTest | bool:
    """Return a bool if Triton compiles only one side, and we know which."""
    r, value, is_jitted = machine.r, machine.value(node), machine.frame.is_jitted
    machine.at(node)
    if isinstance(value, Specialisable):
        is_known = value.when in r.case.choices or ~value.when in r.case.choices
        if not (needs_a_case or is_known):
            return BranchTest(run_time_truth(r, value.tensor), value.when)
        value = resolved(r, value)
    if isinstance(value, Tensor):
        return BranchTest(run_time_truth(r, value), FALSE)
    if isinstance(value, Unknown) and is_jitted:
        holds = operators.test(r, value).truth
        return BranchTest(holds, TRUE if value.is_static else r.flag(value.cause))
    holds = truth_of(r, value)
    if r.can_decide(holds) or not is_jitted:
        return r.decide(holds)
    holds = r.variables.settled(holds)
    return holds is TRUE if holds in (TRUE, FALSE) else BranchTest(holds, TRUE)


def _both_sides(
    machine: AstEvaluator, fork: BranchTest, node: ast.If | ast.IfExp, work: Callable[[Any], Result]
) -> list[tuple[Result, Names, Condition]]:
    """Return each side's result, the names at its end, and where the program goes on from it."""
    r, frame, sides = machine.r, machine.frame, []
    path, compiled, before = r.path, r.compiled, frame.names
    if fork.is_static is not TRUE:
        r.note_definitions(before.values())
    for code, holds in ((node.body, fork.holds), (node.orelse, ~fork.holds)):
        frame.names = dict(before)
        r.assume(holds)
        r.compiled = all_of((compiled, any_of((~fork.is_static, holds))))
        try:
            result = work(code)
        except InvalidError as error:
            if r.can_decide(r.compiled):
                raise
            cause = str(error).splitlines()[0]
            raise Unmodelled(f"code that may not be compiled ({cause})") from None
        sides.append((result, frame.names, all_of(r.path[len(path) :])))
        r.path, r.compiled, frame.names = path, compiled, before
    return sides


def _joined(r: Reading, fork: BranchTest, a: Value, b: Value) -> Value:
    if r.can_decide(fork.is_static) and fork.is_static not in (TRUE, FALSE):
        value = merged(r, fork.test, a, b, at_run_time=False)
        if value is not None:
            return value
        if not any(isinstance(leaf, Unknown) for leaf in leaves(a, b)):
            fork = fork.settled(r)
    if fork.is_static is TRUE and fork.holds in (TRUE, FALSE):
        return a if fork.holds is TRUE else b
    return merged_or_lost(r, fork.test, a, b, at_run_time=fork.at_run_time)


def run_conditional(machine: AstEvaluator, node: ast.IfExp) -> Value:
    r, fork = machine.r, _fork(machine, node.test)
    if isinstance(fork, bool):
        return machine.value(node.body if fork else node.orelse)
    (a, *_), (b, *_) = _both_sides(machine, fork, node, machine.value)
    machine.at(node)
    for name in assigned_by((node.body, node.orelse)):  # the variable of a comprehension
        machine.frame.names[name] = _one_sided(r, name)
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
        if not r.can_decide(fork.is_static):
            return lost_at_run_time(r, r.cause("a choice that may be static"), fork.test, a, b)
        fork = fork.settled(r)
    if fork.at_run_time:
        a, b = held(r, a), held(r, b)
    return _joined(r, fork, a, b)


def run_if(machine: AstEvaluator, node: ast.If) -> None:
    r, frame = machine.r, machine.frame
    assigned = [assigned_by(body) for body in (node.body, node.orelse)]
    changed = list(dict.fromkeys(assigned[0] + assigned[1]))
    # Only a branch that is taken while compiling can change what is not a tensor.
    constexprs = [n for n in changed if is_bound(frame.names, n) and _has_constexpr(frame.names[n])]
    fork = _fork(machine, node.test, needs_a_case=bool(constexprs or results_in(node)))
    if isinstance(fork, bool):
        machine.block(node.body if fork else node.orelse)
        return
    frame.may_skip_code |= not fork.at_run_time and bool(results_in(node))
    sides = _both_sides(machine, fork, node, machine.block)
    ends = [end for _, _, end in sides]
    if ends != [fork.holds, ~fork.holds]:
        r.assume(any_of(ends))
    machine.at(node)
    names = frame.names = dict(frame.names)
    live = [side for _, side, end in sides if end is not FALSE]
    for name in changed if live else ():
        values = [side[name] for side in live if is_bound(side, name)]
        is_in_both = is_bound(names, name) or all(name in each for each in assigned)
        if name in constexprs and fork.is_static is not TRUE:
            if any(value is not names[name] for value in values):
                names[name] = Unknown(r.cause(f"`{name}`, a constexpr that a branch assigns,"))
        elif len(values) == 2:
            names[name] = _joined(r, fork, *values)
        elif values and len(live) == 1 and (is_in_both or fork.is_static is TRUE):
            names[name] = values[0]
        elif values and _is_one_choice(r, fork) and not machine.is_global(name):
            names[name] = values[0]  # wherever it is used, that side was compiled
        elif values:
            names[name] = _one_sided(r, name)


def _has_constexpr(value: Value) -> bool:
    return any(is_static(leaf) for leaf in leaves(value))


def _is_one_choice(r: Reading, fork: BranchTest) -> bool:
    """Return whether the compiler takes the branch once, and not in each static iteration."""
    return fork.is_static is TRUE and not r.static_loops


def _one_sided(r: Reading, name: str) -> Unknown:
    r.losses += bool(r.static_loops)
    return Unknown(r.cause(f"`{name}`, which only one side assigns,"), has_expired=True)
