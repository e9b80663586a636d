"""The playground's main path in Firefox, whose exact JSON and editing are not Chromium's."""

import shutil

import pytest

from .firefox import firefox
from .service import until

FIREFOX = shutil.which("firefox-esr")
ENTER = "\ue007"
LARGE = 2**80 + 1


@pytest.mark.skipif(not FIREFOX, reason="it needs firefox-esr on PATH")
def test_the_main_path(service, tmp_path):
    def answer():
        until(lambda: browser.evaluate("document.querySelector('[data-state=answered]') !== null"))
        return " ".join(browser.act("GetElementText", "#answer").split())

    def type_in(name, text):
        browser.act("ElementClear", f'[name="{name}"]')
        browser.act("ElementSendKeys", f'[name="{name}"]', text=text)

    with firefox(FIREFOX, tmp_path) as browser:
        browser.send("Navigate", url=service.url)
        assert "True at n=8" in answer()
        type_in("symbols", f"n={LARGE}..")
        type_in("claim", f"n % 2 == 1{ENTER}")
        assert f"True at n={LARGE} " in answer()
        assert f'"n": {LARGE}\n' in browser.evaluate("document.querySelector('.raw').textContent")

        browser.act("ElementClick", "#mode-views")
        assert "The views can share an element" in answer()
        until(lambda: browser.evaluate("document.querySelector('figure img').naturalWidth > 100"))
        type_in("b.sizes", ENTER)
        assert "In Sizes of b This is empty" in answer()

        browser.act("ElementClick", "#mode-triton")
        assert "can be out of bounds line 8" in answer()
        browser.send("Refresh")
        assert "can be out of bounds line 8" in answer()
        browser.act("ElementClick", "#mode-claim")
        assert f"True at n={LARGE} " in answer()
