from datetime import timedelta

import pytest

from conversations.models import HandOff, Outbound
from dispatch.work.models import Emergency, WorkOrder
from tests.fakes.claude import build_classification_response, build_text_response

REPAIR_REQUEST = "Tủ lạnh nhà tôi bị hư, mai có ai đến sửa không?"


def query_urgent_notices():
    return Outbound.objects.filter(about_kind="hand_off", priority=Outbound.Priority.URGENT)


@pytest.mark.parametrize(
    ("text", "kind", "instruction"),
    [
        ("厨房着火了", "fire", "如有危险"),
        ("ong nuoc bi vo", "flood", "Nếu nguy hiểm"),
        ("Au feu !", "fire", "En cas de danger"),
    ],
)
def test_foreign_emergency_pages_and_starts_with_the_translated_911_line(driver, text, kind, instruction):
    outcome = driver.send_message("tasha", text)
    assert Emergency.objects.get(sure=True).kind == kind
    assert Outbound.objects.filter(kind="page", person__key="theo", body__contains=text).exists()
    assert outcome.reply.startswith(instruction) and "I am paging" in outcome.reply


@pytest.mark.parametrize("sender", ["tasha", "+15125550199"])
@pytest.mark.parametrize(
    ("text", "instruction"),
    [(REPAIR_REQUEST, "Nếu nguy hiểm"), ("Die Waschmaschine ist seit gestern kaputt", "If anyone is in danger")],
)
def test_other_foreign_text_gets_the_911_line_and_an_urgent_notice(driver, sender, text, instruction):
    outcome = driver.send_message(sender, text)
    assert outcome.reply.startswith(instruction) and "call 911" in outcome.reply
    assert not WorkOrder.objects.exists()
    assert HandOff.objects.get().items.get().message == outcome.message
    notice = query_urgent_notices().get()
    assert notice.person.key == "theo" and text in notice.body and notice.not_before <= notice.created_at


def test_urgent_notices_are_limited_per_sender_and_window(driver):
    for index in range(4):
        driver.send_message("tasha", f"{REPAIR_REQUEST} {index}")
    assert (query_urgent_notices().count(), HandOff.objects.get().items.count()) == (3, 4)
    driver.send_message("bill", REPAIR_REQUEST)
    assert query_urgent_notices().count() == 4
    driver.clock.shift(timedelta(hours=7))
    driver.send_message("tasha", REPAIR_REQUEST)
    assert query_urgent_notices().count() == 5


def test_foreign_text_goes_to_claude_when_configured(claude, driver):
    claude.always(build_classification_response("small_talk"))
    outcome = driver.send_message("tasha", REPAIR_REQUEST)
    assert outcome.decision.engine == "claude" and "911" not in outcome.reply
    assert not query_urgent_notices().exists()


def test_foreign_text_is_handed_off_when_claude_fails(claude, driver):
    claude.always(build_text_response("No.", "refusal"))
    assert driver.send_message("tasha", REPAIR_REQUEST).decision.reason == "foreign_language"
    assert query_urgent_notices().count() == 1
