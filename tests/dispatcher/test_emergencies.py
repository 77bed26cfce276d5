from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.models import Outbound
from dispatch import ladder
from dispatch.work import emergencies
from dispatch.work.models import Emergency, WorkOrder
from knowledge.portfolio.models import OnCall, Property, Role

UNKNOWN_PHONE = "+15125550199"


def get_page_schedule(**filters):
    rows = Outbound.objects.filter(kind="page", **filters).order_by("not_before", "id")
    return [(row.person.key, round((row.not_before - row.created_at) / timedelta(minutes=1))) for row in rows]


def test_pages_follow_on_call_order_and_then_reach_every_pm(driver):
    report_result = driver.send_message("tasha", "I smell gas in my kitchen")
    assert get_page_schedule() == [("theo", 0), ("grace", 5), ("grace", 10), ("sloane", 10)]
    assert report_result.reply.lower().index("leave") < report_result.reply.index("WO-1001")
    assert "?" not in report_result.reply and "on the way" not in report_result.reply
    assert report_result.decision.model_calls == 0


def test_acknowledgement_stops_pages_and_notifies_resident(driver):
    report = driver.send_message("tasha", "I smell gas in my kitchen")
    assert not report.message.conversation.outbound.filter(body__contains="responding").exists()
    taken = driver.send_message("theo", "on my way for the gas leak")
    assert taken.decision.reason == "page_acknowledged"
    assert get_page_schedule(status="queued") == []
    assert Emergency.objects.get().acknowledged_by.key == "theo"
    assert report.message.conversation.outbound.filter(body__contains="responding").count() == 1


@pytest.mark.parametrize("sender, words", [("theo", "ok but I can't get there"), ("grace", "ok"), ("wen", "ack")])
def test_only_a_yes_from_someone_already_paged_acknowledges(driver, sender, words):
    driver.send_message("tasha", "I smell gas in my kitchen")
    driver.send_message(sender, words)
    assert Emergency.objects.get().acknowledged_at is None


def test_two_waiting_emergencies_are_acknowledged_by_number(driver):
    driver.send_message("tasha", "I smell gas in my kitchen")
    driver.send_message("bill", "someone is breaking into my apartment")
    assert "1002" in driver.send_message("theo", "ack").reply
    driver.send_message("theo", "ACK 1002")
    assert list(Emergency.objects.exclude(acknowledged_at=None).values_list("kind", flat=True)) == ["security"]


def test_two_medical_emergencies_are_each_paged(driver):
    driver.send_message("tasha", "my roommate is unconscious and not breathing")
    driver.send_message("bill", "I think I am having a heart attack")
    assert len(get_page_schedule()) == 8


def test_the_page_says_to_phone_a_sender_who_cannot_be_texted(driver):
    driver.send_message("tasha", "STOP")
    driver.send_message("tasha", "there is a fire in my kitchen")
    assert "phone them" in driver.get_outbound_for("theo", kind="page")[0].body


def test_unknown_reporter_is_not_shown_residents_emergency_order(driver):
    driver.send_message("tasha", "I smell gas in my kitchen")
    assert "1001" not in driver.send_message(UNKNOWN_PHONE, "I smell gas in unit 207").reply


def test_unknown_senders_follow_up_reaches_responder(driver):
    driver.send_message(UNKNOWN_PHONE, "I smell gas")
    assert driver.send_message(UNKNOWN_PHONE, "I'm in 215").decision.work_order == 1001
    assert "215" in driver.get_outbound_for("theo", kind="update")[0].body


def test_a_property_can_make_an_urgent_problem_an_emergency(driver):
    assert driver.send_message("bill", "I'm locked out of my apartment").decision.target == "new"
    assert WorkOrder.objects.get().priority == "urgent" and "URGENT" in driver.get_outbound_for("theo")[0].body
    Property.objects.update(urgent_as_emergency=["lockout"])
    assert driver.send_message("farid", "I'm locked out of my apartment").decision.reason == "emergency_by_policy"
    assert get_page_schedule()[0] == ("theo", 0)


def test_paging_survives_a_fault_in_opening_the_order(driver, monkeypatch):
    monkeypatch.setattr(emergencies, "open_order", lambda *args, **kwargs: 1 / 0)
    report_result = driver.send_message("tasha", "I smell gas in my kitchen")
    assert "911" in report_result.reply and "WO-" not in report_result.reply
    assert get_page_schedule()[0] == ("theo", 0)


def test_paging_survives_a_fault_in_an_earlier_rule(driver, monkeypatch):
    monkeypatch.setattr(ladder, "route_page_reply", lambda turn: 1 / 0)
    assert "911" in driver.send_message("tasha", "I smell gas in my kitchen").reply
    assert get_page_schedule()[0] == ("theo", 0)


def test_reply_does_not_claim_page_when_no_staff_is_reachable(driver):
    OnCall.objects.all().delete()
    Role.objects.all().delete()
    assert "could not reach" in driver.send_message("tasha", "I smell gas in my kitchen").reply


def test_quiet_hours_delay_notices_but_never_pages(driver):
    driver.advance_time(hours=12)
    driver.send_message(UNKNOWN_PHONE, "can I talk to a real person")
    driver.send_message("tasha", "I smell gas in my kitchen")
    assert driver.get_outbound_for("grace", kind="notice")[0].not_before > timezone.now() + timedelta(hours=8)
    assert driver.get_outbound_for("theo", kind="page")[0].not_before <= timezone.now()
