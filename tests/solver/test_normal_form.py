import pytest
from hypothesis import assume, given

from symshape.syntax import normalise
from symshape.syntax.parser import parse
from symshape_solver.terms.atoms import compounds
from symshape_solver.terms.definedness import defined
from symshape_solver.terms.factors import content, divide, exact_quotient, primitive
from symshape_solver.terms.poly import ZERO, Point, constant, from_atom
from tests.oracles import points, value
from tests.strategies import NAMES, a_point, conditions, integers, poly

BOX = [Point(point) for point in points({name: {"min": -3, "max": 3} for name in NAMES})]


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a + (-a) % 8", "8*((a + 7)//8)"),
        ("a + (7 - a % 7) % 7", "7*((a + 6)//7)"),
        ("(8*a + b + 9)//4", "2*a + 2 + (b + 1)//4"),
        ("(6*a + 5)//9", "(2*a + 1)//3"),
        ("((a - 1)//2 - 1)//2", "(a - 3)//4"),
        ("(b - a//2)//3", "(2*b - a + 1)//6"),
        ("a//-3", "-((a + 2)//3)"),
        ("(a//b)//4", "a//(4*b)"),
        ("(a*c + b*c)//(a + b)", "c"),
        ("(a + b)//b", "a//b + 1"),
        ("(a*c)//(b*c)", "a//b"),
        ("(40*(a + 1)) % (19*(a + 1))", "2*a + 2"),
        ("(a + 1)//((a + 1)*(b + 1))", "1//(b + 1)"),
        ("max(a + 1, max(b, a + 3))", "max(b, a + 3)"),
        ("min(8, 8*a)", "8*min(a, 1)"),
        ("max(0, a - min(1, a))", "max(0, a - 1)"),
        ("b if a > 0 else b", "b"),
    ],
)
def test_equal_expressions_meet(text, same):
    assert poly(text) == poly(same)
    for point in BOX:
        if value(text, point) is not None:
            assert poly(text).evaluate(point) == value(text, point)


@pytest.mark.parametrize(
    ("text", "different"),
    [("(a//2)//-2", "a//-4"), ("(a//b)//c", "a//(b*c)"), ("(2*(a % 3)) % 5", "(2*(a % 3)**2) % 5")],
)
def test_rules_that_other_tools_get_wrong_are_not_applied(text, different):
    assert poly(text) != poly(different)


@given(integers(4) | conditions(3))
def test_the_value_and_where_it_is_defined_are_kept(text):
    normal, needs = normalise.integer(parse(text, NAMES))
    own_needs = defined(normal)
    for point in BOX[::3]:
        point = Point({name: point[name] for name in NAMES})
        expected = value(text, point)
        assert needs.evaluate(point) == (expected is not None)
        if expected is not None:
            assert normal.evaluate(point) == expected
            assert own_needs.evaluate(point)


@given(conditions(3), a_point())
def test_negation_flips_the_truth(text, point):
    holds = normalise.condition(parse(text, NAMES))[0]
    assert (~holds).evaluate(Point(point)) != holds.evaluate(Point(point))
    assert ~~holds == holds


@given(integers(2), integers(1))
def test_polynomial_division_adds_up(dividend, divisor):
    x, y = poly(dividend), poly(divisor)
    assume(y != ZERO)
    quotient, remainder = divide(x, y)
    assert quotient * y + remainder == x
    assert exact_quotient(x * y, y) == x
    assert content(y) * primitive(y) in (y, -y)


@given(integers(), a_point())
def test_a_definition_holds_for_the_atoms_value_alone(text, point):
    point = Point(point)
    for atom in compounds([poly(text)]):
        actual = from_atom(atom).evaluate(point)
        for candidate in range(actual - 2, actual + 3):
            assert atom.definition(constant(candidate)).evaluate(point) == (candidate == actual)
