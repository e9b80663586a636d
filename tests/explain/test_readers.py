"""Each kind of message is read as it is pasted, and one that cannot be read is never dropped."""

import math
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symshape.explain.messages import MARKERS

from .samples import HEADER, SAMPLES, WHERE
from .test_pasted import DAMAGE, data_dependent, explained, export_guard, summary

TRUE = export_guard("SIZE > 5")
each_sample = pytest.mark.parametrize("text", SAMPLES, ids=lambda text: SAMPLES[text][-1])


def expected(text):
    return [(claim, "sometimes") for claim in SAMPLES[text]]


@each_sample
def test_a_message_alone_and_in_a_log(text):
    assert summary(text) == expected(text)
    for name, damage in DAMAGE.items():
        log = damage(f"starting up\n{text}\nshutting down")
        assert summary(log) == expected(text), name


@each_sample
@pytest.mark.parametrize("at_words", [True, False])
def test_wrapped_lines(text, at_words):
    for width in range(40, 140, 10):
        pieces = [
            textwrap.wrap(line, width, break_on_hyphens=False, break_long_words=False)
            if at_words
            else [line[at : at + width] for at in range(0, len(line), width)]
            for line in text.splitlines()
        ]
        assert summary("\n".join(map("\n".join, pieces))) == expected(text), width


@each_sample
def test_a_message_that_is_cut_short_is_not_dropped(text):
    marker = [*MARKERS.finditer(text)][-1]
    # Prose has these words too, so the message is known only by what follows them.
    is_common = marker.group().lower().startswith(("expected", "runtime", "input", "lambda"))
    for end in range(min(marker.end() + 26 * is_common, len(text) - 1), len(text), 2):
        for log in (f"{TRUE}\n{text[:end]}", f"{text[:end]}\n{TRUE}"):
            assert len(explained(log)["claims"]) > 1, log


@pytest.mark.parametrize(
    "text",
    [
        "Not all values of n = L['y'].size()[0] in the specified range 1 <= n <= 4 satisfy the",
        "Not all values of L['y'].size()[0] are valid because n was inferred to be equal to 2*k.",
        "You marked n as dynamic but your code",
        "The values of n = L['y'].size()[0] and k = L['z'].size()[0] must always",
        "Received user-specified min/max range of [1, 4], conflicting with the inferred",
        "Could not guard on data-dependent expression True",
        "Symbolic dimension comparison 'a' >= 'b",
        "eval Eq(Mod(s0, 2), 0 [guard added] (m.py:3)",
        "[some logger] eval s0 > 5 [guard added] (m.py:3)",
        "Guard failed: 0 <= x.size()[0] + y.numel()",
        "Guard failed: 0 <= x.size()[i]",
        "AssertionError: Cannot create Dim with inconsistent min=4, max=2",
        "Recompiling function f in /app/m.py:2",
        "torch._dynamo hit config.recompile_limit (8)\n   function: 'f' (/app/m.py:2)",
        f"{HEADER}- 0/0: GLOBAL_STATE changed: grad_mode",
        f"{HEADER}- 0/0: tensor 'x' dtype mismatch. expected Float, actual Double",
        f"{HEADER}- 0/0: ___check_obj_id(self.act, 1402){WHERE}",
        f"{HEADER}- 0/0: self.training == True{WHERE}",
        f"{HEADER}- 0/0: scale == 2.0{WHERE}",
        f"{HEADER}- 0/0: x.size()[0] >= 0 is mode{WHERE}",
        f"{HEADER}- 0/0: tensor 'list(d)[0]' size mismatch at index 0. expected 2, actual 3",
        "input_handles[0]: unmatched dtype, expected: 6(at::kFloat), but got: 7",
        "select cases must have the same shapes, got [(b,), (a, 2)].",
        "Input shapes do not match the polymorphic shapes specification. Division had remainder 1",
    ],
)
def test_a_message_that_cannot_be_read_is_unknown(text):
    for log in (f"{TRUE}\n{text}", f"{text}\n{TRUE}"):
        assert sorted(summary(log), key=str) == [("w > 5", "always"), (None, "unknown")]


@pytest.mark.parametrize("line", ["m % 2 = 0", "m >= (k +", "m > 1 && k > 1", "m > 1 at least"])
def test_a_botched_line_among_conditions_is_unknown(line):
    assert [verdict for _, verdict in summary(f"n >= 0\n{line}")] == ["always", "unknown"]
    assert [verdict for _, verdict in summary(f"{line}\n\nn >= 0")] != ["always"]


