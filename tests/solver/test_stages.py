"""Each stage on its own, against enumeration."""

import itertools
from math import inf

from hypothesis import given
from hypothesis import strategies as st

from symshape_solver.bounds import intervals
from symshape_solver.bounds.cases import refuted_by_cases
from symshape_solver.bounds.learning import learn
from symshape_solver.bounds.rewriting import proves, reduce, rewrite
from symshape_solver.bounds.signs import is_nonnegative
from symshape_solver.budget import Budget
from symshape_solver.search import elimination
from symshape_solver.search.problem import Problem
from symshape_solver.search.witness import find_point
from symshape_solver.smt.lemmas import lemmas
from symshape_solver.smt.smtlib import Script
from symshape_solver.smt.z3_backend import Session
from symshape_solver.terms.conditions import all_of, compare
from symshape_solver.terms.poly import Point
from tests.oracles import admissible_points
from tests.shares import deciding
from tests.strategies import (
    NAMES,
    condition,
    conditions,
    facts,
    integers,
    poly,
    seeded,
    settings_of,
)

DIGITS = ("a//b*c + a % b", "(a + 2*c) % b - a//b", "(1 - a)//(b + c)", "a % (b*c)//b", "a//b % c")


def inside(setting):
    return [Point(point) for point in admissible_points(setting)]


def blind(setting):
    """Bounds with no samples, which would otherwise hide a rule that proves too much."""
    given = facts(setting)
    box = given.box.copy()
    box.samples = ()
    return learn(box, given.conditions)


@st.composite
def an_interval(draw):
    low, high = sorted(draw(st.tuples(st.integers(-6, 6), st.integers(-6, 6))))
    return draw(st.sampled_from((low, -inf))), draw(st.sampled_from((high, inf)))


