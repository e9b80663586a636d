from xml.etree.ElementTree import fromstring

import pytest

from symshape import ShapeEnv, SymbolicShapeMeta, check_kernel, check_non_overlapping, parse_kernel
from symshape.symbolic.latex import to_latex
from symshape.syntax.parser import parse


def shown(value):
    return fromstring(f"<div>{value._repr_html_()}</div>")


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("8*((n + 7)//8)", r"8 \cdot \left\lfloor \frac{n + 7}{8} \right\rfloor"),
        ("n - (s0 - 1)", r"n - \left(s_{0} - 1\right)"),
        ("n % 4 + 1", r"\left(n \bmod 4\right) + 1"),
        ("(2*n) % 3 == 0", r"\left(2 \cdot n\right) \bmod 3 = 0"),
        ("(n + 1)**2", r"\left(n + 1\right)^{2}"),
        ("max(1, abs(seq_len))", r"\max\left(1, \left|\mathit{seq\_len}\right|\right)"),
        ("n < 1 and (n != 2 or n >= 3)", r"n \lt 1 \land \left(n \neq 2 \lor n \geq 3\right)"),
        ("not n > 1", r"\lnot \left(n \gt 1\right)"),
        (
            "1 if n > 0 else -n",
            r"\begin{cases} 1 & \text{if } n \gt 0 \\ -n & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_latex(text, latex):
    assert to_latex(parse(text, {"n", "s0", "seq_len"})) == rf"$\displaystyle {latex}$"


def test_values_display_as_mathematics_unless_a_name_would_be_read_as_latex():
    env = ShapeEnv()
    assert (env.size("n") >= 2)._repr_latex_() == r"$\displaystyle n \geq 2$"
    assert (env.size(r"$\input") + 1)._repr_latex_() is None
    assert not env.guards


def test_verdicts_display_their_evidence_as_text():
    env = ShapeEnv()
    n = env.size("<i>&")
    assert [part.text for part in shown(env.prove(n == 0))] == [
        "sometimes",
        "true at <i>&=0, false at <i>&=1",
    ]
    assert [p.text for p in shown(check_non_overlapping(SymbolicShapeMeta([n], [1])))] == ["proved"]


def test_a_report_is_a_table():
    source = 'def shift(A: "int32[N]"):\n for i in range(N):\n  A[i + 1] = 0'
    report = check_kernel(parse_kernel(source))
    rows = [[" ".join(c.itertext()).split() for c in row] for row in shown(report).iter("tr")]
    assert [(" ".join(subject), result[0]) for subject, result in rows] == [
        ("loop i is parallel", "proved"),
        ("A[i + 1] is in bounds", "refuted"),
    ]
    assert shown(report.accesses[0])[1].text == str(report.accesses[0].counterexample)
