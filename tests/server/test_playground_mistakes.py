"""What a newcomer meets in the playground: slips, pasted code, a phone, a reload and old links."""

import json
import shlex
import socket
from pathlib import Path
from urllib.parse import unquote, urlencode
from xml.etree.ElementTree import fromstring

import pytest

from symshape.render.svg import PALE_RED
from symshape.syntax.lists import items

from .playground import Playground
from .service import serving

# The first release's page made these links, sent these queries and got these answers.
OLD_LINKS = list(
    map(json.loads, Path(__file__).with_name("old_links.jsonl").read_text().splitlines())
)
PHONE = {"width": 390, "height": 700}
SOFTMAX = """import triton
import triton.language as tl

@triton.jit
def softmax(output, input, in_stride, out_stride, n_cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(input + row * in_stride + cols, mask=cols < n_cols)
    tl.store(output + row * out_stride + cols, tl.exp(x), mask=cols < n_cols)
"""


def fresh(playground, mode, **values):
    """Ask about the mode's first example, with these changes."""
    for selector in (f"#mode-{mode}", "#examples button"):
        playground.page.eval_on_selector(selector, "control => control.click()")
    return playground.ask(**values)


def is_in_view(page, selector):
    box, screen = page.locator(selector).first.bounding_box(), page.viewport_size
    return all(
        0 <= box[at] <= screen[side] - box[side] for at, side in (("x", "width"), ("y", "height"))
    )


def test_an_empty_field_is_marked_and_named_in_every_mode(playground):
    for mode, labels in [
        ("claim", {"claim": "Claim"}),
        ("simplify", {"expr": "Expression"}),
        ("layout", {"sizes": "Sizes", "strides": "Strides"}),
        ("guards", {"guards": "Guards"}),
        ("loops", {"source": "Kernels"}),
        ("triton", {"grid": "Grid"}),
        ("triton", {"source": "Source"}),
        ("error", {"text": "Error or log"}),
        ("views", {"b.sizes": "Sizes of b", "b.strides": "Strides of b"}),
    ]:
        shown = fresh(playground, mode, **dict.fromkeys(labels, ""))
        assert f"In {' '.join(labels.values())} " in shown and "empty" in shown
        assert playground.invalid() == list(labels)
    playground.page.reload()  # Its own link is not taken for an old one, where empty was a scalar.
    assert "() for a scalar" in playground.answer()
    playground.page.get_by_role("button", name="Sizes of b").click()
    playground.page.keyboard.type("()")
    assert "proved" in playground.ask(**{"b.strides": "()"})


def test_a_service_that_has_stopped_says_what_to_do_and_loses_nothing(context):
    with context.new_page() as page:
        with serving("--workers", 1) as service:
            playground = Playground(page, service.url)
            playground.open()
        with socket.socket() as held:  # It refuses connections, and keeps others off the port.
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", service.client.base_url.port))
            shown = playground.ask(claim="n > 77")
        assert "start symshape serve again" in shown and "What you typed is kept" in shown
        assert "fetch" not in shown and "n+%3E+77" in page.url
        assert playground.field("claim").input_value() == "n > 77"


def test_a_question_can_be_tried_again_once_the_service_is_back(playground):
    playground.page.route("**/v1/**", lambda route: route.abort("connectionrefused"), times=1)
    assert "was not reached" in playground.ask(claim="n > 77")
    playground.page.get_by_role("button", name="Try again").click()
    assert "True at n=78" in playground.answer()


def test_a_function_that_is_not_checked_is_named(playground):
    source = 'def fill(A: "int64[N]"):\n    pass\n\ndef stray(A, n):\n    A[n] = 0'
    shown = fresh(playground, "loops", source=source)
    assert playground.headline() == "proved fill is safe at every size; stray was not checked"
    assert "skipped stray line 4 Reason no parameter is annotated" in shown
    assert playground.marked() == ["def stray(A, n):"]

    playground.choose("triton")
    both = SOFTMAX + playground.field("source").input_value()
    assert "Only add is launched, and not softmax" in playground.ask(source=both)


