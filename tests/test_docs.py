"""The manual's examples and the example programs."""

import doctest
import json
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from symshape import GuardSet, answer
from symshape.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks("python", PAGES[page])))
def test_python_examples(page):
    examples = "".join(blocks("python", PAGES[page]))
    for extra in re.findall(r"^>>> (?:import|from) (torch|triton)\b", examples, re.MULTILINE):
        pytest.importorskip(extra, reason=f"the examples of {page} need {extra}")
    test = doctest.DocTestParser().get_doctest(examples, {}, page, page, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(test, clear_globs=False)  # torch.compile cleans up in them
    assert attempted and not failed


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks("console", PAGES[page])))
def test_command_examples(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for session in "".join(blocks("console", PAGES[page])).split("$ symshape ")[1:]:
        arguments, _, output = session.partition("\n")
        assert CliRunner().invoke(app, shlex.split(arguments)).stdout == output


def test_the_documented_guard_file_loads():
    (text,) = blocks("json", PAGES["guards.md"])
    assert json.loads(GuardSet.from_json(text).to_json()) == json.loads(text)


def test_ci_runs_the_readmes_test_command():
    (command,) = (block for block in blocks("sh", PAGES["README.md"]) if "pytest" in block)
    assert command in (ROOT / ".ci" / "run").read_text()


def test_the_changelog_has_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_the_example_queries_are_all_decided():
    for line in (ROOT / "examples" / "queries.jsonl").read_text().splitlines():
        assert not re.search('"(error|unknown)"', json.dumps(answer(json.loads(line))))


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return run


def test_conv_layouts(run_example):
    output = run_example("conv_layouts.py")
    assert re.findall(r"channels-last: (\w+)", output) == ["always", "never", "always"]
    assert "true at height=32 width=32" in output
    assert output.endswith("guards recorded: 0\n")


def test_qkv_and_kv_cache(run_example):
    verdicts = re.findall(r"proved|refuted", run_example("qkv_and_kv_cache.py"))
    assert verdicts == ["proved"] * 3 + ["refuted", "proved"]


def test_export_guards(run_example, tmp_path):
    assert "5 guards recorded, 3 kept" in run_example("export_guards.py", tmp_path)
    check = runpy.run_path(str(tmp_path / "guards.py"))["check"]
    assert (check(512, 768), check(31, 768), check(512, 100)) == (True, False, False)
    assert "bool check(int64_t rows, int64_t columns)" in (tmp_path / "guards.c").read_text()
