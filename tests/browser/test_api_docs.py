"""Swagger UI under the Content Security Policy. A violation is a console error, which fails the test."""

from playwright.sync_api import expect


def test_the_api_docs_render_and_send_a_request(page):
    response = page.goto("/api/docs")
    assert "default-src 'self'" in response.headers["content-security-policy"]
    operation = page.locator(".opblock-get", has=page.locator('[data-path="/api/v1/work-orders"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    page.route("**/api/v1/**", lambda route: route.fulfill(json={"items": []}))
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text('"items"')
