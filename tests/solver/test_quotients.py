"""The rules for sizes that are quotients of each other, against plain integers."""

from itertools import product
from math import inf

import pytest

from symshape import answer
from symshape_solver import Budget, Facts, Point, Relation, compounds, conjuncts, floor_divide
from symshape_solver.bounds.consequences import confined, exact_divisions
from symshape_solver.bounds.few_values import open_case
from symshape_solver.terms.envelopes import envelope
from tests.shares import deciding
from tests.strategies import condition, poly, seeded


def rounded(rng, name="a"):
    text = f"({rng.choice((1, 1, 1, 2, -1))}*{name} + {rng.randint(-2, 3)})//{rng.randint(1, 5)}"
    return f"({text} + {rng.randint(0, 2)})//2" if rng.random() < 0.2 else text


def sums(rng):
    terms = (f"{rng.randint(-4, 4)}*({rounded(rng, rng.choice('aab'))})" for _ in range(3))
    return " + ".join(terms)


@deciding(0.9, seeded(sums))
def test_an_envelope_encloses_the_value(text):
    value = poly(text)
    scale, core, low, high = envelope(value.terms)
    for a, b in product(range(-15, 30), range(-3, 6)):
        exact = eval(text) - value.constant
        assert low <= scale * exact - core.evaluate(Point(a=a, b=b)) <= high
    yield not compounds((core,))


@deciding(0.9, seeded(lambda rng: (rounded(rng), rounded(rng), rng.randint(0, 30))))
def test_a_quotient_of_proportional_sizes_has_few_values(drawn):
    top, bottom, least = drawn
    facts = Facts({"a": (least, float("inf"))})
    low, high = facts.interval(floor_divide(poly(top), poly(bottom)))
    for a in range(least, 200):
        if eval(bottom, {"a": a}):
            assert low <= eval(f"({top})//({bottom})", {"a": a}) <= high
    if facts.interval(poly(bottom))[0] > 0:
        yield high - low < 40


def reshapes(rng):
    j, k, fine = rng.randint(2, 4), rng.randint(1, 3), rng.choice((1, 1, 2))
    up = rng.choice((0, 0, 0, 1, j - 1))
    left = f"(a//{fine})*b*{rng.choice(('c', 'c', 'c', '1'))}"
    right = f"{j * k + (rng.random() < 0.1)}*((a + {up})//{fine * j})*(b//{k})*c"
    return f"{left} == {right}", rng.choice((0, 8, 8, 8)), rng.choice((-1, 1, 1, 1))


@deciding(0.2, seeded(reshapes))
def test_a_division_is_found_exact_only_if_it_is(drawn):
    text, least, least_c = drawn
    facts = Facts({"a": (least, 30), "b": (least, 20), "c": (least_c, 3)})
    found = exact_divisions(facts.box, condition(text).poly)
    code = compile(text, "", "eval")
    for a, b, c in product(range(least, 31), range(least, 21), range(least_c, 4)):
        if eval(code):
            assert all(fact.evaluate(Point(a=a, b=b, c=c)) for fact in found)
    yield bool(found)


def ratios(rng):
    k = rng.randint(2, 4)
    ratio, ops = f"(a//(a//{k}))", ("==", "!=", "<", ">=")
    facts = f"a % (a//{k}) == 0", f"{ratio}*b % {k} == 0", f"{ratio}*(a//{k}) == a", "b > 2"
    facts += (f"({k}*(({ratio}*b*(a//{k}))//{k * k})) % a == 0", f"({ratio}*b//{k}) % 3 != 1")
    goals = f"{ratio}*b {rng.choice(ops)} {k}*b", f"{ratio}*(a//{k}) {rng.choice(ops)} a"
    return k, rng.choice(facts), rng.choice(goals)


@deciding(0.7, seeded(ratios))
def test_a_split_by_values_refutes_only_what_is_impossible(drawn):
    k, fact, goal = drawn
    box = Facts({"a": (k, float("inf")), "b": (1, float("inf"))}).box
    refuted = open_case(box, [condition(goal), *conjuncts(condition(fact))]) is None
    code = compile(f"{fact} and {goal}", "", "eval")
    if any(eval(code, {"a": a, "b": b}) for a, b in product(range(k, 40), range(1, 9))):
        assert not refuted
    else:
        yield refuted


@pytest.mark.parametrize(
    ("claim", "assume", "by"),
    [
        ("h//(h//4) == 4", ["h >= 16"], "bounds"),
        ("h//(h//2) <= 3", [], "bounds"),
        ("h % 2 == 0 and w % 2 == 0", ["h*w == 4*(h//2)*(w//2)"], "bounds"),
        ("(h//2) % 2 == 0", ["(h//2)*(w//2) == 4*(h//4)*(w//4)"], "bounds"),
        ("h % 4 == 0", ["h*w == 16*((h + 3)//4)*((w + 3)//4)"], "bounds"),
        ("h//49 % (h*w) < h*w", [], "bounds"),
    ],
)
def test_a_reshape_needs_no_z3(claim, assume, by):
    symbols = {name: {"min": 2, "hint": 48} for name in "hw"}
    result = answer({"op": "prove", "symbols": symbols, "assume": assume, "claim": claim})
    assert (result["verdict"], result["by"]) == ("always", by)


@deciding(0.6, seeded(lambda rng: (rounded(rng), rounded(rng))))
def test_an_equation_of_sizes_that_grow_apart_confines_them(drawn):
    text = " == ".join(drawn)
    if not isinstance(equation := condition(text), Relation):
        return
    ends = confined(Facts({"a": (-inf, inf)}).box, equation.poly)
    for a in range(-200, 200):
        if eval(text, {"a": a}):
            assert all(end.evaluate(Point(a=a)) for end in ends)
    yield len(ends) == 2


def test_a_quotient_above_its_limit_fixes_the_size():
    facts = Facts({"a": (2, inf), "b": (2, inf)}).assuming([condition("a//(a//2) > 2")])
    assert facts.reasoner(Budget()).rewritten(poly("a*b")) == poly("3*b")
