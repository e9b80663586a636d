"""Files as Windows saves them, and bytes that are no text."""

import io
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from symshape import GuardSet, ShapeEnv, answer
from symshape.cli.app import app
from symshape.syntax.text import decoded, fault_in

from .test_command import COMMAND, LINE, QUERY

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]
READERS = {
    "explain": ("Guard failed: größe.size()[0] >= 0\n", "Guard failed: x.size()[0] >= 10\n"),
    "guards -s größe -f": ("größe > 2  # 以上\n", "größe > 5\n"),
}
KERNEL = '# café\ndef k(A: "float32[1]"):\n    A[0] = 1\n'


def saved(text, encoding):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)


@pytest.fixture
def run(tmp_path):
    def run(command, content):
        (path := tmp_path / "input").write_bytes(content)
        result = CliRunner().invoke(app, [*command.split(), str(path)])
        return result.exit_code, result.output

    return run


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("command", READERS)
def test_a_byte_order_mark(run, command, encoding):
    first, second = READERS[command]
    plain = run(command, (first + second).encode())
    assert plain[0] != 2
    assert run(command, saved(first + second, encoding)) == plain
    assert run(command, saved(first, encoding) + saved(second, encoding)) == plain


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("ending", ["\r\n", " \r\n", "\n", "", " "])
def test_mixed_encodings_are_refused(run, command, ending):
    first, second = READERS[command]
    narrow = (second.strip() + ending).encode()
    contents = [
        first.encode() + second.encode("utf-16-le"),
        first.encode() + saved(second, "utf-16-le"),
        saved(first, "utf-16-le") + narrow,
        saved(first, "utf-16-be") + narrow,
    ]
    if ending.endswith("\n"):
        contents.append(saved(first, "utf-16-le") + narrow + first.encode("utf-16-le"))
    for content in contents:
        code, output = run(command, content)
        assert code == 2 and "save " in output, content


@pytest.mark.parametrize("command", [*READERS, "check"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n# a\n# café\n".encode("cp1252"), "line 3: this is not UTF-8"),
        ("n > 2\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (b"PK\3\4\0\0\0", "binary"),
    ],
)
def test_bytes_that_are_no_text(run, command, content, words):
    code, output = run(command, content)
    assert code == 2 and words.lower() in output.lower()


def test_python_source_is_read_as_python_reads_it(run):
    assert run("check", f"# coding: cp1252\n{KERNEL}".encode("cp1252"))[0] == 0
    for content in (saved(KERNEL, "utf-16-le"), b"# coding: hex\n", b"# coding: nonesuch\n"):
        with pytest.raises((SyntaxError, ValueError)):
            compile(content, "k.py", "exec")
        code, output = run("check", content)
        assert code == 2 and "save it as UTF-8" in output


def test_a_file_with_no_guards_is_named(run):
    code, output = run("guards -s n -f", b"")
    assert code == 0 and "input has no guards" in output


def test_standard_input():
    for command, content, words in [
        ("explain", saved(READERS["explain"][0], "utf-16-le"), b"always"),
        ("check -", f"# coding: cp1252\n{KERNEL}".encode("cp1252"), b"k: proved"),
    ]:
        done = subprocess.run([*COMMAND, *command.split()], input=content, capture_output=True)
        assert done.returncode == 0 and words in done.stdout


def test_a_batch_in_utf_16_with_a_line_of_utf_8():
    narrow = json.dumps(QUERY).encode().ljust(200) + b"\r\n"
    content = saved(f"{LINE}\n{LINE}\n", "utf-16-le") + narrow
    done = subprocess.run([*COMMAND, "batch", "-j", "1", "-"], input=content, capture_output=True)
    assert [*map(json.loads, done.stdout.splitlines())] == [answer(QUERY)] * 2
    assert done.returncode == 2 and b"one encoding" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("narrow", [b"n>5\n", b"n%2==0", b"n>10", b"n!=3\r\n"])
def test_a_short_condition_that_is_added_to_utf_16(run, encoding, narrow):
    code, output = run("explain", saved("n >= 0\n", encoding) + narrow)
    assert code == 2 and "one encoding" in output


def test_utf_8_is_not_taken_for_a_mixture_by_its_end(run):
    assert run("explain", "n >= 0  # 在显卡上".encode())[0] == 0


def test_the_query_refuses_what_the_command_does():
    text = "Guard failed: x.size()[0] >= 0\n" + "\0".join("Guard failed: n > 3")
    assert "line 2: this is binary" in answer({"op": "explain", "text": text})["error"]["message"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_stored_guards(encoding):
    env = ShapeEnv()
    assert env.size("größe", hint=8) % 4 == 0
    text = env.guards.to_json()
    assert GuardSet.from_json(saved(text, encoding)).to_json() == text


class Trickle(io.BytesIO):
    def read(self, _):
        return super().read(1)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")), st.sampled_from(ENCODINGS))
def test_bytes_that_arrive_one_at_a_time(text, encoding):
    text += "."  # UTF-16 that ends as 8-bit text does is refused.
    assert decoded(Trickle(saved(text, encoding))).read() == text


@pytest.mark.parametrize(
    "text", ["あいう上\nえお", "これは上一个ab\n", "ਪੰਜਾਬੀ ਪੰਜਾਬੀ", "进度……", "╭━━━╮\n", "ああ上ab"]
)
def test_text_whose_code_units_look_like_ascii_is_text(text):
    assert fault_in(text) is None
    for encoding in ENCODINGS:
        assert decoded(io.BytesIO(saved(text, encoding))).read() == text
