"""What the queries and the command tell a person who has slipped, or has written as in Python."""

import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from symshape import answer
from symshape.cli.app import app
from symshape.syntax.typos import meant
from symshape.triton.semantics.operations import ROWS
from tests.triton.kernels import query as launch

ROOT = Path(__file__).parents[2]
N = {"symbols": {"n": {"min": 1}}}
VIEW = {"sizes": ["n"], "strides": [1]}
NEST = 'def fill(A: "int64[N]"):\n    for i in range(N):\n        A[i] = {}\n'
LOAD = launch("tl.load(x + i, i < n)", B=4)


def check(source, *options):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "k.py")).write_text(source)
        return CliRunner().invoke(app, ["check", str(path), *options])


@pytest.mark.parametrize(
    ("query", "places"),
    [
        ({"op": "prove", **N, "claim": "n + < 2"}, [("claim", 5)]),
        ({"op": "prove", **N, "claim": 1.5}, [("claim",)]),
        ({"op": "prove", "symbols": {"n": {"min": 5, "max": 1}}, "claim": 1}, [("symbols.n",)]),
        (
            {"op": "simplify", **N, "expr": "n", "assume": ["n > 5", "n != 9", "n < 3"]},
            [("assume[0]",), ("assume[2]",)],
        ),
        ({"op": "guards", **N, "guards": [], "assume": ["n < 1"]}, [("assume[0]",), ("symbols",)]),
        (
            {"op": "overlap", **N, "a": VIEW, "b": {**VIEW, "strides": []}},
            [("b.sizes",), ("b.strides",)],
        ),
        ({"op": "check", "source": NEST.format("j"), "file": "a:1:2: b"}, [("source", 3, 16)]),
        ({"op": "check", "source": NEST.format(0), "parallel": ["j"]}, [("parallel",)]),
        ({"op": "deps", **N, "buffers": {"A": ["m"]}, "source": ""}, [("buffers.A[0]", 1)]),
        ({"op": "deps", "buffers": {}, "source": "\nA[0] = 1"}, [("source", 2, 1)]),
        (LOAD | {"kernel": "other"}, [("kernel",)]),
        (LOAD | {"source": "def kernel(): pass"}, [("source",)]),
        (LOAD | {"args": {"y": 1}}, [("args.y",)]),
        (LOAD | {"args": {}}, [("args",)]),
        (LOAD | {"grid": "1, 1, 1, 1"}, [("grid",)]),
        (LOAD | {"grid": ["1", "m"]}, [("grid[1]", 1)]),
        (LOAD | {"grid": 1}, [("grid",)]),
        (launch("tl.load(y)"), [("source", 8, 13)]),
    ],
)
def test_an_error_has_its_places(query, places):
    assert [tuple(place.values()) for place in answer(query)["error"]["places"]] == places


