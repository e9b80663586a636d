"""Each stage's worked example is settled by that stage, and by no earlier one."""

import re
from math import inf

import pytest

from symshape.syntax import normalise
from symshape.syntax.parser import parse
from symshape_solver import Budget, Facts
from symshape_solver.question import Question
from symshape_solver.stages import PROVED, STAGES, by_nonlinear_z3

EXAMPLES = {
    "by_normal_form": ("n + (-n) % 8 == (n + 7)//8*8",),
    "by_inspection": ("2*n + k >= 3",),
    "by_ranges": ("n//8*8 <= n",),
    "by_first_assumptions": ("max(1, n//8) == n//8", "n//4 != 0", "n//4 != 1"),
    "by_nearest_points": ("n % 2 == 1",),
    "by_elimination": ("i + 1 < n", "i < j", "j < n"),
    "by_other_assumptions": ("n*k % 4 == 0", "n % 8 == 0"),
    "by_contradiction": ("i*ld + j != k*ld + l or i == k", "j < ld", "l < ld"),
    "by_search": ("n % 64 != 0 or k != n*n + 1",),
    "by_few_values": ("n % (n//2) == 0 or n % 2 == 1", "n > 1"),
    "by_cases": ("min(a, b)*max(a, b) == a*b",),
    "by_relaxation": ("a*b != 2*e*f + 1", "3*a*b == 2*c*d"),
    "by_bitvectors": ("x ^ x >> 1 != y ^ y >> 1 or x == y", "x < 2**32", "y < 2**32"),
    "by_small_bitvectors": ("(x*y ^ z*w) != 97 or (x*z ^ y*w) != 101",),
    "by_linear_z3": ("n % 2 + n % 3 + n % 5 < 7 or n % 30 == 29",),
    "by_nonlinear_z3": ("a*a + b*b + c*c >= a*b + b*c + a*c",),
}


def function_of(stage):
    return getattr(stage.run, "func", stage.run)


def test_each_stage_has_an_example():
    assert EXAMPLES.keys() == {function_of(stage).__name__ for stage in STAGES}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_reaches_its_stage(name):
    symbols = sorted(set(re.findall(r"\b(?:[a-z]|ld)\b", " ".join(EXAMPLES[name]))))
    claim, *assumed = (normalise.claim(parse(text, symbols))[0] for text in EXAMPLES[name])
    facts = Facts(dict.fromkeys(symbols, (1, inf))).assuming(assumed)
    question = Question(facts, claim, Budget(60_000), small=True)

    def settles(stage):
        result = stage.run(question)
        return result is PROVED or (result is not None and question.is_counterexample(result))

    function = function_of(next(filter(settles, STAGES)))
    assert function.__name__ == name
    assert all(f"`{text}`" in function.__doc__ for text in EXAMPLES[name][1:])


@pytest.mark.parametrize(("degree", "result"), [(2, PROVED), (200, None)])
def test_z3_gets_no_degree_at_which_it_would_miss_its_deadline(degree, result):
    claim = normalise.claim(parse(f"a**{degree} >= 0", "a"))[0]
    question = Question(Facts({"a": (-inf, inf)}), claim, Budget(60_000), small=True)
    assert by_nonlinear_z3(question, share=0.5) is result
