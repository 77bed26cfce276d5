from axe_playwright_python.sync_playwright import Axe

from tests.browser.htmx import pause_polling, resume_polling

PHONE_VIEWPORT, DESKTOP_VIEWPORT = {"width": 390, "height": 844}, {"width": 1440, "height": 900}


def find_accessibility_violations(page):
    """Return serious and critical axe violations, and any horizontal overflow."""
    # Wait for theme transitions to end: intermediate colours fail the contrast check.
    page.wait_for_function("() => !document.getAnimations().some(each => each instanceof CSSTransition)")
    violations = Axe().run(page).response["violations"]
    problems = [
        f"{violation['id']}: {node['html'][:120]} {node['failureSummary'][-200:]}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        problems.append("the page scrolls sideways")
    return problems


def check_page_accessibility(page):
    """Assert no violations at phone size in the dark theme and at desktop size in the light theme."""
    original_size = page.viewport_size
    pause_polling(page)
    for viewport, scheme in [(PHONE_VIEWPORT, "dark"), (DESKTOP_VIEWPORT, "light")]:
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        page.locator(f"html[data-bs-theme={scheme}]").wait_for()
        problems = find_accessibility_violations(page)
        assert problems == [], f"{page.url} at {viewport['width']} px, {scheme}: {problems}"
    page.set_viewport_size(original_size)
    resume_polling(page)
