"""A sender who says that they are not the person on file."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.models import HandOff, Outbound, Verification
from conversations.outbound.delivery import retry_outbound
from conversations.outbound.outbox import enqueue_for_person
from conversations.state import query_visible_history
from dispatch.interpret.types import Intent, Segment
from dispatch.pipeline import verification
from dispatch.work.models import Emergency, WorkOrder
from knowledge.portfolio import directory
from knowledge.portfolio.models import Address, Person, User
from tests.fakes.reasoner import send_segments

TEXT = "I just got this number"
STOPPED_REPLY = "Sorry about that, and thank you for telling me. I've stopped those messages."


def send_dispute(driver, sender, confidence=0.95, **fields):
    return send_segments(driver, sender, Segment(Intent.WRONG_NUMBER, TEXT, confidence), **fields)


def get_phone(key):
    return Address.objects.get(person__key=key, value__startswith="+")


def test_a_dispute_stops_messages_and_disclosure_and_tells_staff(driver):
    send_segments(driver, "bill", Segment(Intent.REPORT, "The closet door is off its track"))
    order, phone = WorkOrder.objects.get(), get_phone("bill")
    tomorrow = timezone.now() + timedelta(days=1)
    queued = enqueue_for_person(
        phone.person, order.property, "Update", about=order.ref, test=False, not_before=tomorrow
    )
    event_count = order.events.count()
    status, note = Segment(Intent.STATUS, "What repair?"), Segment(Intent.FOLLOW_UP, "Do not come", work_order=order.pk)
    outcome = send_segments(driver, "bill", status, note, Segment(Intent.WRONG_NUMBER, TEXT))

    assert outcome.reply == STOPPED_REPLY
    assert order.events.count() == event_count
    assert Outbound.objects.get(pk=queued.pk).status == "cancelled"
    assert HandOff.objects.get().reason == "wrong_number"
    assert "Wrong number" in driver.get_outbound_for("grace")[-1].body
    later = enqueue_for_person(phone.person, order.property, "Update", about=order.ref, test=False)
    assert later is None or later.conversation.address != phone.value
    Outbound.objects.filter(pk=queued.pk).update(status="failed")
    assert not retry_outbound(queued)

    following = send_segments(driver, phone.value, Segment(Intent.STATUS, "Any news on the repair?"))
    assert following.decision.person_id is None
    assert "WO-" not in following.reply
    assert "closet" not in str([row.text for row in query_visible_history(following.message.conversation)[0]])


@pytest.mark.parametrize(("answer", "is_disputed"), [("yes", True), ("no", False)])
def test_an_uncertain_dispute_is_confirmed_first(driver, answer, is_disputed):
    assert "Have we reached the wrong person?" in send_dispute(driver, "bill", 0.5).reply
    assert get_phone("bill").disputed_at is None
    driver.send_message("bill", answer)
    assert bool(get_phone("bill").disputed_at) == is_disputed


def test_a_call_cannot_dispute_an_address(driver):
    assert send_dispute(driver, "bill", channel="voice").decision.reason == "unverifiable_sender"
    assert get_phone("bill").disputed_at is None


def test_only_a_confirmed_claim_ends_a_dispute(driver):
    phone = get_phone("bill")
    send_dispute(driver, "bill")
    for phones in ([], [phone.value]):
        directory.sync_addresses(phone.person, phones, None, within=None)
    claim = Segment(Intent.RESIDENCY_CLAIM, "I am Bill Tully in 118", person_name="Bill Tully", unit_labels=("118",))
    send_segments(driver, phone.value, claim)
    driver.advance_time(minutes=1)
    assert get_phone("bill").disputed_at
    verification.confirm_claim(
        Verification.objects.get(status="pending"), phone.person.leases.get(), None, method="called"
    )
    assert driver.send_message(phone.value, "thanks").decision.tier == "resident"


def test_staff_restore_the_address_from_the_persons_page(driver, client):
    send_dispute(driver, "bill")
    phone = get_phone("bill")
    client.force_login(User.objects.create(username="grace", access="pm", person=Person.objects.get(key="grace")))
    assert "Wrong number" in client.get(f"/setup/people/{phone.person_id}/").text
    client.post(f"/setup/addresses/{phone.pk}/restore/")
    assert driver.send_message("bill", "thanks").decision.tier == "resident"


@pytest.mark.parametrize("earlier_reply", [None, "ok", "uncertain"])
def test_a_dispute_by_the_paged_number_pages_the_next_person(driver, earlier_reply):
    driver.send_message("tasha", "I smell gas in my kitchen")
    first = Outbound.objects.filter(kind="page").earliest("not_before", "id")
    if earlier_reply == "ok":
        driver.send_message(first.person.key, "ok")
    if earlier_reply == "uncertain":
        send_dispute(driver, first.person.key, 0.5)
        outcome = driver.send_message(first.person.key, "yes")
    else:
        outcome = send_dispute(driver, first.person.key)
    assert outcome.reply == STOPPED_REPLY
    assert Emergency.objects.get().acknowledged_at is None
    pages = Outbound.objects.filter(kind="page", status="queued")
    assert pages.filter(not_before__lte=timezone.now()).exclude(person=first.person).exists()
    assert not pages.filter(conversation=first.conversation).exists()
