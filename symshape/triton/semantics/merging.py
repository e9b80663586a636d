"""What a name holds after a branch of which both sides were read.

Only values of one kind and type merge. Triton refuses any others after a branch that it takes at
run time, and after one that it takes while compiling, the difference lives on.
"""

from symshape_solver import FALSE, TRUE, all_of, any_of

from . import integers
from .constexprs import same_element
from .data import lost
from .dtypes import Unstated
from .operators import select
from .reading import Reading
from .values import (
    Data,
    Function,
    Integer,
    Ints,
    Items,
    Named,
    Nothing,
    Pointers,
    Real,
    Specialisable,
    Tensor,
    Text,
    Tiled,
    Type,
    Value,
)


def is_same_constexpr(a: Value, b: Value) -> bool:
    """True is certain, and False is not."""
    match a, b:
        case Integer(), Integer():
            return a.is_bool == b.is_bool and a.value == b.value
        case (Real(float(x)), Real(y)) | (Text(x), Text(y)) | (Named(x), Named(y)):
            return x == y
        case Nothing(), Nothing():
            return True
        case Type(), Type():
            return vars(a) == vars(b)
        case Function(), Function():
            return a.node is b.node and a.closure is b.closure
    return False


def alike(r: Reading, a: Value, b: Value, *, at_run_time: bool) -> bool:
    """Return whether two tensors have one type. At run time they must, so it suffices they can."""
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)) or a.shape != b.shape:
        return False
    match a, b:
        case Ints(), Ints():
            same = same_element(r, a.element, b.element)
            if at_run_time and r.can_decide(same):
                r.forbid(~same, "a variable has two integer types, which Triton cannot merge")
            return same is TRUE or (at_run_time and same is not FALSE)
        case (Data(), Data()) | (Pointers(), Pointers()):
            return True
        case (Data(Unstated()), Ints()) | (Ints(), Data(Unstated())):
            return at_run_time
    return False


def merged(r: Reading, test: Ints, a: Value, b: Value, *, at_run_time: bool) -> Value | None:
    """Take `a` where the test holds, and `b` elsewhere. Return None if they are not alike."""
    if a is b or is_same_constexpr(a, b):
        return a
    if at_run_time:
        a, b = (_as_tensor(r, side) for side in (a, b))
    match a, b:
        case Items(left), Items(right) if len(left) == len(right) and a.fields == b.fields:
            pairs = zip(left, right, strict=True)
            items = [merged(r, test, *pair, at_run_time=at_run_time) for pair in pairs]
            known = tuple(item for item in items if item is not None)
            return Items(known, a.fields) if len(known) == len(items) else None
        case Tiled(), Tiled() if a.is_like(b):
            sides = zip(a.parts, b.parts, strict=True)
            return a.with_parts([merged(r, test, *two, at_run_time=at_run_time) for two in sides])
        case Integer(), Integer() if a.is_bool and b.is_bool:
            return Integer(any_of((all_of((test.truth, a.truth)), all_of((~test.truth, b.truth)))))
        case Integer(), Integer() if not (a.is_bool or b.is_bool):
            return Integer(integers.chosen(test.truth, a.number, b.number))
    return select(r, test, a, b) if alike(r, a, b, at_run_time=at_run_time) else None


def _as_tensor(r: Reading, value: Value) -> Value:
    if not isinstance(value, Specialisable):
        return value
    r.forbid(value.when, "an argument of 1 is a constexpr, so a branch or loop cannot change it")
    return value.tensor


def merged_or_lost(r: Reading, test: Ints, a: Value, b: Value, *, at_run_time: bool) -> Value:
    value = merged(r, test, a, b, at_run_time=at_run_time)
    if value is None:
        return lost(r, r.cause("a value whose type depends on the branch"), test, a, b)
    return value
