"""A page in headless Chromium. In a test module: `from browser import page  # noqa: F401`."""

import shutil

import pytest

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture
def page():
    """A Playwright page. The test is skipped without Chromium, and fails if a script on the page throws."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    # Playwright's event loop would disturb other tests' asyncio, so it lives for one test only.
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        page, errors = browser.new_page(viewport={"width": 1200, "height": 900}), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        browser.close()
    assert not errors
