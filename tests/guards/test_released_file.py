"""A file that `to_json` wrote in symshape 0.1.0 keeps its meaning. Never write it anew."""

from itertools import product
from pathlib import Path

from symshape import GuardSet

TEXT = Path(__file__).with_name("written_by_0_1_0.json").read_text("utf-8")
NAMES = ("n", "L['x'].size()[0]", "for", "next_power_of_2")  # The last is now a function too.


def traced(n, x, d, p):
    """These are the ranges, the assumption and the branches that made the file."""
    return (
        (1 <= n <= 14 and x >= 0 and p <= 3 and x <= n + 1)
        and (x != 0 and n % x != 1)
        and (n + 7) // 8 * 8 - n < 7
        and (d != 0 and n // d < 5)
        and (d % 4 != 2 or not p > 0)
        and max(n, 2 * x) - min(p, d) > abs(d)
        and (n & ~3 if x > 2 else n >> 1) >= p**2 - 3
        and (n > 3) ^ (d > 2)
        and (p != 2 or d * x > -(n << 1))
    )


def test_it_accepts_the_same_points():
    guards, module, outcomes = GuardSet.from_json(TEXT), {}, set()
    exec(guards.to_python(), module)
    for point in product(range(16), range(-1, 7), range(-5, 6), range(-3, 5)):
        passes = guards.failed_guard(dict(zip(NAMES, point, strict=True))) is None
        assert passes == module["check"](*point) == traced(*point), point
        outcomes.add(passes)
    assert outcomes == {True, False}


def test_it_is_written_back_as_it_was():
    assert GuardSet.from_json(TEXT).to_json() == TEXT
