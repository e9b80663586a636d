"""The playground, in headless Chromium."""

import json
import shlex

from symshape import answer

from .playground import ASKING, Playground
from .service import serving

# For each mode, what the answer to each of its examples says.
EXAMPLES = {
    "claim": ["True at n=8 False at n=1", "needs i < M j < N N <= ld Settled", "always"],
    "simplify": ["It equals i + j", "It equals h At least 1 At most 512"],
    "layout": [
        "sometimes is_contiguous",
        "always is_channels_last_contiguous",
        "view[0, 2] Proved safe if k <= 2",
    ],
    "views": ["Witness n=3 d=2 Same address a[1, 0] and b[1, 0]", "proved"],
    "guards": ["2 kept d % 16 == 0 n <= 2048 Dropped", "2 kept b*s <= 2796202 s >= 8"],
    "loops": ["safe if ldc >= N", "A[i + 1] can be out of bounds line 3", "proved sweep"],
    "triton": [
        "can be out of bounds line 8",
        "proved add",
        "can race line 8",
        "proved scatter",
        "can wrap line 8",
    ],
    "error": ["8*Dim('seq_k', min=1, max=64)", "torch._check(u0 % 4 == 0)"],
}
MARKUP = "<img src=x onerror=alert()>"


def test_an_answer_shows_what_it_rests_on(playground):
    playground.choose("claim")
    shown = playground.ask(claim="n % d < d", symbols="n, d")
    assert "It holds at every size, given d != 0" in shown
    assert "Given int64 arithmetic does not overflow" in playground.choose("loops")


def test_every_example_is_answered_and_fits_a_phone(playground):
    page, seen = playground.page, {}
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.locator("#modes input").count() == len(EXAMPLES)
    for mode, phrases in EXAMPLES.items():
        playground.choose(mode)
        for example, phrase in zip(page.locator("#examples button").all(), phrases, strict=True):
            example.click()
            seen[mode, phrase] = playground.answer()
            assert page.inner_text("[aria-current=true]") == example.inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not {key: text for key, text in seen.items() if key[1] not in text}


def test_it_works_by_keyboard_alone(playground):
    page, keyboard = playground.page, playground.page.keyboard
    for key in ("Tab", "Tab", "ArrowRight", "Tab", "Tab", "Enter"):  # to Simplify's second example
        keyboard.press(key)
    assert "It equals h" in playground.answer()
    keyboard.press("Tab")
    keyboard.type("(4*h + 1)//2\n")
    assert "It equals 2*h" in playground.answer()
    assert page.get_by_role("status").text_content() == "always It equals 2*h"

    playground.choose("loops")
    playground.field("source").clear()
    keyboard.type('def f(A: "int64[N]"):\nfor i in prange(N):\nA[0] = i')
    keyboard.press("Tab")  # the editor is no trap
    keyboard.press("Enter")
    assert "Loop i is not parallel line 3" in playground.answer()


def test_the_offending_line_is_marked_and_can_be_reached(playground):
    playground.choose("loops")
    source = 'def f(A: "int64[N]"):\n\n    for i in range(N):\n        é = A[i] + A[i + 1]'
    playground.ask(source=source)
    assert playground.marked() == ["é = A[i] + A[i + 1]"]
    playground.page.get_by_role("button", name="line 4").click()
    assert playground.page.evaluate("document.activeElement.selectionStart") == source.rindex("A")
    playground.page.keyboard.type("-")
    assert not playground.marked() and not playground.page.locator("[aria-current=true]").count()
    assert "has changed" in playground.page.get_by_role("status").inner_text()


def test_an_error_finds_its_field_and_line(playground):
    for mode, field, text, phrase, marked in [
        ("claim", "claim", "n + < 2", "In Claim Expected a name", []),
        ("simplify", "assume", "n > 1\n\n  n >\n", "does not parse", ["n >"]),
        ("layout", "symbols", "n=1..9 1 <= d", "Cannot read the symbol 1 <= d", []),
        ("views", "b.strides", "q, 1", "^ Add it under Symbols", []),
        ("loops", "source", "def f(A: 'int64[N]'):\n    del A", "not modelled", ["del A"]),
        (
            "triton",
            "args",
            "n = n\nx_ptr = n : 1 : 0 : 0",
            "Cannot read the view",
            ["x_ptr = n : 1 : 0 : 0"],
        ),
        ("triton", "args", "n = n\n\nx_ptr = q : 1", "q is not a declared", ["x_ptr = q : 1"]),
    ]:
        playground.choose(mode)
        assert phrase in playground.ask(**{field: text})
        assert playground.invalid() == [field]
        assert playground.marked() == marked


