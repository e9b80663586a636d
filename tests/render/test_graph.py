from collections import Counter
from pathlib import Path

import pytest

from symshape import answer, check_kernel, parse_kernel, parse_kernels
from symshape.render import dependence_picture
from symshape.render.dot import edge_label
from symshape.render.graph import MAX_EDGES

from .reading import shapes, texts

MATMUL = """
def matmul(A: "float32[M, K]", B: "float32[K, N]", C: "float32[M, N]"):
    for i in range(M):
        for j in range(N):
            C[i, j] = 0
            for k in range(K):
                C[i, j] += A[i, k] * B[k, j]
"""
STENCILS = (Path(__file__).parents[2] / "examples" / "kernels" / "stencil.py").read_text()


def drawn_edges(svg):
    """Follow each line from its label to its arrowhead, and name the boxes at both ends."""
    names = [t for t in texts(svg) if t.startswith(("read", "write", "update"))]
    boxes = [(float(r.get("y")), float(r.get("height"))) for r in shapes(svg, "rect")[1:]]
    labels = [t for t in shapes(svg, "text") if t.text.startswith(("flow", "anti", "output"))]

    def box_at(y):
        (name,) = (n for n, (top, h) in zip(names, boxes, strict=True) if top < float(y) < top + h)
        return name

    lines = [[p.split(",")[1] for p in x.get("points").split()] for x in shapes(svg, "polyline")]
    turning = [heights for heights in lines if len(heights) == 4]
    tips = [head.get("points").split()[0].split(",")[1] for head in shapes(svg, "polygon")]
    assert len({label.get("y") for label in labels}) == len(labels)
    for label, heights, tip in zip(labels, turning, tips, strict=True):
        assert heights[-1] == tip and box_at(heights[0]) == box_at(label.get("y"))
        yield box_at(heights[0]).split(" ", 1)[1], label.text, box_at(tip).split(" ", 1)[1]


@pytest.mark.parametrize("kernel", parse_kernels(STENCILS + MATMUL), ids=lambda kernel: kernel.name)
def test_each_dependence_is_an_arrow_from_its_source_to_its_sink(kernel):
    def element(node):
        return str(node).split("]")[0] + "]"

    dependences = check_kernel(kernel).dependences
    expected = Counter((element(d.source), edge_label(d), element(d.sink)) for d in dependences)
    assert expected and Counter(drawn_edges(dependence_picture(dependences).svg)) == expected


def test_a_large_graph_says_how_much_is_left_out():
    dependences = check_kernel(parse_kernel(MATMUL)).dependences * 100
    svg = dependence_picture(dependences).svg
    assert len(shapes(svg, "polygon")) == MAX_EDGES
    assert texts(svg)[-1] == f"and {len(dependences) - MAX_EDGES} more"


def test_names_stay_text():
    assert texts(dependence_picture({"<b>&\0": []}).svg) == ["<b>&\ufffd", "no dependences"]


def test_both_kernel_operations_draw():
    library = dependence_picture({"matmul": check_kernel(parse_kernel(MATMUL)).dependences})
    assert answer({"op": "check", "source": MATMUL, "picture": True})["picture"] == library.svg
    source = "for i in range(1, 9):\n    A[i] = A[i - 1]"
    svg = answer({"op": "deps", "buffers": {"A": [9]}, "source": source, "picture": True})[
        "picture"
    ]
    assert list(drawn_edges(svg)) == [("A[i]", "flow, loop i, distance 1", "A[i - 1]")]
