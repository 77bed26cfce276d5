"""Messages that a reserved worker cannot finish: long ones, and any that arrive while the classifier loads."""

import sys
from datetime import timedelta
from threading import Event

import pytest

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import Job
from conversations.models import Message
from dispatch.pipeline import screen
from dispatch.pipeline.process import process_message_synchronously
from dispatch.pipeline.recovery import find_stalled_jobs
from dispatch.pipeline.screen import run_deferred_screening, run_message_screening
from dispatch.safety import long_text
from dispatch.work.models import Emergency
from knowledge.portfolio.models import Property

PADDING = "".join(f"On day {day} we went over the lease and the plan for the garden. " for day in range(1800))
CLASSIFIER_ONLY_EMERGENCY = "An old man is lying in the lobby and isn't moving. "


def store_email(body):
    property = Property.objects.get(slug="juniper")
    external_id = str(Message.objects.count())
    return store_inbound_message(
        InboundPackage("email", "ses", external_id, "pat@example.com", property.email, property.pk, body)
    )


def receive_email(body):
    message = store_email(body)
    run_message_screening(message.pk)
    return message


def list_emergency_kinds():
    return list(Emergency.objects.filter(sure=True).values_list("kind", flat=True))


@pytest.mark.parametrize("suffix", ["", PADDING], ids=["last line", "middle"])
@pytest.mark.parametrize(("sentence", "kind"), [("I smell gas. ", "gas"), (CLASSIFIER_ONLY_EMERGENCY, "medical")])
def test_a_long_email_is_deferred_and_then_read_to_its_end(driver, sentence, kind, suffix):
    message = receive_email(PADDING + sentence + suffix)
    assert list_emergency_kinds() == []
    run_deferred_screening(message.pk)
    message.refresh_from_db()
    assert list_emergency_kinds() == [kind]
    assert sentence.strip() in message.text and len(message.text) < 50_000 < len(message.body)


def test_a_phrase_at_the_start_of_a_long_email_pages_from_the_reserved_worker(driver):
    receive_email("I smell gas. " + PADDING)
    assert list_emergency_kinds() == ["gas"]


def test_a_later_emergency_from_the_same_sender_does_not_wait(driver):
    long_message = receive_email(PADDING)
    receive_email(CLASSIFIER_ONLY_EMERGENCY)
    assert (list_emergency_kinds(), Message.objects.get(pk=long_message.pk).status) == (["medical"], "received")


def test_a_synchronous_caller_finishes_a_deferred_message(driver):
    process_message_synchronously(store_email(PADDING + "I smell gas."))
    assert list_emergency_kinds() == ["gas"]


@pytest.mark.parametrize(("crash_count", "status"), [(1, "done"), (3, "set_aside")])
def test_the_sweep_recovers_a_crashed_scan(driver, monkeypatch, crash_count, status):
    message = receive_email(PADDING + "I smell gas.")
    with monkeypatch.context() as patch:
        patch.setattr(screen, "detect_emergency_in_windows", lambda *args: sys.exit())
        for _ in range(crash_count):
            with pytest.raises(SystemExit):
                run_deferred_screening(message.pk)
            driver.clock.shift(timedelta(seconds=30))
            assert list(find_stalled_jobs()) == [(Job.SCREEN_DEFERRED, message.pk)]
    run_deferred_screening(message.pk)
    assert Message.objects.get().status == status


def test_a_slow_scan_keeps_its_lease(driver, monkeypatch):
    message, stalled_jobs = receive_email(PADDING), []

    def estimate_risk_slowly(window):
        driver.clock.shift(timedelta(seconds=5))
        stalled_jobs.extend(find_stalled_jobs())
        return 0.0

    monkeypatch.setattr(long_text.emergency_classifier, "estimate_risk", estimate_risk_slowly)
    run_deferred_screening(message.pk)
    assert (stalled_jobs, Message.objects.get().status) == ([], "screened")


def test_a_message_that_arrives_while_the_classifier_loads_is_classified_afterwards(driver, monkeypatch):
    monkeypatch.setattr(screen, "classifier_loading", loading := Event())
    loading.set()
    message = receive_email(CLASSIFIER_ONLY_EMERGENCY)
    receive_email("I smell gas")
    assert list_emergency_kinds() == ["gas"]
    run_deferred_screening(message.pk)
    assert sorted(list_emergency_kinds()) == ["gas", "medical"]


@pytest.mark.parametrize("filler", ["word ", "A sentence. ", "x"])
def test_a_phrase_at_any_offset_is_whole_in_some_window(filler):
    for offset in range(0, 3 * long_text.WINDOW_LENGTH, 7):
        text = (filler * offset)[:offset] + " I smell gas " + filler * 1000
        assert any("I smell gas" in window for window in long_text.iter_windows(text))