@pytest.mark.parametrize(
    "grid",
    [
        "triton.cdiv(n, B)",
        "(triton.cdiv(n, 4), 2)",
        "lambda meta: (triton.cdiv(n, meta['B']),)",
        'lambda M : [triton.cdiv(M[ "n" ], M["B"]) + 1, min(2, n)]',
        "lambda meta: (2 if meta['B'] > B else 5, meta['n']**2)",
    ],
)
@pytest.mark.parametrize("n", [1, 8, 9])
def test_a_grid_has_the_sizes_that_python_gives_it(grid, n):
    """The symbol `B` is 3, and the argument `B` is 4."""
    sizes = eval(grid, {"triton": SimpleNamespace(cdiv=lambda a, b: -(-a // b)), "n": n, "B": 3})
    sizes = sizes({"B": 4, "n": n}) if callable(sizes) else sizes
    x, y, *_ = (*([sizes] if isinstance(sizes, int) else sizes), 1)
    body = "tl.load(x, tl.num_programs(0) != X or tl.num_programs(1) != Y)"
    for wanted, verdict in ((x, "proved"), (x + 1, "refuted")):
        query = launch(body, declared=f"n={n} B=3", x="tensor(0)", B=4, X=wanted, Y=y)
        assert answer(query | {"grid": grid})["in_bounds"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ("", "this is empty"),
        ("lambda: (1,)", "takes one parameter"),
        ("lambda meta, n=2: (n,)", "takes one parameter"),
        ("lambda meta: (n)", "return a tuple"),
        ("lambda meta: (n,), 2", "return a tuple"),
        ("lambda meta: (n,) + (2,)", "tuple"),
        ("lambda n: (n,)", "`n` can only be indexed"),
        ("lambda meta: (meta['x'],)", "`x` is not an integer argument"),
        ("lambda meta: (meta['B'].real,)", "expected an operator"),
        ("lambda meta: (print(1),)", "`print` is not modelled"),
    ],
)
def test_a_grid_that_is_not_understood_is_refused(grid, words):
    assert words in answer(LOAD | {"grid": grid})["error"]["message"]


def test_the_commands_grid_may_be_a_function_of_each_configuration():
    tuned = "@triton.autotune([triton.Config({'B': b}) for b in (4, 8)], key=[])"
    source = launch("tl.load(x + pid * B)", above=tuned, B=4)["source"]
    for divisor, code in (("meta['B']", 0), ("4", 1)):
        call = f"kernel[lambda meta: (triton.cdiv(n, {divisor}),)](tensor(n), n)"
        assert check(source, "-s", "n=1..99", "--launch", call).exit_code == code


def test_every_function_that_is_not_checked_is_named():
    source = NEST.format(0) + (
        "def plain(A): pass\n"
        'class Model:\n    def method(self, A: "[N]"): pass\n'
        'if True:\n    def nested(A: "[N]"): pass\n'
        'async def waiting(A: "[N]"): pass\n'
        "@triton.jit\ndef launched(x): pass\n"
    )
    skipped = answer({"op": "check", "source": source})["skipped"]
    names = {"plain": 4, "Model.method": 6, "nested": 8, "waiting": 9, "launched": 11}
    assert {each["name"]: each["line"] for each in skipped} == names
    result = check(source)
    assert result.exit_code == 0
    assert "k.py:4:1: warning: `plain` was not checked: no parameter is" in result.stdout
    assert "skipped" not in answer({"op": "check", "source": NEST.format(0)})


@pytest.mark.parametrize(
    ("query", "name"),
    [
        (launch("tl.laod(x)"), "tl.load"),
        (launch("tl.load(x + tl.arrange(0, 4))"), "tl.arange"),
        (launch("L.stor(x, 0)", above="from triton import language as L"), "tl.store"),
        (launch("tl.load(x + i, maks=i < n)"), "mask"),
        (launch("tl.load(x + i.too(tl.int64))"), ".to"),
        (launch("tl.load(x + pdi)"), "pid"),
        ({"op": "check", "source": NEST.format("sqr(2.0)")}, "sqrt"),
        ({"op": "check", "source": NEST.format("0\n    total = 0\n    A[0] = totl")}, "total"),
    ],
)
def test_a_slip_gets_a_suggestion(query, name):
    result = answer(query)
    message = result["error"]["message"] if "error" in result else result["in_bounds"]["reason"]
    assert f"(did you mean `{name}`?)" in message


def test_no_function_of_tritons_is_taken_for_a_slip():
    language = pytest.importorskip("triton.language")
    known = [name.removeprefix("tl.") for name in ROWS if name.startswith("tl.")]
    assert not [name for name in dir(language) if meant(name, known)]


def test_the_command_shows_a_misspelt_call_once():
    source = launch("v = tl.laod(x)")["source"]
    result = check(source, "--launch", "kernel[1,](tensor(1), 1)")
    assert result.exit_code == 3 and result.stdout.count("did you mean") == 1
    assert "k.py:8:9: unknown: " in result.stdout


def test_a_suggested_launch_is_a_query_that_has_an_answer():
    for case in map(json.loads, (ROOT / "tests/cases/triton.jsonl").read_text().splitlines()[::4]):
        bare = {key: case[key] for key in ("op", "source", "kernel")} | {"grid": [], "args": {}}
        assert "error" not in answer(bare | answer(bare)["error"]["suggestion"]), case["id"]


def test_the_launch_that_the_command_suggests_can_be_run():
    source = (ROOT / "examples/triton/scale.py").read_text()
    suggested = check(source).output.splitlines()[-1]
    result = check(source, *shlex.split(suggested))
    assert result.exit_code == 1 and "y_ptr[1]" in result.stdout  # Its store has no mask.
