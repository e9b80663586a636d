"""Ranges and assumptions in the message's own names."""

import pytest
from typer.testing import CliRunner

from symshape.cli.app import app

from .test_pasted import SIZE, data_dependent, explained, export_guard

RECOMPILE = "- 0/0: 2 <= tokens.size()[0]  # m.py:3 in f"
LOGGED = "create_symbol s0 = 8 for L['x'].size()[0] [2, int_oo] (m.py:3)\neval s0 > 5 [guard added]"
DERIVED = export_guard("SIZE > 6", "3 <= 2*k + 1 <= 9", "2*k + 1")


def run(tmp_path, text, *options):
    (path := tmp_path / "error.txt").write_text(text)
    return CliRunner().invoke(app, ["explain", str(path), *options])


@pytest.mark.parametrize(
    ("text", "name", "least"),
    [
        *((RECOMPILE, name, 2) for name in ("tokens.size()[0]", "tokens.shape[0]", "tokens_0")),
        *((RECOMPILE, name, 2) for name in ("L['tokens'].size()[0]", 'L["tokens"].size(0)')),
        *((export_guard("SIZE > 99"), name, 100) for name in ("w", SIZE, "img.shape[3]")),
        *((LOGGED, name, 6) for name in ("s0", "L['x'].size()[0]")),
        (DERIVED, "k", 3),
        (DERIVED, SIZE, 6),
        ("- 0/0: 3 <= len(xs)  # m.py:3 in f", "len(xs)", 3),
        ("Expected input at *args[0].shape[1] to be >= 4, but got 3", "*args[0].shape[1]", 4),
        ("Symbolic dimension comparison 'm' >= '4' is inconclusive.", "m", 4),
    ],
)
def test_each_spelling_of_a_name(tmp_path, text, name, least):
    for low, code in ((least, 0), (least - 1, 1)):
        assert run(tmp_path, text, "-s", f"{name}={low}..").exit_code == code
        assert run(tmp_path, text, "-a", f"{name} >= {low}").exit_code == code


def test_an_assumption_keeps_the_ranges_of_the_message():
    (finding,) = explained(export_guard("SIZE <= 296"), assume=["w % 8 == 0"])["claims"]
    assert finding["verdict"] == "always" and finding["symbols"]["w"]["max"] == 300


@pytest.mark.parametrize("other", ["{s7: VR[2, 9]}", "{s7: VR[2, 9]}\nGuard failed: s7 >= 0"])
def test_an_assumption_brings_in_another_symbol_with_its_range(other):
    text = f"{data_dependent('u0 < 10')}\n{other}"
    assert explained(text, assume=["u0 <= s7"])["claims"][0]["verdict"] == "always"
    assert explained(text, assume=["u0 <= s7 + 1"])["claims"][0]["verdict"] == "sometimes"


def test_two_names_that_make_one_identifier_stay_apart():
    text = "Guard failed: x.size()[0] >= 4\nGuard failed: x[0] >= 4"
    claims = explained(text, symbols={"x.shape[0]": {"min": 4}})["claims"]
    assert [finding["verdict"] for finding in claims] == ["always", "sometimes"]


def test_an_assumption_against_the_ranges_proves_nothing():
    (finding,) = explained(export_guard("SIZE % 2 == 0"), assume=["w < 5"])["claims"]
    assert finding["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-s", "tokens.size()[1]=2.."], "symbols: `tokens.shape[1]` is not a name in the message"),
        (["-s", "token_0=2.."], "did you mean `tokens_0`?"),
        (["-s", "n"], "it has tokens.shape[0], tokens_0"),
        (["-a", "tokens_0 > 0", "-a", "tokens_0 > k"], "assume[1]: `k` is not a name"),
        (["-s", "tokens.size(0)", "-s", "tokens.shape[0]"], "declared twice"),
        (["-s", "tokens.size(0)", "-s", "tokens_0"], "are one size"),
        (["-a", "tokens.size(0) >"], "assume[0]: "),
        (["-a", "tokens_0 > 3", "-a", "tokens_0 < 3"], "no point"),
    ],
)
def test_a_wrong_statement_is_an_error(tmp_path, options, words):
    result = run(tmp_path, RECOMPILE, *options)
    assert result.exit_code == 2 and words in result.stderr
