"""Each part of the solver on powers of two and bits, against Python's integers."""

import pytest
from hypothesis import given, settings

from symshape.syntax import normalise
from symshape.syntax.parser import parse
from symshape_solver import Budget, Point, compounds, constant, defined, from_atom, substitute
from symshape_solver.bounds.bit_facts import facts_on_bits
from symshape_solver.bounds.cases import refuted_by_cases
from symshape_solver.bounds.learning import learn
from symshape_solver.bounds.rewriting import rewrite
from symshape_solver.bounds.signs import is_nonnegative
from symshape_solver.smt.bit_lemmas import bit_lemmas
from symshape_solver.smt.bitvectors import BitVectorScript, safe_width
from symshape_solver.smt.z3_backend import Session
from symshape_solver.terms.bit_atoms import BitAtom
from symshape_solver.terms.conditions import compare
from tests.oracles import points, value
from tests.shares import deciding
from tests.solver.test_stages import blind, inside
from tests.strategies import NAMES, conditions, facts, integers, poly, settings_of

BOX = list(points({name: {"min": -3, "max": 5} for name in NAMES}))[::7]


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("(a ^ b) ^ b", "a"),
        ("a ^ b ^ c ^ a", "c ^ b"),
        ("a & (b | c)", "a & b | a & c"),
        ("~(a & b)", "~a | ~b"),
        ("(a + 1) & ~(a + 1)", "0"),
        ("a & 12", "a % 16 - a % 4"),
        ("a & (2**b - 1)", "a % 2**b"),
        ("a & -(1 << b)", "a >> b << b"),
        ("a & ((1 << b) - 1 << c)", "a % (2**b*2**c) - a % 2**c"),
        ("(4 << a) & ((4 << a) - 1)", "0"),
        ("a << b >> b", "a"),
        ("8**a", "1 << 3*a"),
        ("next_power_of_2(next_power_of_2(a))", "next_power_of_2(a)"),
        ("next_power_of_2(12*a + 4)", "4*next_power_of_2(3*a + 1)"),
    ],
)
def test_equal_expressions_meet(text, same):
    assert poly(text) == poly(same)


@given(integers(4, bits=True) | conditions(2, bits=True))
def test_the_value_and_where_it_is_defined_are_kept(text):
    normal, needs = normalise.integer(parse(text, NAMES))
    for values in BOX:
        point, expected = Point(values), value(text, values)
        assert needs.evaluate(point) == (expected is not None)
        if expected is not None:
            assert normal.evaluate(point) == expected
            assert defined(normal).evaluate(point)
            assert substitute(normal, {"a": constant(values["a"])}).evaluate(point) == expected


@given(integers(bits=True))
def test_the_laws_of_each_atom_hold_everywhere(text):
    for atom in compounds([poly(text)]):
        laws = atom.definition(from_atom(atom))
        assert all(laws.evaluate(Point(point)) for point in BOX)


@given(settings_of(most=3, bits=True), integers(bits=True))
def test_what_the_bounds_know_is_true(setting, text):
    bounds, normal = blind(setting), poly(text)
    rewritten, (low, high) = rewrite(bounds, normal), bounds.tight_interval(normal)
    atoms = [atom for atom in compounds([normal]) if isinstance(atom, BitAtom)]
    known = [fact for atom in atoms for fact in facts_on_bits(bounds, atom)]
    for point in inside(setting)[::3]:
        assert not bounds.contradictory
        assert low <= normal.evaluate(point) == rewritten.evaluate(point) <= high
        assert all(fact.evaluate(point) >= 0 for fact in known)
        assert all(fact.evaluate(point) for fact in bounds.known)


@deciding(0.5, settings_of(finite=True, most=1, bits=True), integers(2, bits=True))
def test_signs_and_cases_prove_nothing_above_the_minimum(setting, text):
    def proves(goal):
        fails = compare(goal, "<", 0)
        bounds = learn(blind(setting), [fails])
        cases = bounds.contradictory or refuted_by_cases(bounds, fails)
        return is_nonnegative(blind(setting), goal) or cases

    if reached := [poly(text).evaluate(point) for point in inside(setting)]:
        assert not proves(poly(text) - min(reached) - 1)
        yield proves(poly(text) - min(reached))


@given(settings_of(most=1, bits=True), integers(2, bits=True), integers(2, bits=True))
def test_each_lemma_holds_at_each_point(setting, left, right):
    lemmas = bit_lemmas(blind(setting), [compare(poly(left), "==", poly(right))])
    for point in inside(setting)[::11]:
        assert all(lemma.evaluate(point) for lemma in lemmas)


@settings(max_examples=settings().max_examples // 3)
@given(settings_of(finite=True, most=0), integers(2, bits=True))
def test_bit_vectors_reach_exactly_the_least_value(setting, text):
    ranges, normal = facts(setting).ranges, poly(text)
    least = min(normal.evaluate(point) for point in inside(setting))
    for op, status in (("<", "unsat"), ("<=", "sat")):
        goal = [compare(normal, op, least)]
        script = BitVectorScript(ranges, safe_width(ranges, goal))
        session = Session(script, goal, Budget(60_000))
        assert session.check(1) == status
    assert normal.evaluate(session.point()) == least
