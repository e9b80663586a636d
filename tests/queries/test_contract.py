import subprocess
import sys

import pytest
import z3

from symshape import answer
from symshape.queries.answer import answer_or_raise

N = {"n": {"min": 1}}
ABCD = {name: {} for name in "abcd"}
VIEW = {"sizes": ["n", 2], "strides": [2, 1]}


def prove(claim, symbols=N, **more):
    return {"op": "prove", "symbols": symbols, "claim": claim, **more}


def test_an_answer_has_the_contracts_keys():
    assert answer(prove("(n + 7)//8*8 == n", id=[1], note="x", origin=2, expect={})) == {
        "id": [1],
        "verdict": "sometimes",
        "true_at": {"n": 8},
        "false_at": {"n": 1},
        "by": "witness",
        "given": [],
    }


@pytest.mark.parametrize(
    ("query", "verdict", "by"),
    [
        (prove("n + (-n) % 8 == (n + 7)//8*8"), "always", "normal_form"),
        (prove("n//n == 1", {"n": {}}), "always", "normal_form"),
        (prove("n//3 >= n"), "never", "bounds"),
        (prove("n > 5", {"n": {"hint": 0}}, assume=["n > 9"]), "always", "bounds"),
        (prove("n == 0 or 6 % n >= 0", {"n": {"min": 0}}), "always", "bounds"),
        (prove("n*n < 2**70"), "sometimes", "witness"),
        (prove("n % 2 + n % 3 + n % 5 < 7 or n % 30 == 29"), "always", "z3_linear"),
        (prove("a*a + b*b + c*c >= a*b + b*c + a*c", ABCD), "always", "z3_nonlinear"),
    ],
)
def test_the_stage_that_settles_a_claim(query, verdict, by):
    result = answer(query)
    assert (result["verdict"], result["by"]) == (verdict, by)


@pytest.mark.parametrize(
    ("expr", "assume", "simpler", "bounds"),
    [
        ("a//b*b", ["a % b == 0"], "a", (1, None)),
        ("a//2 + a//2", ["a % 2 == 0"], "a", (2, None)),
        ("a//2 + (a + 1)//2", [], "a", (1, None)),
        ("min(a, b) + max(a, b)", [], "a + b", (2, None)),
        ("a*(a + 1) % 2", [], "0", (0, 0)),
        ("(a % 8)*(b % 8)", [], "(a % 8)*(b % 8)", (0, 49)),
    ],
)
def test_simplifying_uses_the_prover(expr, assume, simpler, bounds):
    symbols = {name: {"min": 1} for name in "ab"}
    result = answer({"op": "simplify", "symbols": symbols, "assume": assume, "expr": expr})
    assert (sorted(result["expr"]), result["min"], result["max"]) == (sorted(simpler), *bounds)


def test_a_proof_says_so_when_no_admissible_point_is_known():
    symbols = {name: {"min": 1} for name in "xyz"}
    result = answer(prove("x >= 1", symbols, assume=["x**5 + y**5 == z**5"], timeout_ms=50))
    assert result["verdict"] == "always"
    assert "vacuously" in result["reason"]


def test_a_far_witness_from_z3_is_made_small():
    result = answer(prove("97*a != 101*b + 1", {"a": {"min": 0}, "b": {"min": 0}}))
    assert result["false_at"] == {"a": 25, "b": 24}


@pytest.mark.parametrize(
    ("query", "statuses"),
    [
        ({"op": "simplify", "expr": "max(n, 1)*4//2"}, ["unsat"]),
        ({"op": "layout", **VIEW}, ["unsat", *["sat"] * 4, "unsat", "unsat"]),
        ({"op": "overlap", "a": VIEW, "b": {**VIEW, "offset": 2}}, ["sat"]),
        ({"op": "guards", "guards": ["n > 2"]}, ["sat"]),
    ],
)
def test_any_query_as_smtlib(query, statuses):
    script, context = answer({**query, "symbols": N, "smtlib": True})["smtlib"], z3.Context()
    assert z3.Z3_eval_smtlib2_string(context.ref(), script).split() == statuses
    query = {**query, "symbols": N}
    assert answer_or_raise(query, hurried=True).keys() == answer(query).keys()


