"""The query, the command and the call for pytest."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from symshape import InvalidError, ShapeEnv, SymTensor, answer
from symshape.cli.app import app
from symshape.triton import Indices, assert_safe, check, next_power_of_2

from .kernels import query

EXAMPLES = Path(__file__).parents[2] / "examples" / "triton"
LAUNCH = "scale_rows[m, cdiv(n, 4)](tensor(m, n), tensor(m, n), n, n, 2.0, BLOCK=4)"


def run(*arguments, file=EXAMPLES / "scale.py"):
    return CliRunner().invoke(app, ["check", str(file), *arguments])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernel": "kernal"}, "no `@triton.jit` function `kernal`; its kernels are kernel"),
        ({"args": {"n": 1}}, "no value is given for `x`; `kernel` takes (x, n)"),
        ({"args": {"xx": 1}}, "did you mean `x`?"),
        ({"args": {"x": {"size": []}}}, "unknown key `size` in args.x; did you mean `sizes`?"),
        ({"args": {"x": [1]}}, "args.x should be a view, an expression or a literal"),
        ({"args": {"x": {"sizes": [1], "strides": []}}}, "args.x has 1 sizes but 0 strides"),
        ({"args": {"x": {"sizes": [1], "strides": [-1]}}}, "args.x.strides[0] is not negative"),
        ({"args": {"x": 1, "n": "n"}}, "source:8:5: expected a pointer"),
        ({"grid": []}, "a grid has 1, 2 or 3 sizes"),
        ({"grid": ["q"]}, "grid[0]"),
        ({"source": "def ("}, "source:1:5"),
    ],
)
def test_bad_queries(change, message):
    assert message in answer(query("tl.load(x)") | change)["error"]["message"]


def test_the_source_is_never_executed(tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert "error" not in answer(query(f"{trap}\ntl.load(x + B)", above=f"B = {trap}"))
    assert not list(tmp_path.iterdir())


def test_the_smtlib_asks_the_same():
    import z3

    context = z3.Context()
    script = answer(query("tl.store(x + i, 0)") | {"smtlib": True})["smtlib"]
    assert z3.Z3_eval_smtlib2_string(context.ref(), script).split()[0] == "sat"


def test_the_commands_exit_codes():
    assert run("-s", "m,n=1..99", "--launch", LAUNCH).exit_code == 1
    assert run("-s", "m,n=1..99", "-a", "n % 4 == 0", "--launch", LAUNCH).exit_code == 0
    assert run("-s", "m,n=1..99", "--launch", "scale_rows(1)").exit_code == 2
    result = json.loads(run("-s", "m,n=1..99", "--launch", LAUNCH, "--json").stdout)
    assert result["kernels"][0]["findings"][0]["repair"] == "n % 4 == 0"


def test_the_command_asks_for_a_launch():
    result = run()
    assert result.exit_code == 2 and '--launch "scale_rows[' in result.stderr


def test_a_file_saved_on_windows(tmp_path):
    text = (EXAMPLES / "scale.py").read_text()
    (tmp_path / "k.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    arguments = "-s", "m,n=1..99", "--launch", LAUNCH, "--json"
    assert run(*arguments, file=tmp_path / "k.py").stdout == run(*arguments).stdout


@pytest.fixture(scope="module")
def copy_rows():
    triton = pytest.importorskip("tests.triton.replay", reason="needs Triton").triton
    tl = triton.language

    @triton.jit
    def copy_rows(source, target, rows, n, BLOCK: tl.constexpr):
        row, columns = tl.program_id(0), tl.arange(0, BLOCK)
        values = tl.load(source + row * n + columns, mask=columns < n)
        tl.store(target + tl.load(rows + row) * n + columns, values, mask=columns < n)

    return copy_rows


@pytest.fixture
def sizes():
    env = ShapeEnv()
    return env.size("m", min=1, max=999), env.size("n", min=1, max=999)


def test_the_call_takes_promises_and_sees_aliases(copy_rows, sizes):
    m, n = sizes
    x, rows = SymTensor.empty(m, n), SymTensor.empty(m, dtype="int64")

    def checked(target, **promises):
        indices = Indices(rows, 0, m - 1, **promises)
        return check(copy_rows, lambda meta: (m,), x, target, indices, n, next_power_of_2(n))

    assert checked(x.clone(), unique=True).verdict == "proved"
    assert checked(x, unique=True).race_free.verdict == "refuted"
    report = checked(x.clone())
    report.require("in_bounds", "no_overflow")
    assert report.race_free.counterexample.contents == {"rows": {0: 0, 1: 0}}
    with pytest.raises(
        AssertionError, match=r"test_doors.py:\d+:9: race_free: refuted: at m=2 n=1"
    ):
        report.require()


def test_a_repair_exports_as_a_guard(copy_rows, sizes):
    m, n = sizes
    rows = Indices(SymTensor.empty(m, dtype="int64"), 0, m - 1, unique=True)
    report = check(copy_rows, (m,), SymTensor.empty(m, n), SymTensor.empty(m, 8), rows, n, 1024)
    exported = {}
    exec(report.in_bounds.repair.to_python(), exported)
    assert exported["check"](5, 8) and not exported["check"](5, 9)


def test_a_repair_is_widened_to_safe_hints():
    printed = run("--launch", LAUNCH, "-s", "m=1..64@1", "-s", "n=1..64@3").stdout
    assert "it is proved safe if n % 4 == 0 or m " in printed


def test_the_call_names_what_is_missing(copy_rows):
    with pytest.raises(InvalidError, match="no value is given for `rows`, `n`, `BLOCK`"):
        assert_safe(copy_rows, (1,), SymTensor.empty(1), SymTensor.empty(1))


def test_the_example_tests_pass():
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(EXAMPLES)]
    done = subprocess.run(command, capture_output=True, text=True, env={})
    assert "2 passed" in done.stdout, done.stdout
