import pytest
from hypothesis import given

from symshape_solver.terms.absorption import absorb
from symshape_solver.terms.poly import Point
from tests.oracles import points
from tests.strategies import COMPARISONS, condition, seeded

SQUARE = [Point(point) for point in points({name: {"min": -2, "max": 4} for name in "ab"})]


def similar_parts(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return f"{rng.choice('aab')} {rng.choice(COMPARISONS)} {rng.randint(0, 2)}"
    parts = (similar_parts(rng, depth - 1) for _ in range(rng.randint(2, 3)))
    return f"({rng.choice((' and ', ' or ')).join(parts)})"


@pytest.mark.parametrize(
    ("text", "shorter"),
    [
        ("b == 1 or (a != 1 and a == 2)", "b == 1 or a == 2"),
        ("(a == 1 or b == 1) and (b == 1 or a == 1)", "a == 1 or b == 1"),
        ("a > 3 or (a > 5 and b == 0)", "a > 3"),
        ("a > 3 and a != 4", "a > 3 and a != 4"),
    ],
)
def test_needless_parts_go(text, shorter):
    assert absorb(condition(text)) == condition(shorter)


@given(seeded(similar_parts))
def test_the_truth_is_kept(text):
    before = condition(text)
    after = absorb(before)
    assert all(after.evaluate(point) == before.evaluate(point) for point in SQUARE)
