"""`explain` on pasted text, with no PyTorch."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from symshape import answer
from symshape.cli.app import app
from symshape.explain.cleaning import MAX_CHARACTERS

EXAMPLE = Path(__file__).parents[2] / "examples" / "export_error.txt"
SIZE = "L['img'].size()[3]"


def export_guard(guard, span="96 <= w <= 300", dim="w"):
    return (
        f"  - Not all values of {dim} = {SIZE} in the specified range {span} "
        f"satisfy the generated guard {guard.replace('SIZE', SIZE)}."
    )


def data_dependent(condition, size_like="none"):
    return (
        f"Could not guard on data-dependent expression False (unhinted: {condition}).  "
        f"(Size-like symbols: {size_like})"
    )


def explained(text, **query):
    return answer({"op": "explain", "text": text, **query})


def summary(text):
    return [(each.get("claim"), each["verdict"]) for each in explained(text)["claims"]]


@pytest.mark.parametrize(
    ("text", "claim", "verdict"),
    [
        (data_dependent("Eq(96*u2, 96)", "u2"), "96*u2 == 96", "sometimes"),
        (data_dependent("u2 < 0", "u2"), "u2 < 0", "never"),
        (data_dependent("u2 < 0"), "u2 < 0", "sometimes"),
        (data_dependent("Eq(Mod(6*u0, 3), 0)"), "(6*u0) % 3 == 0", "always"),
        (data_dependent("zuf0 >= 0.0"), None, "unknown"),
        (
            export_guard("max(1, 1 + (((-1) + SIZE) // 4)) == (1 + (((-1) + SIZE) // 4))"),
            "max(1, 1 + (w - 1)//4) == 1 + (w - 1)//4",
            "always",
        ),
        (export_guard("(SIZE + (-2)*(SIZE // 2)) == 0", ""), "w - 2*(w//2) == 0", "sometimes"),
        (export_guard("math.trunc(0.5*torch.sym_float(SIZE)) == 50"), "w//2 == 50", "sometimes"),
        (export_guard("SIZE > 300", "w <= 300"), "w > 300", "never"),
        (export_guard("SIZE % 2 == 1", "3 <= 2*k + 1 <= 9", "2*k + 1"), None, "always"),
        (
            "3 <= L['args'][0][1].size()[2] and L['args'][0][1].size()[2] <= IntInfinity()",
            "3 <= args_0_1_2 and True",
            "sometimes",
        ),
        ("L['x'].stride()[0] >= L['x'].storage_offset()", None, "sometimes"),
        (
            "Guard failed: x.size()[0] // 3 != 1 and x.shape[1] % 16 == 0",
            "x_0//3 != 1 and x_1 % 16 == 0",
            "sometimes",
        ),
        ("Guard failed: x.shape[1] + x.size(1) == 2*x.size()[1]", None, "always"),
        ("Guard failed: x.shape[-1] == x.shape[1]", None, "sometimes"),
        ("Eq(IsNonOverlappingAndDenseIndicator(u0, u1, u1, 1), 1)", None, "always"),
        ("Eq(IsNonOverlappingAndDenseIndicator(u0, u1, 2*u1, 1), 1)", None, "sometimes"),
        ("u1 < 63 + s5\n{s5: VR[2, int_oo], u1: VR[-int_oo, 64]}", "u1 < 63 + s5", "always"),
        ("s0: [2, 9223372036854775806]\ns0 < 9223372036854775807", None, "sometimes"),
        ("Symbolic dimension comparison 'm' < '4096' is inconclusive.", "m < 4096", "sometimes"),
        ("Symbolic dimension comparison 'm^2' >= 'mod(m, 3)' is inconclusive.", None, "always"),
    ],
)
def test_spellings(text, claim, verdict):
    ((found, found_verdict),) = summary(text)
    assert found_verdict == verdict and claim in (None, found)


def test_the_ranges_are_stated_and_can_be_replaced():
    text = data_dependent("u0 < s7", "u0")
    (finding,) = explained(text)["claims"]
    assert finding["symbols"] == {
        "u0": {"min": 0, "reason": "size-like"},
        "s7": {"min": 2, "reason": "assumed, as PyTorch does"},
    }
    symbols = {"u0": {"min": 0, "max": 7}, "s7": {"min": 8}}
    assert explained(text, symbols=symbols)["claims"][0]["verdict"] == "always"


def test_a_proof_that_needs_a_size_of_2_says_so():
    (finding,) = explained(export_guard("(1 + SIZE) // 2 < SIZE", "w <= 40"))["claims"]
    assert (finding["verdict"], finding["except_at"]) == ("always", {"w": 1})


def test_a_logged_guard_does_not_prove_itself():
    log = (
        "create_symbol s0 = 8 for L['x'].size()[0] [2, int_oo] (model.py:3)\n"
        "eval s0 > 5 [guard added] (model.py:4)\n"
        "_update_var_to_range s0 = VR[6, int_oo]\n"
        "eval s0//2 > 2 [guard added] (model.py:5)"
    )
    log = textwrap.indent(log, "I0101 10:00:00.000000 7 torch/fx/symbolic_shapes.py:5] ")
    assert summary(log) == [("s0 > 5", "sometimes"), ("s0//2 > 2", "always")]


def test_the_fix_satisfies_every_guard():
    text = "\n".join(map(export_guard, ["SIZE % 4 == 0", "SIZE % 6 == 0", "SIZE <= 250"]))
    assert explained(text)["fix"] == ["w = 12*Dim('w_k', min=8, max=20)"]


DAMAGE = {
    "colour": lambda text: text.replace("L[", "\x1b[1;31mL\x1b[0m["),
    "windows": lambda text: "\ufeff" + text.replace("\n", "  \r\n\r\n"),
    "rank": lambda text: textwrap.indent(text, "[rank0]: "),
    "glog": lambda text: textwrap.indent(text, "E0101 10:00:00.123000 42 torch/_guards.py:375] "),
    "logging": lambda text: textwrap.indent(text, "2025-01-01 10:00:00,123 - app - ERROR - "),
    "pytest": lambda text: textwrap.indent(text, "E       "),
    "quotation": lambda text: textwrap.indent(text, "> "),
    "json": lambda text: json.dumps({"error": text}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_terminals_and_loggers_add(damage):
    text = EXAMPLE.read_text()
    assert summary(DAMAGE[damage](text)) == summary(text) != []


MESSAGES = "\n".join(
    [
        export_guard("SIZE % 16 == 0 and SIZE != 1024"),
        export_guard("100 <= SIZE and SIZE <= 2560"),
        data_dependent("Ne(Mod(u10, 128), 100)", "u10"),
        "AssertionError: Guard failed: pixels.size()[0] // 32 != 1000",
    ]
)


@pytest.mark.parametrize("at_words", [True, False])
def test_wrapped_lines(at_words):
    expected = summary(MESSAGES)
    assert len(expected) == 4
    for width in range(40, 140, 3):
        pieces = [
            textwrap.wrap(line, width, break_on_hyphens=False)
            if at_words
            else [line[at : at + width] for at in range(0, len(line), width)]
            for line in MESSAGES.splitlines()
        ]
        assert summary("\n".join(map("\n".join, pieces))) == expected, width


def test_a_claim_that_breaks_off_is_not_judged_by_its_first_part():
    (finding,) = explained("Guard failed: x.size()[0] >= 0 and (x.size()[1] %")["claims"]
    assert finding["verdict"] == "unknown" and "breaks off" in finding["reason"]


@given(st.integers(0, len(MESSAGES)), st.integers(0, 30), st.text("()[]'=<-. \n01uL", max_size=4))
def test_no_text_is_an_error(at, cut, insertion):
    assert "claims" in explained(MESSAGES[:at] + insertion + MESSAGES[at + cut :])


@given(st.integers(-4, 4), st.integers(-9, 9), st.integers(1, 6), st.integers(3, 12))
def test_verdicts_against_plain_integers(scale, shift, divisor, low):
    guard = f"((({shift}) + ({scale})*SIZE) // {divisor}) % 3 != 1"
    (finding,) = explained(export_guard(guard, f"{low} <= w <= 14"))["claims"]
    values = {w: (shift + scale * w) // divisor % 3 != 1 for w in range(low, 15)}
    verdict = "always" if all(values.values()) else "sometimes" if any(values.values()) else "never"
    assert finding["verdict"] == verdict
    assert values == {w: eval(finding["claim"], {"w": w}) for w in values}


def test_a_text_past_the_limit():
    assert "more than 8,000,000" in explained("x" * (MAX_CHARACTERS + 1))["error"]["message"]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (export_guard("SIZE > 5"), 0, "call symshape.torch.export"),
        (export_guard("SIZE > 99"), 1, "w = Dim('w', min=100, max=300)"),
        (data_dependent("u0 > 3"), 1, "torch._check(u0 >= 4)"),
        (data_dependent("zuf0 > 0.5"), 3, "zuf0 is a float"),
        ("", 2, "found no claim"),
        ('File "a.py", line 3\n    n > 2\nKeyError: 3', 2, "found no claim"),
    ],
)
def test_the_command(tmp_path, text, code, words):
    (path := tmp_path / "error.txt").write_text(text)
    result = CliRunner().invoke(app, ["explain", str(path)])
    assert result.exit_code == code and words in result.output


def test_standard_input_with_no_pytorch():
    script = "import sys; sys.modules['torch'] = None; from symshape.cli import main; main()"
    command = [sys.executable, "-c", script, "explain", "--json"]
    result = subprocess.run(command, input=MESSAGES, capture_output=True, text=True)
    assert len(json.loads(result.stdout)["claims"]) == 4
