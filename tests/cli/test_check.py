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