def test_the_address_is_a_link_to_the_question(playground, context):
    playground.choose("guards")
    typed = {"guards": "é % 8 == 0\né + 1 > 0\né % 2 == 0", "symbols": "é=0..", "assume": ""}
    expected = playground.ask(**typed)
    playground.page.get_by_role("button", name="Copy link").click()
    assert playground.page.evaluate("navigator.clipboard.readText()") == playground.page.url
    with context.new_page() as page:
        other = Playground(page, playground.url)
        assert other.open(playground.page.url.removeprefix(f"{playground.url}/")) == expected
        assert other.field("guards").input_value() == typed["guards"]
        page.goto("about:blank")
        assert "True at n=8" in other.open("#mode=constructor&claim=%E0%A4%A")


def test_nothing_typed_is_lost_to_an_example_or_another_mode(playground):
    page, claim = playground.page, playground.field("claim")
    claim.fill("n > 77")
    playground.choose("layout")
    assert "True at n=78" in playground.choose("claim")
    page.locator("#examples button").last.click()
    page.go_back()
    page.wait_for_function("() => document.querySelector('[name=claim]').value === 'n > 77'")


def test_users_text_stays_text(playground):
    playground.choose("error")
    playground.ask(text=f"{MARKUP} Guard failed: n > 1")
    assert playground.marked() == [f"{MARKUP} Guard failed: n > 1"]
    playground.choose("loops")
    assert MARKUP in playground.ask(source=f"def f(A: 'int64[N]'):\n    A[N] = 0  # {MARKUP}")
    playground.choose("claim")
    assert MARKUP in playground.ask(claim=MARKUP)
    playground.page.reload()
    assert MARKUP in playground.answer()
    assert not playground.page.locator("main img").count()
    assert "True at __proto__=1" in playground.ask(claim="__proto__ == 1", symbols="__proto__")


def test_large_integers_are_exact(playground):
    large = 2**80 + 1
    assert f"True at n={large} " in playground.ask(claim="n % 2 == 1", symbols=f"n={large}..")


def test_pictures_are_drawn_and_described(playground):
    for mode, description in (("views", "share address 6"), ("loops", "graph of 1 dependence")):
        playground.choose(mode)
        picture = playground.page.locator("figure img")
        assert description in picture.get_attribute("alt")
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100


def test_the_exports_and_the_curl_command_can_be_taken_away(playground):
    playground.choose("guards")
    python, c, *_, curl, raw = playground.page.locator(".listing pre").all_text_contents()
    _, url, _, body = shlex.split(curl)
    expected = answer(json.loads(body))
    assert url == f"{playground.url}/v1/query"
    assert (python, c, json.loads(raw)) == (expected["python"], expected["c"], expected)


def test_a_slow_answer_never_replaces_a_later_one(playground):
    page, held = playground.page, []
    page.route(ASKING, lambda route: held.append(route), times=1)
    with page.expect_event("requestfailed"):
        with page.expect_request(ASKING):
            page.click("#run")
        assert "always" in playground.ask(claim="n > 0")


def test_a_service_that_is_gone_or_behind_a_failing_proxy_is_named(playground):
    playground.page.route(ASKING, lambda route: route.abort(), times=1)
    assert "was not reached" in playground.ask()
    playground.page.route(ASKING, lambda r: r.fulfill(status=502, body=MARKUP), times=1)
    assert "with 502" in playground.ask()


def test_it_asks_for_the_token_and_keeps_it_out_of_the_link(context):
    token = "made-up-for-this-test"
    with serving("--workers", 1, token=token) as service, context.new_page() as page:
        playground = Playground(page, service.url)
        assert "needs a token" in playground.open()
        page.keyboard.type(f"{token}\n")
        assert "True at n=8" in playground.answer()
        page.reload()
        assert "True at n=8" in playground.answer()
        assert token not in page.url + page.text_content("#answer")


def test_the_curl_command_keeps_floats_large_integers_and_quotes(playground):
    playground.choose("triton")
    playground.ask(args=f"x_ptr = 1.0\nn = {2**80 + 1}\nBLOCK = 'é'")
    curl = playground.page.locator(".listing pre").first.text_content()
    args = json.loads(shlex.split(curl)[-1])["args"]
    assert args == {"x_ptr": 1.0, "n": 2**80 + 1, "BLOCK": "'é'"}
    assert isinstance(args["x_ptr"], float)


def test_dropped_guards_and_the_repairs_of_dependences_are_shown(playground):
    playground.open()
    playground.choose("guards")
    assert "n > 1 follows from n >= 8" in playground.ask(guards="n > 1\nn > 7", assume="")
    assert "In conflict n > 7 and n < 5" in playground.ask(guards="n > 7\nn < 5")
    assert "Proved absent if ldc >= N" in playground.choose("loops")
