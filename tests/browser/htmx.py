"""Helpers that wait for HTMX initialisation and swaps, which Playwright's auto-waiting does not cover."""

# Runs in every page before its own scripts.
REQUEST_TRACKING_SCRIPT = """
window.inFlight = 0;
document.addEventListener("htmx:beforeSend", ({ detail }) => {
  window.inFlight++;
  detail.xhr.addEventListener("loadend", () => window.inFlight--);
});
document.addEventListener("htmx:beforeRequest", (event) => {
  if (window.pollsPaused && event.target.matches("[hx-trigger*='every']")) event.preventDefault();
});
"""


def wait_for_idle(page):
    """Wait until the page has loaded and no HTMX request is in flight."""
    page.wait_for_function("() => document.readyState === 'complete' && window.inFlight === 0")


def click_and_wait_for_load(control):
    """Click `control` and wait until the resulting page is idle."""
    wait_for_idle(control.page)
    with control.page.expect_event("load"):
        control.click()
    wait_for_idle(control.page)


def pause_polling(page):
    """Wait until the page is idle, then block polls until `resume_polling`."""
    page.wait_for_function("() => window.pollsPaused = document.readyState === 'complete' && window.inFlight === 0")


def resume_polling(page):
    page.evaluate("window.pollsPaused = false")
