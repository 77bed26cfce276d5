import re

import pytest
from django.utils import timezone

from conversations.models import Conversation, HandOff, Message, Outbound
from conversations.outbound.delivery import deliver_outbound
from conversations.outbound.outbox import enqueue_message
from knowledge.portfolio.models import Person
from propflow.dashboard.conversations import inbox, message_list
from tests.dashboard.helpers import HTMX_HEADERS, get_toast_texts

REPAIR_REQUEST = "the cabinet door in my kitchen fell off"


def get_conversation_url(outcome):
    return f"/conversations/{outcome.message.conversation_id}/"


def list_conversation_ids(client, **query):
    return [conversation.pk for conversation in client.get("/conversations/", query).context["conversations"]]


def test_reply_shows_cited_facts_and_links_to_trace(driver, sign_in):
    outcome = driver.send_message("+15125550190", "How much is the application fee?")
    page = sign_in("staff").get(get_conversation_url(outcome)).text
    assert "?edit=application_fee" in page
    assert f'href="/decisions/{outcome.message.trace_id}/">Why?' in page


def test_inbound_html_is_escaped(driver, sign_in):
    page = sign_in().get(get_conversation_url(driver.send_message("tasha", "<img src=x> hello"))).text
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page


def test_reply_without_channel_is_stored_as_not_sent(driver, sign_in):
    url, client = get_conversation_url(driver.send_message("tasha", "hello")), sign_in("staff")
    response = client.post(f"{url}reply/", {"body": "The gym opens at six."}, headers=HTMX_HEADERS)
    assert get_toast_texts(response) == ["Saved, but not sent: no channel configured."]
    for row in Outbound.objects.order_by("id"):
        deliver_outbound(row.pk, print)
    page = client.get(url).text
    assert page.count("Not sent: no channel configured") == 2
    assert not re.search(r"\bSent\b", page)
    assert Outbound.objects.get(kind="staff").author == client.user


def test_invalid_reply_is_redisplayed_in_full(driver, sign_in):
    url, text = get_conversation_url(driver.send_message("tasha", "hello")), "word " * 1100
    assert text in sign_in().post(f"{url}reply/", {"body": text}, headers=HTMX_HEADERS).text
    assert not Outbound.objects.filter(kind="staff").exists()


def test_promise_in_reply_creates_follow_up(driver, sign_in):
    client = sign_in()
    client.post(
        f"{get_conversation_url(driver.send_message('tasha', 'hello'))}reply/",
        {"body": "I'll call you tomorrow."},
        headers=HTMX_HEADERS,
    )
    assert HandOff.objects.get(reason="follow_up").owner == client.user.person


def test_takeover_suppresses_replies_until_release(driver, sign_in):
    url, client = get_conversation_url(driver.send_message("tasha", "hello")), sign_in("staff")
    client.post(f"{url}do/take-over/", headers=HTMX_HEADERS)
    assert driver.send_message("tasha", "what is the late fee?").reply == ""
    client.post(f"{url}do/release/", headers=HTMX_HEADERS)
    assert driver.send_message("tasha", "what is the late fee?").reply


def test_active_context_is_shown_and_can_be_cleared(driver, sign_in):
    url, client = get_conversation_url(driver.send_message("tasha", REPAIR_REQUEST)), sign_in()
    assert "Working on: WO-1001" in client.get(url).text
    client.post(f"{url}do/clear-context/", headers=HTMX_HEADERS)
    assert "Working on" not in client.get(url).text


def test_conversation_is_unread_after_each_inbound_message(driver, sign_in):
    first, client = driver.send_message("tasha", "hello"), sign_in()
    assert list_conversation_ids(client, tab="unread") == [first.message.conversation_id]
    client.post(f"{get_conversation_url(first)}mark/", headers=HTMX_HEADERS)
    assert list_conversation_ids(client, tab="unread") == []
    driver.send_message("tasha", "thanks")
    assert list_conversation_ids(client, tab="unread") == [first.message.conversation_id]


def test_poll_returns_204_until_change_and_omits_reply_form(driver, sign_in):
    url, client = get_conversation_url(driver.send_message("tasha", "hello")), sign_in()
    poll = f"{url}lines/?stamp={client.get(url).context['content_hash']}"
    assert client.get(poll, headers=HTMX_HEADERS).status_code == 204
    driver.send_message("tasha", "is anyone there?")
    updated_html = client.get(poll, headers=HTMX_HEADERS).text
    assert "is anyone there?" in updated_html
    assert "<textarea" not in updated_html


