from hypothesis import given
from hypothesis import strategies as st

from symshape import ShapeEnv, SymBool
from symshape.tensor.reasoning.known import known_facts
from symshape_solver import Point

TERMS = "n|m|n*m|n//3|(n + 1)//2|n % 4|min(n, 5)|max(m - 2, 0)|n*n - 6*n|n - m|7//(m + 1)"
relations = st.builds(
    "{} {} {}".format,
    st.sampled_from(TERMS.split("|")),
    st.sampled_from(["==", "!=", "<=", ">"]),
    st.integers(0, 5),
)
conditions = st.recursive(
    relations,
    lambda parts: st.builds("({}) {} ({})".format, parts, st.sampled_from(["and", "or"]), parts),
    max_leaves=6,
)


@given(conditions, st.integers(0, 2), st.sampled_from([None, 4, 9]))
def test_a_shortened_condition_has_the_same_truth(text, low, high):
    env = ShapeEnv()
    env.size("n", min=low, max=high), env.size("m", min=low)
    short = known_facts(env).simplified(SymBool(text, env)._condition)
    check = compile(text, "condition", "eval")
    for point in ({"n": n, "m": m} for n in range(low, (high or 20) + 1) for m in range(low, 10)):
        assert short.evaluate(Point(point)) == eval(check, dict(point)), point
