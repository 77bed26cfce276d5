"""Staff replies to pages, through the inbox and the dispatcher."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.models import Outbound
from dispatch.interpret.page_replies import interpret_page_reply
from dispatch.interpret.types import PageAnswer, Strength
from dispatch.work.models import Emergency, WorkOrder

GAS_REPORT = "I smell gas in my kitchen"
ACCEPTANCES = [
    *("ACK", "ack1001", "Ack WO-1001", "ACK #1001, thanks", "ok", "👍", "10-4", "omw", "On it.", "I'll take it"),
    *("on my way for the gas leak", "Got it, heading over now", "be there in 15 min", "ETA 20", "10 minutes out"),
    *("ok on my way to 207", "ack, calling her now", "no problem, I've got this", "heading to unit 207 now"),
    *("voy", "Sí, voy para allá", "en camino, llego en 10 minutos", "yo me encargo", "recibido, ya salgo"),
]
REFUSALS = [
    *("calling in sick today", "heading out of town", "ok who is covering tonight? I'm off", "no", "NO 1001"),
    *("ok but I can't get there", "Can't", "sorry, not on call this week", "on vacation until Monday", "👎"),
    *("yes I saw it but I'm 3 hours away, send someone else", "I can't get to the gas leak", "try Grace"),
    *("I've been drinking", "truck won't start", "I won't be able to make it", "I'm tied up", "going on vacation"),
    *("no puedo", "estoy enfermo", "hoy no puedo ir", "estoy fuera de la ciudad", "manda a alguien más"),
    *("no longer work here", "something came up", "que vaya Grace"),
]
UNCLEAR_REPLIES = [
    *("what?", "ok?", "who is this", "on my way home", "going to bed", "heading to the airport", "thanks", "maybe"),
    *("calling", "ok tomorrow", "I'll go in the morning", "be there in 5 hours", "is anyone on it", "not on my way"),
    *("is it a gas leak?", "got it from here?", "voy mañana", "voy al doctor", "qué pasó", "yes if nobody else"),
    *("I'll get gas", "I'm done", "no more pages please"),
]


def get_due_pages(driver, key):
    return driver.get_outbound_for(key, kind="page", status="queued", not_before__lte=timezone.now())


def get_waiting_numbers():
    return list(Emergency.objects.filter(acknowledged_at=None).order_by("id").values_list("order", flat=True))


def get_statuses(driver, key):
    rows = Outbound.objects.filter(conversation__person__key=key, about_kind="emergency", kind="safety")
    return list(rows.order_by("id").values_list("body", flat=True))


@pytest.mark.parametrize("text", ACCEPTANCES)
def test_a_clear_acceptance_acknowledges(driver, text):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", text)
    assert get_waiting_numbers() == [] and "is responding" in get_statuses(driver, "tasha")[0]


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_pages_the_next_person_at_once(driver, text):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", text)
    assert get_waiting_numbers() == [1001] and get_statuses(driver, "tasha") == []
    assert len(get_due_pages(driver, "grace")) == 1


@pytest.mark.parametrize("text", UNCLEAR_REPLIES)
def test_an_unclear_reply_asks_for_ack(driver, text):
    driver.send_message("tasha", GAS_REPORT)
    assert "Reply ACK" in driver.send_message("theo", text).reply
    assert get_waiting_numbers() == [1001] and not get_due_pages(driver, "grace")
    assert WorkOrder.objects.get().events.last().text == text


@pytest.mark.parametrize(
    "text",
    [
        *("can't find the shutoff", "the resident is out of town", "no", "gas is off", "she is sick from it"),
        *("no gas smell here", "can't get in, door is locked", "no puedo encontrar la llave", "water won't go down"),
        *("turned the valve and it's off", "pilot won't come on", "I can't get it to light"),
    ],
)
def test_a_report_from_the_site_is_not_an_explicit_refusal(text):
    reply = interpret_page_reply(text)
    assert (reply.answer, reply.strength) != (PageAnswer.REFUSE, Strength.EXPLICIT)


def test_a_repeated_refusal_or_a_courtesy_after_it_changes_nothing(driver):
    driver.send_message("tasha", GAS_REPORT)
    for text in ("I can't", "I can't make it", "ok thanks"):
        driver.send_message("theo", text)
    assert get_waiting_numbers() == [1001] and not get_due_pages(driver, "sloane")
    driver.send_message("theo", "ACK")
    assert get_waiting_numbers() == []


@pytest.mark.parametrize("second_text", ["ACK 1002", "ACK 1020", "on my way", "ok thanks"])
def test_a_number_acknowledges_that_order_only(driver, second_text):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("bill", "someone is breaking into my apartment")
    driver.send_message("theo", "ACK 1002")
    assert "1001" in driver.send_message("theo", second_text).reply
    assert get_waiting_numbers() == [1001]


def test_ack_all_takes_emergencies_of_different_kinds(driver):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("bill", "someone is breaking into my apartment")
    driver.send_message("theo", "ACK all")
    assert get_waiting_numbers() == []


def test_late_ack_reply_names_responder(driver):
    driver.send_message("tasha", GAS_REPORT)
    driver.advance_time(minutes=5)
    driver.send_message("grace", "ACK")
    assert "Grace" in driver.send_message("theo", "ACK").reply
    assert Emergency.objects.get().acknowledged_by.key == "grace"


@pytest.mark.parametrize("text", ["Can't, I'm out of town", "actually I can't make it", "NO 1001", "ya no puedo ir"])
def test_withdrawal_resumes_paging_and_notifies_reporter(driver, text):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    driver.send_message("theo", text)
    assert get_waiting_numbers() == [1001] and get_due_pages(driver, "grace")
    assert "no longer" in get_statuses(driver, "tasha")[-1] and WorkOrder.objects.get().assignee is None


def test_refusing_a_new_page_keeps_the_emergency_already_taken(driver):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    driver.send_message("bill", "someone is breaking into my apartment")
    assert "still have" in driver.send_message("theo", "I can't").reply
    assert get_waiting_numbers() == [1002]


def test_a_paged_technician_can_still_opt_out_finish_the_job_or_report_another_emergency(driver):
    driver.send_message("tasha", GAS_REPORT)
    assert driver.send_message("theo", "there is a fire in unit 118").decision.work_order == 1002
    driver.send_message("theo", "WO-1001 is fixed")
    assert get_waiting_numbers() == [1002]
    assert driver.send_message("theo", "STOP").decision.reason == "opt_out"


@pytest.mark.parametrize("sender", ["bill", "+15125550199"])
def test_a_report_after_an_acknowledged_one_is_paged_at_once(driver, sender):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("theo", "ACK")
    driver.send_message(sender, GAS_REPORT)
    assert get_waiting_numbers() == [1002] and "WO-1002" in get_due_pages(driver, "theo")[0].body


def send_reports_ten_seconds_apart(driver):
    for resident in ("tasha", "bill", "andres", "farid"):
        assert "911" in driver.send_message(resident, "strong smell of gas in here").reply
        driver.clock.shift(timedelta(seconds=-50))


def test_report_burst_is_paged_once_per_minute_and_one_ack_covers_it(driver):
    send_reports_ten_seconds_apart(driver)
    first, second = driver.get_outbound_for("theo", kind="page")
    assert second.not_before - first.not_before == timedelta(minutes=1)
    assert all(unit in second.body for unit in ("207", "118", "B9", "322"))
    assert driver.get_outbound_for("grace", kind="page")[0].not_before - first.not_before == timedelta(minutes=5)
    driver.advance_time(minutes=1)
    driver.send_message("theo", "ACK")
    assert get_waiting_numbers() == [] and not Outbound.objects.filter(kind="page", status="queued")


def test_an_ack_does_not_cover_reports_whose_page_is_not_yet_due(driver):
    send_reports_ten_seconds_apart(driver)
    driver.send_message("theo", "ACK")
    assert get_waiting_numbers() == [1002, 1003, 1004] and get_statuses(driver, "bill") == []
    driver.advance_time(minutes=1)
    (page,) = get_due_pages(driver, "theo")
    assert "WO-1002" in page.body and "WO-1001" not in page.body


@pytest.mark.parametrize("status", ["failed", "queued"])
def test_an_ack_does_not_cover_a_report_whose_page_was_not_transmitted(driver, status):
    driver.send_message("tasha", GAS_REPORT)
    driver.send_message("bill", GAS_REPORT)
    for page, page_status in zip(get_due_pages(driver, "theo"), ("sent", status), strict=True):
        Outbound.objects.filter(pk=page.pk).update(status=page_status)
    driver.send_message("theo", "ACK")
    assert get_waiting_numbers() == [1002]


def test_a_refusal_that_reports_another_emergency_does_both(driver):
    driver.send_message("tasha", GAS_REPORT)
    assert "911" in driver.send_message("theo", "I can't go, there is a fire in unit 118").reply
    assert get_waiting_numbers() == [1001, 1002]
    assert any("WO-1001" in page.body for page in get_due_pages(driver, "grace"))
