import shutil
from importlib.util import find_spec

import pytest

from .playground import Playground

_NEEDED = ("fastapi", "httpx", "prometheus_client", "psutil", "uvicorn")


def pytest_pycollect_makemodule():
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        pytest.skip(f"the service's tests need {', '.join(missing)}")


@pytest.fixture(scope="package")
def service():
    """At the default limits."""
    from .service import serving

    with serving("--workers", 2) as service:
        yield service


@pytest.fixture(scope="module")
def context():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the playground's tests need chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(120_000)  # It only keeps a broken test from hanging.
        yield context
        browser.close()


@pytest.fixture
def playground(context, service):
    """A script's error, a dialog, a refusal by the page's policy or a foreign URL fails a test."""
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
    page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
    page.on("request", lambda r: r.url.startswith(playground.url) or problems.append(r.url))
    playground = Playground(page, service.url)
    playground.open()
    yield playground
    page.close()
    assert not problems
