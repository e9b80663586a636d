"""Drop the parts of a condition that its other parts make needless, going by their form alone.

k != 1 and k == 2                               is      k == 2
(n == 1 or d == 1) and (d == 1 or n == 1)       is      n == 1 or d == 1
"""

from .conditions import Condition, Junction, Relation, join

_MAX_SIZE = 32  # every part meets every other


def absorb(condition: Condition) -> Condition:
    if isinstance(condition, Relation) or condition.size > _MAX_SIZE:
        return condition

    def covers(part: Condition, other: Condition) -> bool:
        return _implies(part, other) if condition.op == "and" else _implies(other, part)

    kept: list[Condition] = []
    for part in map(absorb, condition.parts):
        if not any(covers(earlier, part) for earlier in kept):
            kept = [*(earlier for earlier in kept if not covers(part, earlier)), part]
    return join(condition.op, kept)


def _implies(a: Condition, b: Condition) -> bool:
    if isinstance(a, Junction) and a.op == "or":
        return all(_implies(part, b) for part in a.parts)
    if isinstance(b, Junction):
        return (all if b.op == "and" else any)(_implies(a, part) for part in b.parts)
    if isinstance(a, Junction):
        return any(_implies(part, b) for part in a.parts)
    if a.poly.terms != b.poly.terms:
        return False
    gap = b.poly.constant - a.poly.constant  # b's polynomial, where a's is 0
    if a.op == ">=":
        return gap >= 0 if b.op == ">=" else b.op == "!=" and gap > 0
    if a.op == "==":
        return gap >= 0 if b.op == ">=" else (gap == 0) == (b.op == "==")
    return a == b
