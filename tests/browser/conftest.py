"""Real Chromium against a live server. A test fails on any error in the browser's console."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.checks import DESKTOP_VIEWPORT
from tests.browser.htmx import REQUEST_TRACKING_SCRIPT, pause_polling
from tests.dashboard.fixtures import juniper, make_user, other_property, sign_in  # noqa: F401
from tests.dashboard.template_checks import undefined_template_lookups  # noqa: F401

TIMEOUT_MS = 60_000
# HTMX logs these when a newer request aborts an older one. A real failure logs other errors too.
ABORTED_REQUEST_EVENTS = ("htmx:afterRequest", "htmx:sendAbort")

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="package")
def browser(django_db_setup):
    # Playwright runs an event loop on this thread, which trips Django's async safety check.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        executable_path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def console_errors():
    """Console errors, asserted empty at teardown. A test that expects an error clears the list."""
    errors = []
    yield errors
    assert [error for error in errors if not error.startswith(ABORTED_REQUEST_EVENTS)] == []


@pytest.fixture
def page(browser, live_server, transactional_db, console_errors):
    with browser.new_context(base_url=live_server.url, viewport=DESKTOP_VIEWPORT, reduced_motion="reduce") as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.add_init_script(REQUEST_TRACKING_SCRIPT)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        yield page
        # Wait for in-flight requests before the database is flushed.
        if not page.is_closed():
            pause_polling(page)


@pytest.fixture
def visit(page, live_server, sign_in):  # noqa: F811
    """Open a path as a new user, and return the page."""

    def open_as(path, access="pm", at=None, **fields):
        session = sign_in(access, at, **fields).cookies["sessionid"].value
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        page.goto(path)
        return page

    return open_as
