"""Joining guard sets, requiring them, and asking why `minimize` dropped a guard."""

import pickle

import pytest

from symshape import ContradictionError, GuardSet, InvalidError, ShapeEnv, answer
from tests import oracles
from tests.guards.test_minimize import guards_like_a_models
from tests.shares import deciding
from tests.strategies import seeded

SYMBOLS = {"n": {"min": 0, "max": 12}, "k": {"min": -2, "max": 12}}


def guard_set(*guards, symbols=SYMBOLS, assume=()):
    """Each is kept as it is written, but for its normal form."""
    sets = [
        answer(
            {"op": "guards", "symbols": symbols, "guards": [g], "assume": [*assume], "json": True}
        )
        for g in guards
    ]
    first, *others = (GuardSet.from_json(each["json"]) for each in sets)
    for other in others:
        first &= other
    return first


def conditions(guards):
    return [guard.condition for guard in guards]


@deciding(1, seeded(guards_like_a_models), examples=25)
def test_a_join_accepts_what_both_accept(guards):
    both = guard_set(*guards[:4])
    for point in oracles.points(SYMBOLS):
        yield (both.failed_guard(point) is None) == all(oracles.value(g, point) for g in guards[:4])


def test_a_join_keeps_the_lines_and_the_symbols_of_both():
    env = ShapeEnv()
    n = env.size("n", hint=8)
    assert n > 2
    earlier = env.guards
    assert env.size("k", hint=1) < n
    assert earlier & env.guards == env.guards & earlier == env.guards
    with pytest.raises(TypeError):
        earlier & None


@pytest.mark.parametrize("other", [{"min": 1, "hint": 8}, {"hint": 9}])
def test_two_declarations_of_one_name_do_not_join(other):
    first, second = ShapeEnv(), ShapeEnv()
    first.size("n", hint=8), second.size("n", **other)
    with pytest.raises(InvalidError, match="two environments that declare `n` differently"):
        first.guards & second.guards


def test_all_that_a_set_tests_is_required():
    env = ShapeEnv()
    env.size("n", hint=8), env.size("k", hint=2)
    wanted = guard_set("n % 4 == 0", assume=["k < n"])
    env.require(wanted), env.require(wanted)
    assert conditions(env.guards) == ["n <= 12", "k <= 12", "n > k", "n % 4 == 0"]
    assert env.prove("n % 2 == 0").verdict == "always"


@pytest.mark.parametrize(
    ("hint", "guards", "cause"),
    [
        (8, ["n % 4 == 0", "n <= 4"], "cannot require `n <= 4`: the hints n=8 break it"),
        (None, ["n % 4 == 0", "n % 2 == 1"], "no point in the ranges satisfies"),
        (8, ["n >= 1", "n % k == 0"], "break it"),
    ],
)
def test_a_set_that_fails_changes_nothing(hint, guards, cause):
    env = ShapeEnv()
    env.size("n", hint=hint), env.size("k", hint=0)
    with pytest.raises(ContradictionError, match=cause):
        env.require(guard_set(*guards))
    assert not env.guards and env.prove("n <= 12").verdict == "sometimes"


def test_only_a_set_over_the_environments_symbols_is_required():
    with pytest.raises(InvalidError, match="`n` is not declared here"):
        ShapeEnv().require(guard_set("n > 1"))
    with pytest.raises(TypeError, match="None, which is no repair"):
        ShapeEnv().require(None)


def test_minimize_says_what_it_dropped():
    fewest = guard_set("n >= 4", "n >= 8", "k <= 9", "k < n", assume=["k <= 10"]).minimize()
    assert list(map(str, pickle.loads(pickle.dumps(fewest)).dropped)) == [
        "`n >= 4` follows from `n >= 8`"
    ]
    assert fewest.conflict == () and guard_set("n >= 4").dropped == ()


def test_minimize_tells_of_a_set_that_nothing_satisfies():
    fewest = guard_set("n > 5", "k > 1", "n < 3").minimize()
    assert (conditions(fewest), conditions(fewest.conflict)) == (["False"], ["n >= 6", "n <= 2"])


@deciding(1, seeded(guards_like_a_models), examples=40)
def test_each_reason_implies_its_guard(guards):
    query = {"op": "guards", "symbols": SYMBOLS, "guards": guards, "assume": ["n != 5"]}
    result, points = answer(query | {"explain": True}), list(oracles.points(SYMBOLS))

    def passing(texts):
        return [point for point in points if all(oracles.value(text, point) for text in texts)]

    yield ("conflict" in result) == (not passing([*guards, "n != 5"]))
    assert not passing(result.get("conflict", ["False"]))
    for dropped in result["dropped"]:
        reasons = dropped["implied_by"]
        assert dropped["guard"] in guards and {*reasons} <= {*result["guards"], "n != 5"}
        assert passing(reasons) == passing([*reasons, dropped["guard"]])
        for spare in reasons:
            others = [reason for reason in reasons if reason != spare]
            yield passing(others) != passing([*others, dropped["guard"]])
