import io
import json
import os
import signal
import threading
from multiprocessing import active_children

import pytest

from symshape.workers import lines as line_module
from symshape.workers.batch import replies_to
from symshape.workers.lines import Line, read_lines, reply_to_some
from symshape.workers.worker import Loss, Setup, Worker

CUBES = {"symbols": {name: {"min": 1} for name in "xyz"}, "claim": "x**5 + y**5 == z**5"}


def queries(count, **special):
    plain = {"symbols": {"n": {"min": 0}}, "claim": "n >= 0"}
    for at in range(count):
        own = special.get(f"at{at}", {})
        yield Line(at + 1, json.dumps({"id": at, "op": "prove", "timeout_ms": 100, **plain, **own}))


def faulty(lines, hurried):
    """A worker that does what a query's note asks of it."""
    for line in lines:
        note = json.loads(line.text).get("note")
        if note == "die" or (note == "die once" and not hurried):
            os._exit(1)
        if note == "hang" and not hurried:
            threading.Event().wait()
    return reply_to_some(lines, hurried)


def answers(lines, jobs, *setup):
    return [json.loads(reply.text) for run in replies_to(lines, jobs, *setup) for reply in run]


def test_answers_keep_their_order_around_slow_queries():
    results = answers(queries(600, at3=CUBES, at4=CUBES, at300=CUBES), 2)
    assert [result["id"] for result in results] == list(range(600))
    assert [r["id"] for r in results if r["verdict"] != "always"] == [3, 4, 300]


@pytest.mark.parametrize(("fault", "jobs"), [("hang", 1), ("die", 2), ("die once", 1)])
def test_a_worker_that_hangs_or_dies_costs_one_answer(fault, jobs):
    results = answers(queries(20, at7={**CUBES, "note": fault}), jobs, Setup(faulty))
    assert [result["id"] for result in results] == list(range(20))
    assert [r["verdict"] for r in results] == ["always"] * 7 + ["unknown"] + ["always"] * 12


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs to suspend a process")
@pytest.mark.parametrize("length", [1, 4_000_000])
def test_a_worker_that_takes_no_message_overruns(length):
    losses, others = [], set(active_children())
    worker = Worker(Setup(), losses.append)
    worker.start(lambda: False)
    (process,) = set(active_children()) - others
    try:
        os.kill(process.pid, signal.SIGSTOP)
        assert worker.ask([Line(1, "x" * length)], False, 0.1, lambda: False) is Loss.OVERRAN
    finally:
        worker.stop()
    assert losses == [Loss.OVERRAN] and not process.is_alive()


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ('{"op": "prove",', "syntax", "line 9: column 16: not one JSON value"),
        ('{"op": "prove", "assume": [], "assume": []}', "invalid", "`assume` is given twice"),
        (
            '{"op": "prove", "symbols": {"n": {"max": Infinity}}}',
            "syntax",
            "`Infinity` is not JSON",
        ),
        ('{"id": "\udce9"}', "syntax", "column 9: this is not UTF-8"),
        ("[" * 100_000, "limit", "nests too deep"),
        ("9" * 5000, "limit", "too long a number"),
        ('{"id": 1e999}', "limit", "1e999 is too large"),
        ("[1]", "invalid", "a JSON object, not list"),
    ],
    ids=range(8),
)
def test_a_bad_line_gets_an_error_with_its_number(text, kind, words):
    (reply,) = reply_to_some([Line(9, text)])
    error = json.loads(reply.text)["error"]
    assert reply.error == error["kind"] == kind
    assert words in error["message"]


def test_a_line_past_the_limit_is_refused_without_being_kept(monkeypatch):
    monkeypatch.setattr(line_module, "MAX_LINE_LENGTH", 50)
    good = '{"op": "prove", "claim": "1 < 2"}'
    lines = list(read_lines(io.StringIO(f"{'x' * 500}\n\n{good:50}\n{good}")))
    assert [(line.number, len(line.text)) for line in lines] == [(1, 51), (3, 50), (4, len(good))]
    assert [reply_to_some([line])[0].error for line in lines] == ["limit", None, None]
