import json
import os
import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from symshape import GuardSet, answer
from symshape.cli.app import app

COMMAND = [sys.executable, "-m", "symshape"]
QUERY = {"op": "prove", "symbols": {"größe": {"min": 1}}, "claim": "größe % 8 == 0"}
LINE = json.dumps(QUERY, ensure_ascii=False)


def run(arguments):
    return CliRunner().invoke(app, shlex.split(arguments))


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("prove 'n//2 <= n' -s n", 0, "always (by bounds)"),
        ("prove 'n//2 <= n' -s n=..", 1, "false at n=-2"),
        ("prove 'n < m' -s 'n = 1 .. 4 @ 2' -s 'm>=5'", 0, "always"),
        ("prove 'n == 7' -s n=7", 0, "always"),
        ("prove 'k < 9' -s n,k -a 'k < n' -a 'n < 5' -a 'k > 0' --explain", 0, "needs n < 5\n"),
        ("prove 'x**5 + y**5 == z**5' -s x,y,z=1.. --timeout-ms 30", 3, "budget of 30 ms"),
        ("layout 'm, n : ld, 1' -s m,n,ld", 0, "  it is proved if ld >= n\n"),
        ("overlap 'n : 1' 'n : 1 : p' -s n,p", 1, "  it is proved if p >= n\n"),
        ("guards 'n > 1' 'n > 7' -s n --explain", 0, "# `n > 1` follows from `n >= 8`\n"),
        ("guards 'n > 7' 'n < 5' -s n", 0, "# no sizes in the ranges satisfy `n > 7` and `n < 5`"),
        ("prove -s n -- '-n <= 0'", 0, "always"),
        ("prove 'n > 0' -s n --smtlib", 1, "(check-sat)"),
        ("simplify 'max(n, 1) % 8' -s n=1..", 0, "n % 8\n  range 0..7"),
        (
            "layout '[max(n, 1), 4] : (1, max(n, 1))' -s n",
            0,
            "is_non_overlapping_and_dense: always",
        ),
        ("layout ':'", 0, "numel: 1"),
        ("overlap 'n : 2' '(n) : 2 : 1' -s n", 0, "disjoint: proved"),
        ("overlap 'n : 2' 'n : 3 : 1' -s n", 1, "at n=3, [2] and [1] share an address"),
        ("guards 'n % 4 == 0' 'n % 6 == 0' -s n", 0, "n % 12 == 0"),
        ("guards 'n > 2' -s n --emit c", 0, "bool check(int64_t n)"),
        ("guards 'n > 2' -s n --emit python", 0, "def check(n: int) -> bool"),
        ("--version", 0, "symshape 0."),
    ],
)
def test_output_and_exit_code(arguments, code, words):
    result = run(arguments)
    assert words in result.stdout
    assert result.exit_code == code


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("prove 'n >' -s n", "claim: column 4"),
        ("prove 'm > 0' -s n", "Declare it with --symbol"),
        ("prove 'n > 0' -s n=1-4", "cannot read the symbol `n=1-4`"),
        ("prove 'n > 0' -s n -s n=1..", "declared twice"),
        ("layout 'n, 4' -s n", "cannot read the view"),
        ("guards", "give guards"),
        ("batch no-such-file", "cannot read no-such-file"),
    ],
)
def test_bad_input_goes_to_standard_error(arguments, words):
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_json_output_is_the_answer():
    assert json.loads(run("prove 'größe % 8 == 0' -s größe=1.. --json").stdout) == answer(QUERY)
    assert json.loads(run("prove 'n >' --json").stdout)["error"]["kind"] == "syntax"
    assert (
        GuardSet.from_json(run("guards 'n > 2' -s n --emit json").stdout)[0].condition == "n >= 3"
    )


def test_guards_from_a_file(tmp_path):
    path = tmp_path / "guards.txt"
    path.write_bytes("\ufeff# recorded\r\n n > 2  # why\r\n\r\nn > 5\r\n".encode())
    assert run(f"guards -s n -f {path}").stdout == "n >= 6\n"
    path.write_text("n > 2\n\nn >\n")
    assert f"{path}:3: column 4" in run(f"guards -s n -f {path}").stderr


def test_batch_reads_a_file_as_people_save_it(tmp_path):
    path = tmp_path / "queries.jsonl"
    path.write_bytes(f"\ufeff{LINE}\r\n\r\n  {LINE}\t \r\n \n\ufeff{LINE}".encode())
    done = subprocess.run([*COMMAND, "batch", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(json.loads, done.stdout.splitlines())) == [answer(QUERY)] * 3


def test_one_bad_line_costs_only_that_line():
    text = b"\n".join((LINE.encode(), b"{oops", LINE.encode("latin-1"), LINE.encode()))
    done = subprocess.run([*COMMAND, "batch", "-j", "1", "-"], input=text, capture_output=True)
    results = list(map(json.loads, done.stdout.splitlines()))
    assert ["error" in result for result in results] == [False, True, True, False]
    assert (done.returncode, done.stderr) == (2, b"symshape: 2 of the answers are errors\n")


def test_batch_answers_each_line_before_the_next_arrives():
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "batch", "-"], **pipes, encoding="utf-8") as process:
        for _ in range(3):
            print(LINE, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()) == answer(QUERY)
    assert process.returncode == 0


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_batch_shows_progress_on_a_terminal():
    reader, terminal = os.openpty()
    done = subprocess.run(
        [*COMMAND, "batch", "-j", "1", "-"],
        input=LINE.encode(),
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm"},
    )
    assert b"answered" in os.read(reader, 65536)
    assert json.loads(done.stdout) == answer(QUERY)