def test_a_grid_is_written_as_in_python(playground):
    playground.choose("triton")
    playground.page.get_by_role("button", name="The right mask").click()
    for grid in (
        "triton.cdiv(n, BLOCK)",
        "(triton.cdiv(n, BLOCK),)",
        "grid = lambda META: (triton.cdiv(n, META['BLOCK']), )",
    ):
        assert playground.ask(grid=grid).startswith("proved add")
    assert "can race" in playground.ask(grid="lambda meta: (triton.cdiv(n, meta['BLOCK']), 2)")
    assert "did you mean BLOCK?" in playground.ask(grid="lambda meta: (meta['BLOK'],)")
    assert playground.invalid() == ["grid"]


def test_a_pasted_kernel_is_offered_a_launch(playground):
    page = playground.page
    assert "In Arguments, line 1" in fresh(playground, "triton", source=SOFTMAX)
    assert (playground.invalid(), playground.marked()) == (["args"], ["x_ptr = n : 1"])
    page.get_by_role("button", name="Fill in the launch").click()
    assert "These are guesses" in page.get_by_role("status").inner_text()
    assert playground.ask().startswith("proved softmax")

    typed = "output = 4, n_cols : 9, 1"
    assert "No value is given for input" in playground.ask(args=typed, grid="4")
    page.get_by_role("button", name="Fill in the launch").click()
    lines = playground.field("args").input_value().split("\n")
    assert (lines[0], len(lines), playground.field("grid").input_value()) == (typed, 6, "4")


def test_a_misspelt_call_is_marked_and_named_once(playground):
    playground.choose("triton")
    source = playground.field("source").input_value().replace("at <= n", "at < n")
    shown = playground.ask(source=source.replace("x = tl.load", "x = tl.laod"))
    assert shown.count("not modelled") == shown.count("did you mean tl.load?") == 1
    assert playground.marked() == ["x = tl.laod(x_ptr + at, mask=live)"]


def test_each_property_of_a_layout_is_explained(playground):
    strides, symbols = "h*w*c, 1, w*c, c", "n, c, h, w=1.."
    shown = fresh(playground, "layout", sizes="n, c, h, w", strides=strides, symbols=symbols)
    assert "Exactly when c == 1 or h*w == 1 True at" in shown
    assert "so it can differ from the row above. Exactly when c*h*w != 1" in shown
    answered = json.loads(playground.listing("The answer, as JSON"))
    explained = playground.page.locator(".title:has(small) > code").all_text_contents()
    assert sorted(explained) == sorted(key for key in answered if key.startswith("is_"))


def test_each_error_marks_its_fields(playground):
    conflict = "n > 5\n\nn != 9\nn < 3"
    launch = "x_ptr = n : 1\ny_ptr = n : 1\nout_ptr = n, n : 1\nn = n\nBLOCK = 4"
    nest = 'def f(A: "[N]"):\n    assert N < 0\n    A[0] = 0'
    for mode, values, fields, lines in [
        ("layout", {"strides": "1"}, ["sizes", "strides"], []),
        ("layout", {"sizes": "-n, d"}, ["sizes", "symbols"], []),
        ("views", {"b.sizes": "n"}, ["b.sizes", "b.strides"], []),
        ("claim", {"symbols": "n=5..1"}, ["symbols"], []),
        ("error", {"symbols": "n=5..1"}, ["symbols"], []),
        ("claim", {"assume": conflict}, ["assume"], ["n > 5", "n < 3"]),
        ("views", {"assume": "n < 2"}, ["symbols", "assume"], ["n < 2"]),
        (
            "guards",
            {"guards": "n > 5", "assume": "n < 3"},
            ["guards", "assume"],
            ["n > 5", "n < 3"],
        ),
        ("loops", {"source": nest}, ["source"], ["assert N < 0"]),
        ("triton", {"assume": conflict}, ["assume"], ["n > 5", "n < 3"]),
        ("triton", {"args": launch}, ["args"], ["out_ptr = n, n : 1"]),
        ("triton", {"kernel": "sub"}, ["kernel"], []),
        ("triton", {"source": "def f(:"}, ["source"], ["def f(:"]),
    ]:
        fresh(playground, mode, **values)
        assert (playground.invalid(), playground.marked()) == (fields, lines), values