def test_a_condition_may_have_a_comment():
    assert summary("# guards\nn >= 0\nn > 3  # why") == [
        ("n >= 0", "always"),
        ("n > 3", "sometimes"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "    raise TypeError(f'{name} got incompatible shapes for broadcasting: '",
        '    raise ValueError(f"Incompatible shapes for broadcasting: shapes={list(s)}") from err',
        '    "   last reason: %s\\n"',
        '    msg = "select cases must have the same shapes, got [{}]."',
        "ValueError: Expected input to be 2-D or 3-D but received 4-D tensor",
        "Expected input batch size 3 to match target batch size 4.",
        "RuntimeError: Expected 3 arguments",
        "RuntimeError: s3://bucket is gone",
        "3/10: loss went down",
        "The values of these metrics are logged.",
        "eval s0 > 1 == True [statically known]",
    ],
)
def test_other_lines_are_no_claims(text):
    assert summary(f"{text}\n{TRUE}") == [("w > 5", "always")]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        (f"{HEADER}    - L['n'] == 5\n    - L['m'] == 3", ["n == 5", "m == 3"]),
        ("- 0/1: n == 5\n- 0/0: n == 3", ["n == 5", "n == 3"]),
        ("0/1: n == 5  # m.py:3 in f\n0/0: n == 3  # m.py:3 in f", ["n == 5", "n == 3"]),
        (
            f"{HEADER} - tensor 'L['x']' size mismatch at index 0. expected 2, actual 3",
            ["x_0 == 2"],
        ),
        (
            f"{HEADER} - 0/0: n == 5  # a = 1; b = 2  # m.py:3 in f; s == 'a'  # m.py:4 in f",
            ["n == 5", None],
        ),
        (
            "GuardManager check failed, reason: GuardDebugInfo(\nresult=0,\n"
            """verbose_code_parts=["L['n'] == 5  # m.py:3 in f", "2 <= L['x'].size()[0]"],\n)""",
            ["n == 5", "2 <= x_0"],
        ),
        ("Cannot divide evenly the sizes of shapes (b, 4) and (-1, 3)", ["(b*4) % (-3) == 0"]),
    ],
)
def test_older_and_rarer_spellings(text, claims):
    assert [claim for claim, _ in summary(text)] == claims


def test_an_assertion_that_failed_does_not_prove_itself():
    log = "runtime_assert Eq(Mod(u0, 5), 0) [guard added] (m.py:3)\n"
    assert summary(log + data_dependent("Eq(Mod(u0, 5), 0)"))[0][1] == "always"
    assert summary(log + "Expected Eq(Mod(u0, 5), 0) but received 7")[0][1] == "sometimes"


def test_the_constraints_of_a_jax_scope_are_given():
    text = (
        "Symbolic dimension comparison 'a*b' >= '16' is inconclusive.\n"
        "Using symbolic scope 1403 created at m.py:4:7 (f) with constraints:\n  a>=8\n  b >= 2\n"
        "This error arises for comparison operations with shapes that"
    )
    (finding,) = explained(text)["claims"]
    assert (finding["verdict"], finding["assume"]) == ("always", ["a >= 8", "b >= 2"])


@pytest.mark.parametrize(
    ("text", "constraint"),
    [
        ("Symbolic dimension comparison 'mod(a, 3)' < 'b' is inconclusive", "mod(a, 3) <= b - 1"),
        ("Symbolic dimension comparison 'a^2' < 'a' is inconclusive", "a^2 >= a"),
        (
            "add got incompatible shapes for broadcasting: (n,), "
            "(floordiv(n + 1, 2) + floordiv(n, 2),).",
            "floordiv(n + 1, 2) == n - floordiv(n, 2)",
        ),
    ],
)
def test_a_constraint_is_in_the_syntax_of_jax(text, constraint):
    assert explained(text)["claims"][0]["advice"][0].endswith(f"constraints=['{constraint}']")


