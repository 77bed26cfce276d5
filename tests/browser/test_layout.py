from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from knowledge.portfolio.models import Property
from tests.browser.checks import PHONE_VIEWPORT, check_page_accessibility
from tests.browser.htmx import pause_polling, resume_polling, wait_for_idle
from tests.dashboard.fixtures import PASSWORD


def test_sign_in_redirects_to_requested_page(page, make_user):
    page.goto("/password/")
    check_page_accessibility(page)
    page.get_by_label("Username").fill(make_user().username)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Change your password")).to_be_visible()
    check_page_accessibility(page)


def test_sidebar_collapses_at_phone_width(visit):
    page = visit("/password/")
    page.set_viewport_size(PHONE_VIEWPORT)
    expect(page.get_by_role("link", name="Knowledge")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("button", name="Dana").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_expired_session_redirects_page_to_sign_in(visit):
    page = visit("/password/")
    wait_for_idle(page)
    Session.objects.all().delete()
    page.get_by_label("Show test data").click()
    page.wait_for_url("**/sign-in/?next=/password/")


def test_failed_request_shows_error_toast(visit, console_errors):
    page = visit("/password/")
    page.route("**/test-data/", lambda route: route.abort())
    page.get_by_label("Show test data").click()
    expect(page.get_by_text("PropFlow did not answer")).to_be_visible()
    page.close()
    console_errors.clear()


def test_dialog_submitted_twice_saves_once(visit):
    page = visit("/setup/", "admin")
    page.get_by_role("button", name="Add a property").click()
    page.get_by_label("Name").fill("Birch Row")
    with page.expect_event("load"):
        # Submit twice synchronously, so that the second submit always precedes the first response.
        page.get_by_label("Name").evaluate("({ form }) => { form.requestSubmit(); form.requestSubmit(); }")
    expect(page.get_by_role("link", name="Birch Row")).to_have_count(1)
    assert Property.objects.filter(name="Birch Row").count() == 1


def test_poll_during_mouse_down_does_not_cancel_click(visit, page):
    page.clock.install()
    visit("/hand-offs/")
    pause_polling(page)
    page.get_by_role("link", name="Closed").hover()
    page.mouse.down()
    resume_polling(page)
    with page.expect_response("**/hand-offs/"):
        page.clock.fast_forward(15_000)
    wait_for_idle(page)
    page.mouse.up()
    expect(page.get_by_text("No hand-off has been closed yet")).to_be_visible()