def test_on_a_phone_a_collision_and_long_strides_are_in_view(playground):
    page = playground.page
    page.set_viewport_size(PHONE)
    fresh(playground, "views", symbols="n=3.. d=12..")
    picture = page.locator("figure img")
    width = picture.evaluate("image => image.decode().then(() => image.naturalWidth)")
    svg = fromstring(unquote(picture.get_attribute("src").partition(",")[2]))
    assert any(shape.get("fill") == PALE_RED for shape in svg)
    assert is_in_view(page, "figure img") and picture.bounding_box()["width"] >= 0.95 * width

    fresh(playground, "layout", strides="max(1, n)*max(1, d)*((n + 7)//8*8), max(1, n)*max(1, d)")
    hidden = (
        "field => [field.scrollWidth - field.clientWidth, field.scrollHeight - field.clientHeight]"
    )
    assert playground.field("strides").evaluate(hidden) == [0, 0]
    assert playground.field("strides").bounding_box()["width"] > 300


def test_on_a_phone_an_example_or_a_link_shows_its_answer(playground):
    page = playground.page
    page.set_viewport_size(PHONE)
    playground.choose("triton")
    assert is_in_view(page, "#examples")
    page.get_by_role("button", name="Scatter").click()
    playground.answer()
    assert is_in_view(page, ".headline")
    page.get_by_role("button", name="Edit the question").click()
    assert is_in_view(page, "#examples") and not is_in_view(page, ".headline")
    page.reload()
    playground.answer()
    assert is_in_view(page, ".headline")


def test_drafts_outlast_a_reload(playground):
    page = playground.page
    playground.field("claim").fill("n > 77")
    playground.choose("simplify")
    page.evaluate("() => { setTimeout = () => 0; }")  # The address never catches up with typing.
    playground.field("expr").fill("i + i")
    page.reload()
    assert "It equals 2*i" in playground.answer()
    assert "True at n=78" in playground.choose("claim")
    assert json.loads(page.evaluate("sessionStorage.drafts"))["version"] == 1


@pytest.mark.parametrize(
    "script",
    [
        """sessionStorage.drafts = '{"version": 2, "modes": {"claim": {"claim": "n > 77"}}}'""",
        "sessionStorage.drafts = '{'",
        "Object.defineProperty(window, 'sessionStorage', {get() { throw new Error('refused'); }})",
    ],
)
def test_drafts_that_cannot_be_read_are_passed_over(playground, script):
    playground.page.add_init_script(script)
    playground.page.reload()
    assert "True at n=8" in playground.answer()


def test_the_first_releases_links_mean_what_they_did(playground):
    for old in OLD_LINKS:
        with playground.page.expect_response("**/v1/**"):
            playground.page.evaluate("link => { location.hash = link; }", old["link"])
        playground.answer()
        query = json.loads(shlex.split(playground.listing("The query, for curl"))[-1])
        if "grid" in query:
            query["grid"] = items(query["grid"])
        if query.get("guards") == ["True"]:
            query["guards"] = []
        assert {key: spelled(query[key]) for key in old["query"]} == spelled(old["query"])
        answer = json.loads(playground.listing("The answer, as JSON"))
        for key, value in old["answer"].items():
            assert (
                answer[key]["verdict"] if isinstance(answer[key], dict) else answer[key]
            ) == value


def spelled(value):
    """A query takes 0 and "0" alike."""
    return {k: spelled(v) for k, v in value.items()} if isinstance(value, dict) else str(value)


def test_a_link_from_a_later_release_is_not_run_unread(playground):
    playground.page.goto(f"{playground.url}/#{urlencode({'v': 3, 'mode': 'claim', 'claim': 'x'})}")
    playground.page.get_by_text("This link is from a newer playground").wait_for()
    assert playground.field("claim").input_value() == "x"


def test_a_browser_without_exact_json_is_told_so(playground):
    page = playground.page
    assert not page.get_by_role("alert").count()
    page.add_init_script("delete JSON.rawJSON")
    page.reload()
    assert "This browser is too old" in page.get_by_role("alert").inner_text()
    assert not page.locator("#run").is_visible()
