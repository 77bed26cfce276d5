"""Messages that crash their worker, and those that the same process was handling at the time."""

import sys
from datetime import timedelta

import pytest

from conversations.jobs import Job
from conversations.models import Conversation, HandOff, Message
from dispatch.pipeline import process, screen
from dispatch.pipeline.process import dispatch_conversation, process_message_synchronously
from dispatch.pipeline.recovery import find_stalled_jobs
from dispatch.pipeline.screen import run_message_screening
from dispatch.reasoners.choose import using
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.work.models import WorkOrder
from tests.dispatcher.test_stages import TASHA, receive_sms

BILL = "+15125550113"
STAGES = (Job.SCREEN, Job.DISPATCH)


def create_crashed_message(driver, sender, job, crashes, body="my oven is broken"):
    """Return a message whose worker crashed, and a function that retries it."""
    message = receive_sms(body, external_id=sender + body, sender=sender)
    driver.clock.shift(timedelta(seconds=3))
    if job == Job.SCREEN:
        Message.objects.filter(pk=message.pk).update(attempts=crashes)
        return message, lambda: run_message_screening(message.pk)
    run_message_screening(message.pk)
    Conversation.objects.filter(pk=message.conversation_id).update(claim_attempts=crashes)
    return message, lambda: dispatch_conversation(message.conversation_id)


def can_progress_concurrently(monkeypatch, job, run_outer_attempt, message, run_inner_attempt):
    """Return whether `message` changes status when attempted during another message's attempt."""
    module, name = (screen, "extract_message_text") if job == Job.SCREEN else (process, "dispatch_inbound")
    stage, statuses = getattr(module, name), Message.objects.filter(pk=message.pk).values_list("status", flat=True)
    before = statuses.get()

    def run_with_interruption(first):
        monkeypatch.setattr(module, name, stage)
        run_inner_attempt()
        return stage(first)

    monkeypatch.setattr(module, name, run_with_interruption)
    run_outer_attempt()
    assert getattr(module, name) is stage
    return statuses.get() != before


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        *(((last, 2), (job, crashes), False) for last in STAGES for job in STAGES for crashes in (1, 2)),
        ((Job.SCREEN, 2), (Job.SCREEN, 0), False),
        ((Job.DISPATCH, 2), (Job.SCREEN, 0), True),
        ((Job.DISPATCH, 2), (Job.DISPATCH, 0), True),
        ((Job.DISPATCH, 1), (Job.SCREEN, 1), True),
    ],
)
def test_a_final_attempt_runs_alone_in_its_process(driver, monkeypatch, one, other, together, order):
    outer, inner = (one, other)[::order]
    _, run_outer_attempt = create_crashed_message(driver, TASHA, *outer)
    message, run_inner_attempt = create_crashed_message(driver, BILL, *inner)
    assert can_progress_concurrently(monkeypatch, outer[0], run_outer_attempt, message, run_inner_attempt) == together
    run_inner_attempt()
    assert Message.objects.get(pk=message.pk).status == ("screened" if inner[0] == Job.SCREEN else "done")


def test_a_new_emergency_does_not_wait_for_a_final_attempt(driver, monkeypatch):
    _, final_attempt = create_crashed_message(driver, TASHA, Job.SCREEN, 2)
    gas = receive_sms("I smell gas", sender=BILL)
    assert can_progress_concurrently(monkeypatch, Job.SCREEN, final_attempt, gas, lambda: run_message_screening(gas.pk))


def test_texts_are_still_screened_together_after_a_crash_that_neither_caused(driver):
    create_crashed_message(driver, TASHA, Job.SCREEN, 1, "the outlet by the couch")
    _, retry = create_crashed_message(driver, TASHA, Job.SCREEN, 1, "is crackling")
    retry()
    assert Message.objects.get(body="is crackling").screening["read_with"] == "the outlet by the couch "


def test_message_that_repeatedly_crashes_worker_is_handed_off_without_blocking(driver):
    class Killer(LocalReasoner):
        def interpret(self, request):
            if "poison" in request.text:
                raise SystemExit
            return super().interpret(request)

    poison, after = receive_sms("the poison pipe is broken"), receive_sms("my sink is clogged")
    run_message_screening(poison.pk), run_message_screening(after.pk)
    with using(Killer()):
        for _ in range(3):
            with pytest.raises(SystemExit):
                dispatch_conversation(poison.conversation_id)
            assert list(find_stalled_jobs()) == []
            driver.clock.shift(timedelta(minutes=2))
            assert list(find_stalled_jobs()) == [(Job.DISPATCH, poison.conversation_id)]
        dispatch_conversation(poison.conversation_id)
    assert list(Message.objects.order_by("id").values_list("status", flat=True)) == ["set_aside", "done"]
    assert (HandOff.objects.count(), WorkOrder.objects.count()) == (1, 1)


@pytest.mark.parametrize("stage", ["screen.extract_message_text", "process.dispatch_inbound"])
def test_crash_before_lease_is_retried_immediately_and_then_quarantined(driver, monkeypatch, stage):
    monkeypatch.setattr(f"dispatch.pipeline.{stage}", lambda *args: sys.exit())
    poison = receive_sms("thanks")
    for wait in (3, 120, 120, 120):
        with pytest.raises(SystemExit):
            process_message_synchronously(poison)
        driver.clock.shift(timedelta(seconds=wait))
        assert len(list(find_stalled_jobs())) == 1
    process_message_synchronously(poison)
    assert (Message.objects.get().status, HandOff.objects.count()) == ("set_aside", 1)
