import shlex
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from symshape import InvalidError, ShapeEnv, SymbolicShapeMeta, SymTensor, answer
from symshape.cli.app import app
from symshape.render import memory_map
from symshape.render.addresses import ConcreteView
from symshape.render.svg import RED

from .reading import shapes, texts


@st.composite
def views(draw):
    dims = draw(st.lists(st.tuples(st.integers(0, 5), st.integers(-9, 30)), max_size=3))
    return ConcreteView(
        [size for size, _ in dims], [stride for _, stride in dims], draw(st.integers(0, 9))
    )


def elements(view):
    found = defaultdict(list)
    for index in product(*map(range, view.sizes)):
        found[view.offset + sum(map(int.__mul__, index, view.strides))].append(index)
    return found


def columns(svg):
    """For each address that is shown: whether it is marked, and the indices below it."""
    found = {}
    for text in shapes(svg, "text"):
        if text.get("text-anchor") and text.get("font-size"):
            marked, below = text.get("fill") == RED, []
            if text.text != "…":
                found[int(text.text)] = marked, below
        elif text.get("text-anchor") and text.text != "…":
            below.append(tuple(int(i) for i in text.text.split(",") if i != "()"))
    return found


@given(views(), st.integers(-20, 90))
def test_occupants_are_those_of_enumeration(view, address):
    assert view.occupants(address, 1000) == (elements(view)[address], True)
    indices, complete = view.occupants(address, 2)
    assert complete == (len(elements(view)[address]) <= 2)
    assert set(indices) <= set(elements(view)[address])


@given(st.lists(views(), min_size=1, max_size=2))
def test_a_map_shows_real_elements_and_marks_exactly_the_collisions(drawn):
    truth = [elements(view) for view in drawn]

    def collides(address):
        return all(t[address] for t in truth) if len(truth) == 2 else len(truth[0][address]) > 1

    everywhere = {address for t in truth for address in t}
    shown = columns(memory_map(*(SymbolicShapeMeta(*view) for view in drawn)).svg)
    for address, (marked, indices) in shown.items():
        assert marked == collides(address)
        assert len(indices) == sum(min(3, len(t[address])) for t in truth)
        assert set(indices) <= {index for t in truth for index in t[address]}
    assert any(marked for marked, _ in shown.values()) == any(map(collides, everywhere))
    assert all(len(list(product(*map(range, v.sizes)))) <= 48 for v in drawn) <= (
        everywhere <= set(shown)
    )


def test_a_huge_view_is_drawn_around_its_collision():
    rows = SymbolicShapeMeta([10**9, 10**6], [10**6 + 1, 1])
    picture = memory_map(rows, SymbolicShapeMeta([1], [1], 5 * 10**6 + 12))
    assert columns(picture.svg)[5 * 10**6 + 12] == (True, [(5, 7), (0,)])
    assert len(picture.svg) < 20_000
    assert "≈2**4000" in memory_map(SymbolicShapeMeta([2], [2**4000])).svg


def test_an_address_that_is_too_hard_to_search_is_not_drawn_as_empty():
    even = ConcreteView([2] * 40, [2 * (1000 + dim) for dim in range(40)], 0)
    assert even.occupants(40_001, 3) == ([], False)


def test_the_sizes_are_a_witness_or_an_example_or_those_given():
    env = ShapeEnv()
    n = env.size("n")
    low, high = (SymbolicShapeMeta([(n + 1) // 2], [1], at) for at in (0, n // 2))
    assert memory_map(low, high).description.endswith("at n=1, a[0] and b[0] share address 0")
    assert memory_map(low, high, at={"n": 6}).description.endswith("at n=6, nothing collides")
    assert memory_map(low).description.endswith("at n=3, as at every size, nothing collides")
    with pytest.raises(InvalidError, match="no value is given for n"):
        memory_map(low, at={})
    assert not env.guards


def test_tensors_must_have_one_storage():
    x = SymTensor.empty(ShapeEnv().size("n", min=4))
    assert "share address" in memory_map(x[1:], x[:-1]).description
    with pytest.raises(InvalidError, match="different storages"):
        memory_map(x, x.clone())


def test_a_name_stays_text():
    name = "</text><script>&"
    env = ShapeEnv()
    svg = memory_map(SymbolicShapeMeta([env.size(name)], [0])).svg
    assert f"at {name}=2" in texts(svg)[0] and not shapes(svg, "script")


def test_the_query_the_command_and_the_library_draw_the_same(tmp_path):
    n = ShapeEnv().size("n")
    svg = memory_map(SymbolicShapeMeta([n, 3], [2, 1]))._repr_svg_()
    query = {"op": "layout", "symbols": {"n": {"min": 0}}, "sizes": ["n", 3], "strides": [2, 1]}
    assert answer({**query, "picture": True})["picture"] == svg
    assert "picture" not in answer(query)
    path = tmp_path / "map.svg"
    result = CliRunner().invoke(app, ["layout", "n, 3 : 2, 1", "-s", "n", "--picture", str(path)])
    assert (result.exit_code, path.read_text("utf-8")) == (0, svg)


def test_the_command_writes_only_svg_files_and_none_after_an_error(tmp_path):
    for name, view, words in (("kernel.py", "2 : 1", "kernel.svg"), ("a.svg", "n : 1", "`n`")):
        result = CliRunner().invoke(app, ["layout", view, "--picture", str(tmp_path / name)])
        assert result.exit_code == 2 and words in result.stderr
    assert not list(tmp_path.iterdir())


DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", ["overlap.svg", "dependences.svg"])
def test_the_manuals_pictures_are_what_its_commands_draw(name, tmp_path, monkeypatch):
    """After a change to the renderer, run those commands again."""
    monkeypatch.chdir(DOCS.parent)
    manual = (DOCS / "pictures.md").read_text("utf-8").splitlines()
    (command,) = (line for line in manual if line.endswith(f"--picture docs/{name}"))
    CliRunner().invoke(app, [*shlex.split(command)[1:-1], str(tmp_path / name)])
    assert (tmp_path / name).read_text("utf-8") == (DOCS / name).read_text("utf-8")


@given(views(), views(), st.integers(200, 450))
def test_a_narrow_map_fits_its_width_and_keeps_the_collision(a, b, width):
    query = {"op": "overlap", "a": a._asdict(), "b": b._asdict(), "picture": True}
    result = answer(query | {"picture_width": width})
    assert int(shapes(result["picture"], "rect")[0].get("width")) <= width
    if example := result["disjoint"].get("counterexample"):
        assert columns(result["picture"])[a.address(example["indices"][0])][0]
