"""Pending questions in the format of release 0.1.0, which stored no segments."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.models import Conversation, HandOff
from dispatch.enums import Category
from dispatch.interpret.types import Intent
from dispatch.work.models import FiledPhoto, WorkOrder
from tests.lanes.helpers import (
    BLINDS,
    DRYER,
    list_statuses,
    send_intent,
    send_shortcut,
)


def store_question(driver, sender, text, question, options=(), intent=""):
    driver.clock.shift(timedelta(minutes=1))
    message = send_intent(driver, sender, Intent.THANKS, text, images=1).message
    HandOff.objects.all().delete()
    awaiting = {"question": question, "held": [message.pk], "options": list(options), "intent": intent}
    expires_at = timezone.now() + timedelta(hours=2)
    Conversation.objects.filter(pk=message.conversation_id).update(awaiting=awaiting, awaiting_until=expires_at)


@pytest.mark.parametrize(
    "sender, question, options, intent, expected",
    [
        ("bill", "which_order", [1001, 1002], "cancel_repair", "cancelled"),
        ("hector", "which_item", [["work_order", 1001], ["work_order", 1002]], "done", "done"),
    ],
)
def test_a_stored_action_is_taken_after_confirmation(driver, sender, question, options, intent, expected):
    driver.create_records(work_orders=[DRYER, BLINDS])
    store_question(driver, sender, "that is the end of it", question, options, intent)
    send_shortcut(driver, sender, "2")
    assert list_statuses() == ["open", "open"]
    send_shortcut(driver, sender, "yes")
    assert list_statuses() == ["open", expected]
    assert FiledPhoto.objects.get().order_id == 1002


def test_a_stored_quick_fix_opens_the_order_on_timeout(driver):
    store_question(driver, "bill", "the disposal does nothing", "quick_fix")
    driver.advance_time(hours=3)
    assert FiledPhoto.objects.get().order.summary == "the disposal does nothing"


def test_a_stored_request_for_a_unit_opens_the_order(driver):
    store_question(driver, "grace", "the blinds fell down", "which_unit")
    send_shortcut(driver, "grace", "207")
    send_intent(driver, "grace", Intent.REPORT, "as I said", category=Category.WINDOWS)
    assert "the blinds fell down" in WorkOrder.objects.get(unit__number="207").summary
    assert FiledPhoto.objects.exists()
