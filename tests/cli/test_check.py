import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from symshape.cli.app import app

EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
CUBES = """def hard(A: "[1]", x: int, y: int, z: int):
    assert x > 0 and y > 0 and z > 0
    if x**3 + y**3 == z**3:
        A[1] = 0
"""


def check(*arguments, text=None):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], input=text)


def test_exit_codes(tmp_path):
    (tmp_path / "hard.py").write_text(CUBES)
    assert check(EXAMPLES / "stencil.py").exit_code == 0
    assert check(EXAMPLES / "stencil.py", "--parallel", "i").exit_code == 1
    assert check(EXAMPLES / "stencil.py", "--parallel", "z").exit_code == 2
    assert check(tmp_path / "missing.py").exit_code == 2
    hard = check(tmp_path / "hard.py", "--timeout-ms", 200)
    assert hard.exit_code == 3 and "hard.py:4:9: unknown: `A[1]` is not proved" in hard.stdout


def test_dependences_are_listed_with_their_repairs():
    listed = check(EXAMPLES / "scale_rows.py", "--dependences").stdout
    assert "carried by `i`\n  at " in listed and "  it is proved absent if ldc >= N\n" in listed


def test_json():
    (kernel,) = json.loads(check(EXAMPLES / "scale_rows.py", "--json").stdout)["kernels"]
    finding = kernel["findings"][0]
    assert (finding["subject"], finding["repair"]) == ("i", "ldc >= N")
    assert finding["counterexample"]["iterations"] == [{"i": 0, "j": 1}, {"i": 1, "j": 0}]


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \n"])
def test_a_file_as_editors_save_it(tmp_path, ending):
    path, text = tmp_path / "kernel.py", (EXAMPLES / "scale_rows.py").read_text()
    path.write_text(text)
    clean = check(path).stdout
    path.write_bytes(text.replace("\n", ending).encode("utf-8-sig"))
    assert check(path).stdout == clean


def test_the_graph_is_written_but_never_over_the_source(tmp_path):
    path, text = tmp_path / "kernel.py", (EXAMPLES / "stencil.py").read_text()
    path.write_text(text)
    assert check(path, "--graph", tmp_path / "graph.dot").exit_code == 0
    assert 'label="flow, loop i, distance 1"' in (tmp_path / "graph.dot").read_text()
    assert check(path, "--graph", path).exit_code == 2 and path.read_text() == text


def test_a_division_by_zero_is_a_fault(tmp_path):
    (tmp_path / "k.py").write_text('def k(A: "[1]", d: int):\n    A[0] = 1 // d\n')
    result = check(tmp_path / "k.py")
    assert result.exit_code == 1 and "can be undefined" in result.stdout


@pytest.mark.parametrize(
    ("address", "code", "words"),
    [
        ("tl.arange(0, 4)", 0, "given d != 0"),
        ("tl.arange(0, 4) // 2", 1, "error: two lanes of a program can race"),
        ("tl.arange(0, 3)", 1, "error: the launch can be ill-formed"),
    ],
)
def test_every_finding_of_a_launch_counts(tmp_path, address, code, words):
    source = (
        "import triton\nimport triton.language as tl\n@triton.jit\ndef k(x):\n"
        f"    at = {address}\n    tl.store(x + at, {address.partition(' //')[0]})\n"
    )
    launch = "k[(1,)](tensor(4 + 8//d))"
    (tmp_path / "k.py").write_text(source)
    result = check(tmp_path / "k.py", "-s", "d", "--launch", launch)
    assert result.exit_code == code and words in result.stdout
