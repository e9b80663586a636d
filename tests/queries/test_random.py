"""Whole queries against enumeration."""

import json

import pytest
import z3
from hypothesis import given, settings

from tests import random_queries
from tests.oracles import admissible_points, is_finite, value
from tests.random_queries import ask
from tests.strategies import conditions, seeded, settings_of


def run_script(script):
    context = z3.Context()
    return z3.Z3_eval_smtlib2_string(context.ref(), script).split()


@pytest.mark.parametrize("op", ["prove", "simplify", "guards", "layout", "overlap"])
@given(rng=seeded(lambda rng: rng))
def test_an_answer_is_right_and_a_finite_problem_is_decided(op, rng):
    query, result = getattr(random_queries, op)(rng)
    assert '"unknown"' not in json.dumps(result) or not is_finite(query["symbols"])


@settings(max_examples=settings().max_examples // 5)
@given(seeded(lambda rng: rng))
def test_loop_nests_as_python_runs_them(rng):
    assert '"unknown"' not in json.dumps(random_queries.deps(rng)[1])


@given(settings_of(finite=True, most=4), conditions(1))
def test_the_needed_assumptions_suffice_and_none_is_spare(setting, claim):
    query = {"op": "prove", "claim": claim, "explain": True, **setting}
    result = ask(query)
    if result and result["verdict"] != "sometimes":

        def truths(assume):
            return {bool(value(claim, p)) for p in admissible_points({**query, "assume": assume})}

        needs = result["needs"]
        assert truths(needs) == {result["verdict"] == "always"}
        for at in range(len(needs)):
            assert len(truths(needs[:at] + needs[at + 1 :])) == 2


@given(settings_of(finite=True), conditions(1))
def test_the_smtlib_script_asks_the_same_question(setting, claim):
    if result := ask({"op": "prove", "claim": claim, "smtlib": True, **setting}):
        assert run_script(result["smtlib"]) == ["unsat" if result["verdict"] == "always" else "sat"]