@pytest.mark.parametrize(
    ("query", "kind", "words"),
    [
        (None, "invalid", "a query is a JSON object"),
        ({}, "invalid", "`op` is missing"),
        ({"op": ["prove"]}, "invalid", "must be one of prove, simplify"),
        ({"op": "prove", "symbols": N}, "invalid", "`claim` is missing"),
        ({"op": "prove", "clam": "1 < 2"}, "invalid", "unknown key `clam`; did you mean `claim`?"),
        (prove("n > 0", asume=[]), "invalid", "did you mean `assume`?"),
        (prove("n > 0", {"n": {"minimum": 1}}), "invalid", "`minimum` in symbols.n"),
        (prove("n > 0", {"n": {"min": 1.0}}), "invalid", "symbols.n.min should be an integer"),
        (prove("n > 0", {"n": {"min": True}}), "invalid", "symbols.n.min should be an integer"),
        (prove("n > 0", ["n"]), "invalid", "symbols should be a JSON object"),
        (prove("n > 0", assume="n > 1"), "invalid", "assume should be a list"),
        (prove("n > 0", assume=[None]), "invalid", "assume[0] should be an expression"),
        (prove("n > 0", timeout_ms=-1), "invalid", "timeout_ms should be greater than 0"),
        (prove("n + 1"), "invalid", "claim: `n + 1` is a number, not a condition"),
        (prove("m > 0"), "invalid", "claim: column 1: `m` is not a declared symbol"),
        (prove("n > 0", assume=["n > 1", "n >"]), "syntax", "assume[1]: column 4"),
        (prove("3**n > 0"), "unsupported", "exponent in `3**n` must be a constant"),
        (prove("n//0 > 0"), "contradiction", "claim does not divide by zero"),
        (prove("n > 0", {"n": {"min": 2, "max": 1}}), "contradiction", "`n` has an empty range"),
        (
            prove("n > 0", assume=["n > 5", "n != 9", "n < 3"]),
            "contradiction",
            "all of these: assume[0] `n > 5`; assume[2] `n < 3`",
        ),
        ({"op": "layout", "sizes": [2, 3], "strides": [1]}, "invalid", "2 sizes, 1 strides"),
        (
            {"op": "layout", "sizes": [-1], "strides": [1]},
            "contradiction",
            "sizes[0] is not negative",
        ),
        (
            {"op": "overlap", "symbols": N, "a": VIEW, "b": {**VIEW, "strides": []}},
            "invalid",
            "b: sizes and strides differ in rank",
        ),
        (
            {"op": "overlap", "symbols": N, "a": {**VIEW, "ofset": 1}, "b": VIEW},
            "invalid",
            "`ofset` in a; did you mean `offset`?",
        ),
    ],
)
def test_an_error_names_its_cause_and_place(query, kind, words):
    error = answer(query)["error"]
    assert error["kind"] == kind
    assert words in error["message"]


def nested(template, depth):
    text = "a"
    for _ in range(depth):
        text = template.format(text)
    return text


PAST_A_LIMIT = {
    "tower": prove("9**9**9**9 > 0"),
    "expansion": prove("(a+b+c+d)**200 > 0", ABCD),
    "degree": prove(nested("max({}**9, b)", 9) + " > 0", ABCD),
    "brackets": prove("(" * 5000 + "n" + ")" * 5000 + " > 0"),
    "signs": prove("-" * 5000 + "n > 0"),
    "nots": prove("not " * 5000 + "n > 0"),
    "divisions": prove("a" + "//b" * 5000 + " > 0", ABCD),
    "roundings": prove(nested("trunc({}/b)", 60) + " > 0", ABCD),
    "length": prove("n + " * 30_000 + "n > 0"),
    "digits": prove("9" * 5000 + " > n"),
    "integer": {"op": "simplify", "expr": 10**5000},
    "range": prove("n > 0", {"n": {"max": 10**5000}}),
    "symbols": prove("True", {f"s{i}": {} for i in range(10_001)}),
    "assumptions": prove("n > 0", assume=["n > 0"] * 10_001),
    "rank": {"op": "layout", "sizes": [1] * 65, "strides": [1] * 65},
    "pairs": {"op": "deps", "buffers": {"A": [1]}, "source": "A[0] = 0\n" * 501},
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(name):
    error = answer(PAST_A_LIMIT[name])["error"]
    assert error["kind"] == "limit"
    assert len(error["message"]) < 400


def test_ten_times_the_largest_cases_are_within_the_limits():
    names = [f"u{i}" for i in range(3100)]
    symbols = {name: {"min": 0} for name in ("n", *names)}
    claim, total = f"{' + '.join(names[::2])} <= n", f"{' + '.join(names)} == n"
    assert answer(prove(claim, symbols, assume=[total]))["verdict"] == "always"
    assert answer(prove(f"{' + '.join(names)} > 9", symbols))["verdict"] == "sometimes"
    assert answer(prove("(" * 100 + "n" + ")" * 100 + f" > -{2**640}"))["verdict"] == "always"
    assert answer(prove(nested("({} + 1)*b//3", 48) + " >= 0", {"a": N["n"], "b": N["n"]}))["by"]
    sizes = names[:60]
    strides = ["*".join(sizes[at + 1 :]) or 1 for at in range(60)]
    view = {"symbols": {name: {"min": 2} for name in sizes}, "sizes": sizes, "strides": strides}
    assert (
        answer({"op": "layout", **view, "timeout_ms": 1000})["is_contiguous"]["verdict"] == "always"
    )


def test_an_easy_question_imports_nothing_heavy():
    script = (
        "import sys, symshape; env = symshape.ShapeEnv(); n = env.size('n', hint=3); assert n > 2;"
        "print(sorted({'z3', 'sympy', 'pydantic', 'torch'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