@pytest.mark.parametrize("text", ["natasha", "207", "(512) 555-0110", "0110", "CABINET"])
def test_search_matches_name_unit_phone_or_text(driver, sign_in, text):
    expected = driver.send_message("tasha", REPAIR_REQUEST).message.conversation_id
    driver.send_message("bill", "hello")
    assert list_conversation_ids(sign_in(), q=text) == [expected]


@pytest.mark.parametrize("text", ["natasha", "207", "(512) 555-0110"])
def test_person_search_is_not_limited_to_search_window(driver, sign_in, monkeypatch, text):
    monkeypatch.setattr(inbox, "TEXT_SEARCH_WINDOW", 1)
    expected = driver.send_message("tasha", "hello").message.conversation_id
    driver.send_message("bill", "hello")
    assert list_conversation_ids(sign_in(), q=text) == [expected]


def test_name_search_works_above_id_limit(driver, sign_in, monkeypatch):
    monkeypatch.setattr(inbox, "TEXT_SEARCH_WINDOW", 1)
    monkeypatch.setattr(inbox, "MAX_IDS_PER_QUERY", 1)
    Person.objects.update(name="Sam Smith")
    expected = [driver.send_message(sender, "hello").message.conversation_id for sender in ("tasha", "bill", "andres")]
    driver.send_message("+15125559876", "hello")
    assert list_conversation_ids(sign_in(), q="smith") == expected[::-1]


def test_message_pagination_returns_each_entry_once_with_equal_timestamps(driver, sign_in, monkeypatch):
    monkeypatch.setattr(message_list, "PAGE_SIZE", 3)
    first = driver.send_message("tasha", "hello")
    for _ in range(3):
        conversation = driver.send_message("tasha", "hello").message.conversation
        enqueue_message(conversation, "An update", kind=Outbound.Kind.UPDATE)
    client, rows, cursor = sign_in(), [], ""
    while not rows or cursor:
        page = client.get(f"{get_conversation_url(first)}lines/", {"cursor": cursor}).context["message_page"]
        rows, cursor = [entry.message or entry.sent for entry in page.entries] + rows, page.previous_cursor
    assert [row for row in rows if isinstance(row, Message)] == list(conversation.messages.order_by("id"))
    assert [row for row in rows if isinstance(row, Outbound)] == list(conversation.outbound.order_by("id"))
    assert (
        f'id="message-{first.message.pk}"'
        in client.get(get_conversation_url(first), {"message": first.message.pk}).text
    )


def test_failed_send_shows_error_and_can_be_retried_or_dismissed(driver, sign_in, monkeypatch):
    monkeypatch.setattr("conversations.outbound.delivery.get_unreachable_reason", lambda _: "")
    url, client = get_conversation_url(driver.send_message("tasha", "hello")), sign_in("staff")
    failed_fields = {"status": "failed", "error": "the number is a landline"}
    Outbound.objects.update(**failed_fields)
    sent = Outbound.objects.get()
    assert "Failed: the number is a landline" in client.get(url).text
    assert "The number is a landline" in client.get("/").text
    assert list_conversation_ids(client, tab="failed") == [sent.conversation_id]
    client.post(f"/conversations/sent/{sent.pk}/dismiss/", headers=HTMX_HEADERS)
    assert "landline" not in client.get("/").text
    client.post(f"/conversations/sent/{sent.pk}/retry/", headers=HTMX_HEADERS)
    assert Outbound.objects.get().status == "queued"
    Outbound.objects.update(**failed_fields)
    assert "landline" in client.get("/").text


def test_retry_without_channel_reports_error_and_keeps_status(driver, sign_in):
    driver.send_message("tasha", "hello")
    Outbound.objects.update(status="failed")
    response = sign_in().post(f"/conversations/sent/{Outbound.objects.get().pk}/retry/", headers=HTMX_HEADERS)
    assert get_toast_texts(response) == ["It cannot be sent: no channel configured."]
    assert Outbound.objects.get().status == "failed"


def test_test_conversations_are_listed_only_when_test_data_is_shown(sign_in, juniper):
    conversation = Conversation.objects.create(
        property=juniper, channel="sms", address="+15125550190", test=True, last_inbound_at=timezone.now()
    )
    client = sign_in()
    assert list_conversation_ids(client) == list_conversation_ids(client, q="0190") == []
    client.post("/test-data/", {"show_test": "on"})
    assert list_conversation_ids(client) == [conversation.pk]
