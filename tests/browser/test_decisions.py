from playwright.sync_api import expect

from conversations.jobs import disable_jobs
from conversations.models import Message
from dispatch.models import DispatchDecision
from dispatch.pipeline.process import process_message_synchronously
from propflow.evals.scenarios import MessageStep
from propflow.evals.step_executor import StepExecutor
from tests.browser.checks import check_page_accessibility
from tests.browser.htmx import click_and_wait_for_load, wait_for_idle


def test_trace_shows_rejected_candidates_and_step_json(juniper, visit):
    with disable_jobs():
        for room in ("kitchen", "bathroom"):
            StepExecutor().send_message(MessageStep(sender="farid", to="juniper", body=f"the {room} sink is clogged"))
    page = visit("/decisions/", "engineer")
    check_page_accessibility(page)
    page.get_by_label("Trace or work order").fill("WO-1002")
    expect(page.locator("tbody tr[data-row]")).to_have_count(1)
    click_and_wait_for_load(page.locator("tr[data-row] a").first)
    expect(page.get_by_text("Passed over: other room")).to_be_visible()
    check_page_accessibility(page)

    page.locator("#step-safety").click()
    expect(page.get_by_text("Chance of one")).to_be_visible()
    page.get_by_role("link", name="JSON", exact=True).click()
    expect(page.locator("pre")).to_contain_text('"level": "none"')
    page.go_back()
    expect(page.get_by_text("Chance of one")).to_be_visible()


def test_pagination_preserves_filter(juniper, visit):
    defaults = {"conversation_id": 1, "property_id": juniper.pk, "confidence": 1, "latency_ms": 1, "trace_id": "a" * 32}
    DispatchDecision.objects.bulk_create(DispatchDecision(rung=rung, **defaults) for rung in ["safety", "default"] * 53)
    page = visit("/decisions/?rung=safety", "engineer")
    page.get_by_role("link", name="Next", exact=True).click()
    expect(page.locator("tr[data-row]")).to_have_count(3)
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("tr[data-row]")).to_have_count(50)


def test_lab_polls_for_reply_and_decision(juniper, visit):
    page = visit("/lab/")
    page.get_by_placeholder("Search by name or unit").fill("322")
    expect(page.get_by_role("navigation", name="Senders").get_by_role("link")).to_have_count(2)
    click_and_wait_for_load(page.get_by_role("link", name="Farid Rahimi"))
    page.get_by_role("button", name="The kitchen faucet keeps dripping").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    wait_for_idle(page)  # A poll can show the message before the POST's response replaces the composer.
    page.get_by_label("Message", exact=True).fill("Any news?")
    with disable_jobs():
        process_message_synchronously(Message.objects.get())
    expect(page.get_by_role("link", name="WO-1001")).to_be_visible()
    check_page_accessibility(page)

    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("log")).to_contain_text("Any news?")
    click_and_wait_for_load(page.get_by_role("button", name="Start afresh"))
    expect(page.get_by_text("Say something")).to_be_visible()