_JAX_NAMES = {"mod": lambda a, b: a % b, "floordiv": lambda a, b: a // b, "max": max, "min": min}
_SIZES = st.sampled_from(
    ["1", "4", "a", "2*a - 1", "a^2", "max(a, 3)", "mod(- a, 4) + a", "4*floordiv(a + 3, 4)"]
)


@given(st.lists(_SIZES, min_size=1, max_size=3), st.lists(_SIZES, min_size=1, max_size=3))
def test_broadcasts_against_plain_integers(left, right):
    pairs = [pair for pair in zip(left[::-1], right[::-1], strict=False) if "1" not in pair]
    pairs = [(a, b) for a, b in pairs if a != b]
    shapes = ", ".join(f"({', '.join(shape)},)" for shape in (left, right))
    text = f"Incompatible shapes for broadcasting: shapes=[{shapes}]"
    (finding,) = explained(text, symbols={"a": {"min": 1, "max": 9}}, timeout_ms=60_000)["claims"]

    def holds(condition, a):
        return eval(condition.replace("^", "**"), {**_JAX_NAMES, "a": a})

    values = [all(holds(f"{x} == {y}", a) for x, y in pairs) for a in range(1, 10)]
    verdict = "always" if all(values) else "sometimes" if any(values) else "never"
    assert finding["verdict"] == (verdict if pairs else "unknown")
    if pairs and verdict != "never":
        constraints = eval(finding["advice"][0].partition("constraints=")[2])
        assert values == [math.prod(holds(c, a) for c in constraints) for a in range(1, 10)]


@pytest.mark.parametrize(
    "text",
    [
        "- 0/0: L['n'] == G['n']",
        "- 0/0: x.size()[0] == G['x'].size()[0]",
        "- 0/0: len(xs) == len(G['xs'])",
        export_guard("L['w'] <= SIZE"),
        export_guard("SIZE >= L['w']"),
        export_guard("L['y'].size()[0] <= SIZE", "4 <= y_0 <= 64", "y_0"),
    ],
)
def test_two_values_with_one_name_are_two_symbols(text):
    (finding,) = explained(text)["claims"]
    assert (finding["verdict"], len(finding["symbols"])) == ("sometimes", 2)


def test_a_range_for_a_global_leaves_the_local_alone():
    text = "- 0/0: G['n'] >= 4\n- 0/1: n >= 4"
    claims = explained(text, symbols={"G['n']": {"min": 4}})["claims"]
    assert [each["verdict"] for each in claims] == ["always", "sometimes"]


@pytest.mark.parametrize(
    "text",
    [
        "- 0/0: self.shape[0] == -1",
        "- 0/0: self.shape_shift >= 0",
        "- 0/0: self.stride >= 0",
        "Guard failed: config.stride >= 0",
        "+- LAMBDA_GUARD: 0 <= L['n']  # m.py:3 in f",
        "+- LAMBDA_GUARD: 2 <= L['s1']  # m.py:3 in f",
        "create_symbol s1 = 5 for L['x'].size()[0] [2, int_oo]\n- 0/0: s1 >= 2",
        "{u0: VR[4, int_oo]}\nRuntime assertion failed for expression u0 >= 4 on node 'ge'",
    ],
)
def test_a_range_is_not_borrowed_from_something_else(text):
    assert [verdict for _, verdict in summary(text)] == ["sometimes"]


@pytest.mark.parametrize(
    ("line", "claim"),
    [
        ("RuntimeError: 4 <= u0", "4 <= u0"),
        ("RuntimeError: floor(u0/2) >= 4", "u0//2 >= 4"),
        ("RuntimeError: Expected 4 <= u0 but received 3", "4 <= u0"),
        ("Expected 4 < 2*u0 to be True but received 1", "4 < 2*u0"),
        ("Expected input at n to be equal to 3, but got 4", "n == 3"),
        ("Expected input at mode to be equal to 0.5, but got 0.25", None),
        ("Expected input at attn.shape[0] to be <= 8, but got 9", "attn_0 <= 8"),
        ("Expected input attn.shape[0] = 7 to be of the form 2*s3, where s3", "attn_0 % 2 == 0"),
    ],
)
def test_a_failed_check_is_not_dropped_beside_one_that_holds(line, claim):
    found = summary(f"{TRUE}\n{line}\nshutting down")
    assert found[1:] == [(claim, "sometimes" if claim else "unknown")]


def test_a_claim_that_is_repeated_without_its_facts_is_judged_again():
    branch = data_dependent("u0 > 1")
    log = f"runtime_assert u0 >= 4 [guard added] (m.py:3)\n{branch}\ncreate_env\n{branch}"
    assert summary(log) == [("u0 > 1", "always"), ("u0 > 1", "sometimes")]


@pytest.mark.parametrize("sign", "≤≥≠")
def test_a_typeset_comparison_is_not_dropped(sign):
    assert summary(f"n >= 0\nn {sign} 5") == [("n >= 0", "always"), (None, "unknown")]


@pytest.mark.parametrize("name", ["inf", "oo"])
def test_a_variable_may_be_called_as_infinity_is(name):
    assert summary(f"Guard check failed: 0/0: x.size()[0] <= {name}") == [
        (f"x_0 <= {name}", "sometimes")
    ]
    assert summary(f"n <= {name}\nn >= 0")[0][1] == "always"
