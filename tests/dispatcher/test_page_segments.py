"""Replies to pages that reach the reasoner."""

import pytest
from django.utils import timezone

from conversations.models import Outbound
from dispatch.interpret.types import Intent, Segment
from dispatch.work.models import Emergency, WorkOrder
from tests.fakes.reasoner import send_segments

TEXT = "grabbing my wrench and this meter for it"


@pytest.fixture
def paged_key(driver):
    driver.send_message("tasha", "I smell gas in my kitchen")
    return Outbound.objects.filter(kind="page").earliest("not_before", "id").person.key


@pytest.mark.parametrize("work_order", [None, 1001])
@pytest.mark.parametrize(("confidence", "is_acknowledged"), [(0.9, True), (0.89, False)])
def test_an_acceptance_acknowledges_only_at_the_threshold(driver, paged_key, work_order, confidence, is_acknowledged):
    outcome = send_segments(
        driver, paged_key, Segment(Intent.ACCEPT, TEXT, confidence, work_order=work_order), images=1
    )
    order = WorkOrder.objects.get()
    assert bool(Emergency.objects.get().acknowledged_at) == is_acknowledged
    assert Outbound.objects.filter(body__contains="is responding").exists() == is_acknowledged
    assert order.status == ("accepted" if is_acknowledged else "open")
    assert outcome.decision.reason == ("page_acknowledged" if is_acknowledged else "page_reply_unclear")
    assert order.photos.count() == 1
    assert order.events.filter(text=TEXT).exists()


def test_a_refusal_pages_the_next_person(driver, paged_key):
    send_segments(driver, paged_key, Segment(Intent.DECLINE, "look at the state of my tire", 0.5), images=1)
    due = Outbound.objects.filter(kind="page", status="queued", not_before__lte=timezone.now())
    assert due.exclude(person__key=paged_key).exists()


def test_an_acceptance_beside_a_refusal_does_not_acknowledge(driver, paged_key):
    send_segments(driver, paged_key, Segment(Intent.ACCEPT, TEXT), Segment(Intent.DECLINE, "scratch that"), images=1)
    assert Emergency.objects.get().acknowledged_at is None


def test_the_staff_lane_does_not_accept_an_unacknowledged_emergency(driver, paged_key):
    send_segments(driver, paged_key, Segment(Intent.NOTE, "here is the meter", work_order=1001), images=1)
    outcome = send_segments(driver, paged_key, Segment(Intent.ACCEPT, TEXT, 0.5), images=1)
    assert (outcome.decision.work_order, WorkOrder.objects.get().status) == (1001, "open")
