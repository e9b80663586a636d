"""Operations that Python's own would answer by branching, and questions that never raise.

Each takes plain ints and bools too, and gives a plain one back when all its arguments are.
"""

from typing import overload

import symshape_solver as solver
from symshape_solver import TRUE, Poly, all_of, any_of, choose, maximum, minimum

from .partial import domain_of, restricted
from .values import (
    PLAIN_TYPES,
    BoolLike,
    IntLike,
    SymBool,
    SymInt,
    common_env,
    condition_of,
    lifted,
    poly_of,
    sym_bool,
    sym_int,
)


@overload
def sym_min(first: int, *others: int) -> int: ...  # type: ignore[overload-overlap]
@overload
def sym_min(first: IntLike, *others: IntLike) -> SymInt: ...
def sym_min(first: IntLike, *others: IntLike) -> SymInt | int:
    values = _operands((first, *others))
    return _like(values, minimum(map(poly_of, values)))


@overload
def sym_max(first: int, *others: int) -> int: ...  # type: ignore[overload-overlap]
@overload
def sym_max(first: IntLike, *others: IntLike) -> SymInt: ...
def sym_max(first: IntLike, *others: IntLike) -> SymInt | int:
    values = _operands((first, *others))
    return _like(values, maximum(map(poly_of, values)))


@overload
def next_power_of_2(n: int) -> int: ...  # type: ignore[overload-overlap]
@overload
def next_power_of_2(n: IntLike) -> SymInt: ...
def next_power_of_2(n: IntLike) -> SymInt | int:
    """Return the least power of two that is at least `n`, or 0 if `n <= 0`, as Triton's does."""
    return _like((n,), solver.next_power_of_2(poly_of(n)))


def sym_ite(condition: BoolLike, then: IntLike, otherwise: IntLike) -> IntLike:
    """Select `then` or `otherwise` without a branch. Two conditions give a condition."""
    read, then, otherwise = _operands((condition, then, otherwise))
    test = condition_of(read)
    if isinstance(condition, bool):
        return then if condition else otherwise
    env, domain = common_env(read, then, otherwise), domain_of(read, then, otherwise)
    if isinstance(then, SymBool | bool) and isinstance(otherwise, SymBool | bool):
        cases = (all_of((test, condition_of(then))), all_of((~test, condition_of(otherwise))))
        return restricted(sym_bool(any_of(cases), env), domain)
    chosen = choose(test, poly_of(then), poly_of(otherwise))
    return restricted(sym_int(chosen, env), domain)


def sym_not(condition: BoolLike) -> BoolLike:
    return ~condition if isinstance(condition, SymBool) else condition_of(condition) is not TRUE


def definitely_true(condition: BoolLike) -> bool:
    """True is a proof, and False means only "not proved". No guard is recorded."""
    claim, env = condition_of(condition), common_env(condition)
    return claim is TRUE or (env is not None and env._holds(claim))


def definitely_false(condition: BoolLike) -> bool:
    return definitely_true(sym_not(condition))


def guard_or_false(condition: BoolLike) -> bool:
    """Return `bool(condition)`, or False where that would raise for want of a hint."""
    claim, env = condition_of(condition), common_env(condition)
    return claim is TRUE or (env is not None and env._decide(claim) is True)


def guard_or_true(condition: BoolLike) -> bool:
    return not guard_or_false(sym_not(condition))


def _operands(values: tuple[IntLike, ...]) -> tuple[IntLike, ...]:
    """SymPy's values are read in the environment of the others."""
    for value in values:
        if type(value) not in PLAIN_TYPES and (env := common_env(*values)) is not None:
            return tuple([lifted(each, env) for each in values])
    return values


def _like(arguments: tuple[IntLike, ...], result: Poly) -> SymInt | int:
    for argument in arguments:
        if isinstance(argument, (SymInt, SymBool)):
            return restricted(sym_int(result, common_env(*arguments)), domain_of(*arguments))
    return result.constant
