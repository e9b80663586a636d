"""Work around the questions spends the budget, and grows slowly. Steps are counted, never timed."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from symshape import answer, check_kernel, parse_kernel
from symshape.analysis.safety import checks
from symshape.ir import walk
from symshape.queries.answer import answer_or_raise
from symshape_solver import Budget, OutOfTime, budget

from ..campaigns.limits import HEAVY, LIMITS, check, deps, nest, nested, triton

LONG = {"timeout_ms": 600_000}


@pytest.fixture
def steps(monkeypatch):
    """Count the steps of each job."""
    taken = Counter()
    monkeypatch.setattr(Budget, "step", lambda _, job: taken.update([job]))
    return taken


def verdicts(found):
    if isinstance(found, dict):
        own = {found["verdict"]} if "verdict" in found else set()
        return own | verdicts(list(found.values()))
    return set().union(*map(verdicts, found)) if isinstance(found, list) else set()


def test_a_spent_budget_has_spare_steps_for_each_job(monkeypatch):
    monkeypatch.setattr(budget, "thread_time", lambda: 0)
    spent, patient = Budget.already_spent(1), Budget(0, patient=True)
    for job, _ in product(("reading", "pairing"), range(budget.SPARE_STEPS)):
        spent.step(job)
        patient.step("reading")
    with pytest.raises(OutOfTime, match="budget of 1 ms"):
        spent.step("reading")


@pytest.mark.parametrize(
    ("job", "make", "most"),
    [
        (
            "tracing",
            lambda n: deps(["p = 0", *nest(n, "for i{} in range(2):", "p += 1"), "A[p] = 0"]),
            4,
        ),
        ("reading", lambda n: triton("p = 0", *nest(n, "for i{} in range(2):", "p += 1")), 8),
        ("tracing", lambda n: deps([f"A[{nested('({} or c) + 1', n)}] = 0"]), 4),
        ("tracing", lambda n: deps([f"A[{nested('(c and {} and b)', n)}] = 0"]), 4),
        ("tracing", lambda n: deps([f"A[{nested('(b < {} < c)', n)}] = 0"]), 4),
    ],
)
def test_twice_the_depth_takes_a_few_times_the_steps(steps, job, make, most):
    counts = []
    for depth in (6, 12):
        steps.clear()
        assert "error" not in answer(make(depth) | LONG)
        counts.append(steps[job])
    assert counts[0] < counts[1] <= most * counts[0]


def test_a_counter_keeps_its_closed_form_through_a_nest():
    lines = ["p = 0", *nest(8, "for i{} in range(2):", "A[p] = 0", "p += 1")]
    for size, verdict in ((256, "proved"), (255, "refuted")):
        assert answer(deps(lines) | {"buffers": {"A": [size]}})["in_bounds"]["verdict"] == verdict
        launch = triton("p = 0", *nest(8, "for i{} in range(2):", "tl.store(x + p, 0)", "p += 1"))
        launch["args"]["x"]["sizes"] = [size]
        assert answer(launch | LONG)["in_bounds"]["verdict"] == verdict


def random_operand(rng, depth):
    if not depth:
        return rng.choice(["b", "c", "0", "1", "6 // b", "6 // c", "b - 1"])
    forms = ["({} or {})", "({} and {})", "({} < {} <= {})", "({} if {} else {})", "({} + {})"]
    return rng.choice(forms).format(*(random_operand(rng, depth - 1) for _ in range(3)))


def test_an_operand_in_a_temporary_keeps_its_meaning_and_is_skipped_where_python_skips_it():
    with_temporaries = 0
    for seed in range(60):
        text = random_operand(Random(seed), 3)
        source = f'def f(A: "int64[1]", b: int, c: int):\n    A[0] = {text}\n'
        kernel, plain = parse_kernel(source), {}
        exec(source, plain)
        with_temporaries += any(type(node).__name__ == "Let" for node in walk(kernel.body))
        for b, c in product(range(3), repeat=2):
            try:
                plain["f"](expected := [0], b, c)
            except ZeroDivisionError:
                with pytest.raises(ZeroDivisionError):
                    kernel.run(b=b, c=c)
            else:
                assert kernel.run(b=b, c=c)["A"].tolist() == expected, (text, b, c)
    assert with_temporaries >= 20


def cut_at(monkeypatch, last):
    """Let every budget run out after this many steps. The result counts those that were tried."""
    taken = Counter()

    def step(self, job):
        taken[job] += 1
        if taken.total() > last and not self._patient:
            raise OutOfTime(self.reason)

    monkeypatch.setattr(Budget, "step", step)
    return taken


FAULTY_AT_THE_END = ["for i in range(a):", " A[i] = A[i] + 1", " A[i + 1] = b // (c - 1)"]
STORES = [f"tl.store(x + tl.program_id(0) * 8 + {at} + tl.arange(0, 2), {at})" for at in range(8)]


@pytest.mark.parametrize(
    ("query", "faulty"),
    [
        (deps(FAULTY_AT_THE_END), ["parallel", "in_bounds", "well_formed"]),
        (check(["for i in prange(a):", " A[i] = A[i]", " A[0] = 0"]), ["verdict"]),
        (triton(*STORES[-2:], STORES[0]), ["in_bounds", "race_free", "lane_race_free"]),
        (triton(*STORES), ["in_bounds", "race_free", "lane_race_free"]),
    ],
)
def test_wherever_the_time_runs_out_no_fault_is_proved_away(monkeypatch, query, faulty):
    query = query | LONG | {"smtlib": True}
    taken = cut_at(monkeypatch, 10**9)
    whole = answer(query)
    assert all(verdicts({key: whole[key]}) == {"refuted"} for key in faulty)
    for last in range(0, taken.total(), taken.total() // 40 + 1):
        cut_at(monkeypatch, last)
        found = answer(query)
        assert all(verdicts({key: found[key]}) in ({"refuted"}, {"unknown"}) for key in faulty)
        assert found.get("dependences") in (None, whole.get("dependences"))


def test_a_report_without_time_is_unknown_and_still_lists_the_dependences(monkeypatch):
    kernel = parse_kernel(check(FAULTY_AT_THE_END)["source"])
    whole = check_kernel(kernel).dependences
    cut_at(monkeypatch, 0)
    report = checks.check_kernel(kernel, parallel=["i"])
    assert (report.verdict, report.in_bounds, report.parallel["i"].verdict) == ("unknown",) * 3
    assert report.dependences == whole


@pytest.mark.parametrize("name", ["characters in a loop nest", "characters in a Triton kernel"])
def test_a_source_that_is_too_long_for_the_budget_is_not_parsed(steps, name):
    most, make = LIMITS[name]
    assert verdicts(answer_or_raise(make(most), hurried=True)) == {"unknown"}
    assert not steps


@pytest.mark.parametrize("name", ["many scalars", "many Triton loads", "many pasted lines"])
def test_a_large_input_with_no_time_proves_nothing(name):
    found = answer_or_raise(HEAVY[name](), hurried=True)
    assert verdicts(found) <= {"unknown"} and not found.get("complete")


def test_too_many_guards_for_the_time_come_back_as_they_were():
    query = LIMITS["guards"][1](1100)
    found = answer_or_raise(query, hurried=True)
    assert (found["guards"], found["irredundant"], found["c"]) == (query["guards"], False, None)
