from xml.etree.ElementTree import fromstring

from symshape import ShapeEnv, SymbolicShapeMeta, check_kernel, check_non_overlapping, parse_kernel


def shown(value):
    return fromstring(f"<div>{value._repr_html_()}</div>")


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