@given(an_interval(), an_interval())
def test_interval_arithmetic_encloses_every_value(a, b):
    for x, y in itertools.product(range(-12, 13), repeat=2):
        if a[0] <= x <= a[1] and b[0] <= y <= b[1]:
            for (low, high), result in (
                (intervals.product(a, b), x * y),
                (intervals.quotient(a, b), x // y if y else 0),
                (intervals.power(a, 2), x**2),
                (intervals.power(a, 3), x**3),
            ):
                assert low <= result <= high


@deciding(0.4, settings_of(most=4), integers())
def test_bounds_enclose_and_rewriting_keeps_the_value(setting, text):
    bounds, value = blind(setting), poly(text)
    rewritten = rewrite(bounds, value)
    for point in inside(setting):
        assert not bounds.contradictory
        assert bounds.lower(value) <= value.evaluate(point) <= bounds.interval(value)[1]
        assert bounds.shifted_lower(value) <= value.evaluate(point) if value.terms else True
        assert rewritten.evaluate(point) == value.evaluate(point)
    if inside(setting):
        yield bounds.lower(value) > -inf or bounds.interval(value)[1] < inf


@given(settings_of(most=4))
def test_all_that_is_learned_follows_from_the_facts(setting):
    bounds = blind(setting)
    for point in inside(setting):
        assert all(fact.evaluate(point) for fact in bounds.known)
        assert all(point[atom] == value.evaluate(point) for atom, value in bounds.values.items())
        for terms, (low, high) in bounds.spans.items():
            assert low <= poly("0")._replace(terms=terms).evaluate(point) <= high


@deciding(0.45, settings_of(most=3), integers())
def test_elimination_proves_nothing_above_the_minimum(setting, text):
    value = poly(text)
    if reached := [value.evaluate(point) for point in inside(setting)]:
        assert not is_nonnegative(blind(setting), value - min(reached) - 1)
        yield is_nonnegative(blind(setting), value - min(reached))


@deciding(0.7, settings_of(most=3), conditions())
def test_deciding_and_splitting_agree_with_enumeration(setting, text):
    bounds, goal = blind(setting), condition(text)
    truths = {goal.evaluate(point) for point in inside(setting)}
    reduced = reduce(bounds, goal)
    assert all(reduced.evaluate(point) == goal.evaluate(point) for point in inside(setting))
    always, never = proves(bounds, goal), refuted_by_cases(learn(bounds, [goal]), goal)
    assert not (always and False in truths)
    assert not (never and True in truths)
    if len(truths) == 1:
        yield always or never


@given(settings_of(finite=True), integers(1), integers(1), integers(1))
def test_a_flattened_index_is_split_only_where_that_is_sound(setting, high, radix, low):
    setting = {**setting, "assume": [*setting["assume"], f"{high}*{radix} + {low} == 0"]}
    bounds = blind(setting)
    for point in inside(setting):
        assert not bounds.contradictory
        assert all(fact.evaluate(point) for fact in bounds.known)


@deciding(0.9, settings_of(), conditions())
def test_a_witness_is_admissible(setting, text):
    given = facts(setting).assuming([condition(text)])
    point = find_point(given.bounds, NAMES, given.conditions, 100)
    if point is not None:
        assert all(low <= point[name] <= high for name, (low, high) in given.ranges.items())
        assert all_of(given.conditions).evaluate(Point({name: point[name] for name in NAMES}))
    if any(condition(text).evaluate(known) for known in inside(setting)):
        yield point is not None


@deciding(0.8, settings_of(most=0), conditions(), conditions(1))
def test_every_lemma_is_true(setting, first, second):
    found = lemmas(facts(setting).box, [condition(first), condition(second)])
    for point in inside(setting)[::17]:
        assert all(lemma.evaluate(point) for lemma in found)
    if not elimination.is_linear([condition(first), condition(second)]):
        yield found


def z3_decides(setting, text, *, linear):
    given, goal = facts(setting), condition(text)
    extra = lemmas(given.box, [goal]) if linear else []
    session = Session(Script(given.ranges, linear=linear), [goal, *extra], Budget())
    status = session.check(0.5)
    assert not (status == "unsat" and any(goal.evaluate(point) for point in inside(setting)))
    if status == "sat" and not linear:
        assert goal.evaluate(session.point())
    return status == ("sat" if any(map(goal.evaluate, inside(setting))) else "unsat")


@deciding(0.9, settings_of(finite=True, most=0), conditions())
def test_z3_agrees_with_enumeration(setting, text):
    yield z3_decides(setting, text, linear=False)


@deciding(0.9, settings_of(finite=True, most=0), conditions())
def test_linear_z3_with_lemmas_agrees_with_enumeration(setting, text):
    yield z3_decides(setting, text, linear=True)


def test_lemmas_let_the_linear_solver_undo_a_flattened_index():
    setting = {"symbols": {"a": {}, "b": {"min": 1}, "c": {}}, "assume": []}
    given = facts(setting)
    goal = [condition("a*b + c == 0 and -b < c < b"), compare(poly("a"), "!=", 0)]
    without = Session(Script(given.ranges, linear=True), goal, Budget())
    helped = Session(Script(given.ranges, linear=True), goal + lemmas(given.box, goal), Budget())
    assert (without.check(1), helped.check(1)) == ("sat", "unsat")


@given(settings_of(most=6))
def test_what_is_learned_does_not_depend_on_when_it_is_asked_for(setting):
    at_once = stepwise = facts(setting).without_conditions()
    for fact in facts(setting).conditions:
        at_once = at_once.assuming([fact])
        stepwise = stepwise.assuming([fact]).prepared(Budget())
    assert stepwise.bounds.spans == at_once.bounds.spans
    assert stepwise.bounds.values == at_once.bounds.values


@deciding(0.9, settings_of(most=3), conditions())
def test_elimination_refutes_only_what_is_impossible_and_is_exact_when_linear(setting, text):
    given = facts(setting)
    parts = [condition(text), *given.conditions]
    try:
        values = elimination.solve(given.box, parts)
    except elimination.GaveUp:
        yield False
        return
    yield True
    if values is None:
        assert not any(parts[0].evaluate(point) for point in inside(setting))
    elif elimination.is_linear(parts):
        point = Point({name: values.get((name,), given.corner[name]) for name in NAMES})
        assert all(part.evaluate(point) for part in parts)


@deciding(
    0.9,
    seeded(lambda rng: [[rng.randint(-7, 7) for _ in range(5)] for _ in range(rng.randint(2, 4))]),
)
def test_elimination_agrees_with_enumeration_on_dense_systems(rows):
    texts = [
        f"{x}*a + {y}*b + {z}*c + {k} {'==' if kind > 3 else '>='} 0" for x, y, z, k, kind in rows
    ]
    setting = {"symbols": {name: {"min": -4, "max": 4} for name in NAMES}, "assume": texts}
    given = facts(setting)
    try:
        values = elimination.solve(given.box, given.conditions)
    except elimination.GaveUp:
        yield False
    else:
        assert (values is not None) == bool(inside(setting))
        yield True


@deciding(
    0.9,
    settings_of(finite=True, most=1),
    conditions(),
    st.sampled_from(DIGITS),
    st.integers(-2, 3),
)
def test_naming_digits_keeps_the_solutions(setting, text, index, bound):
    given = facts(setting)
    parts = [condition(f"{index} >= {bound}"), condition(text), *given.conditions]
    problem = Problem(given.ranges, parts).in_digits()
    old = {tuple(p[n] for n in NAMES) for p in inside(setting) if all_of(parts).evaluate(p)}
    session = Session(Script(problem.ranges), problem.conditions, Budget(60_000))
    status = session.check(0.01)
    assert status != ("unsat" if old else "sat")
    if status == "sat":
        assert tuple(map(problem.original(session.point()).get, NAMES)) in old
    yield status != "unknown"
