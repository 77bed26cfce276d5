import threading

import pytest
from django.db import connection

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import Job, disable_jobs
from conversations.models import Conversation, HandOff, Message, Outbound, Photo
from conversations.state import start_takeover
from dispatch.ladder import dispatch_inbound
from dispatch.lanes.maintenance import create_order, order_effects
from dispatch.models import AppendOnlyError, DispatchDecision
from dispatch.pipeline import process
from dispatch.pipeline.leases import ConversationLease
from dispatch.pipeline.process import dispatch_conversation, process_message_synchronously
from dispatch.pipeline.screen import run_message_screening
from dispatch.reasoners.choose import using
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.work.models import WorkOrder
from dispatch.work.orders import close_order, lock_order
from dispatch.work.timeline import ChangeSource, resolve_resident_conversation
from knowledge.portfolio.locks import lock_property
from knowledge.portfolio.models import Address, Lease, Person, Property

TASHA = "+15125550110"


class InterruptingReasoner(LocalReasoner):
    """Calls `interruption` during the first request to the reasoner."""

    def __init__(self, interruption):
        self.interruptions = [interruption]

    def interpret(self, request):
        result = super().interpret(request)
        while self.interruptions:
            self.interruptions.pop()()
        return result


def receive_sms(body, external_id=None, sender=TASHA, **fields):
    property = Property.objects.get(slug="juniper")
    return store_inbound_message(
        InboundPackage("sms", "twilio", external_id or body, sender, property.sms, property.pk, body, **fields)
    )


def run_in_threads(*jobs):
    barrier = threading.Barrier(len(jobs))

    def run_job(job):
        barrier.wait()
        try:
            with disable_jobs():
                job()
        finally:
            connection.close()

    threads = [threading.Thread(target=run_job, args=[job]) for job in jobs]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]


@pytest.mark.django_db(transaction=True)
def test_a_simultaneous_redelivery_is_stored_once(driver):
    run_in_threads(*[lambda: receive_sms("my sink is clogged", photos=["a"])] * 4)
    assert (Message.objects.count(), Photo.objects.count(), Conversation.objects.count()) == (1, 1, 1)


@pytest.mark.django_db(transaction=True)
def test_workers_racing_on_one_conversation_act_once_and_in_order(driver):
    with disable_jobs():
        messages = [receive_sms(body) for body in ("my kitchen sink is clogged", "you can come in any time", "thanks")]
        for message in reversed(messages):
            run_message_screening(message.pk)
    run_in_threads(*[lambda: dispatch_conversation(messages[0].conversation_id)] * 3)
    assert list(DispatchDecision.objects.order_by("id").values_list("message_id", "target")) == list(
        zip([message.pk for message in messages], ["new", "existing", "reply"], strict=True)
    )
    assert (WorkOrder.objects.count(), Outbound.objects.filter(kind="reply").count()) == (1, 3)


def test_takeover_during_model_call_suppresses_reply(driver):
    with using(InterruptingReasoner(lambda: start_takeover(Conversation.objects.get(address=TASHA), None))):
        outcome = driver.send_message("tasha", "my sink is clogged")
    assert (outcome.reply, outcome.decision.reason, WorkOrder.objects.count()) == ("", "taken_over", 0)


def test_an_order_closed_during_the_model_call_is_not_written_to_as_open(driver):
    driver.send_message("tasha", "my sink is clogged")

    def close_first_order():
        close_order(lock_order(1001), ChangeSource())

    with using(InterruptingReasoner(close_first_order)):
        outcome = driver.send_message("tasha", "the sink is still clogged")
    assert (outcome.decision.reason, outcome.decision.model_calls) == ("problem_returned", 2)


def test_a_lease_ended_during_the_model_call_opens_nothing(driver):
    def move_out():
        lock_property(Property.objects.get(slug="juniper").pk)
        Lease.objects.filter(person__key="tasha").update(end="2027-01-01")

    with using(InterruptingReasoner(move_out)):
        assert driver.send_message("tasha", "my sink is clogged").decision.tier == "claimant"
    assert not WorkOrder.objects.exists()


def test_an_emergency_overtakes_a_message_that_is_being_decided(driver):
    with using(InterruptingReasoner(lambda: run_message_screening(receive_sms("I smell gas").pk))):
        driver.send_message("tasha", "my sink is clogged")
    assert list(DispatchDecision.objects.order_by("id").values_list("target", flat=True)) == ["escalate", "new"]


@pytest.mark.parametrize(
    "module, name", [(create_order, "find_home"), (create_order, "open_order"), (order_effects, "link_message_photos")]
)
def test_lane_exception_causes_hand_off_without_false_acknowledgement(driver, monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *args, **kwargs: 1 / 0)
    outcome = driver.send_message("tasha", "my sink is clogged", images=1)
    assert (outcome.decision.rung, outcome.decision.reason) == ("default", "fail_open")
    assert "WO-" not in outcome.reply and not WorkOrder.objects.exists()
    assert HandOff.objects.get().items.get().message.photos.count() == 1


def test_a_second_worker_calls_no_reasoner_and_its_message_is_still_processed(driver):
    def process_second_message():
        process_message_synchronously(receive_sms("thanks"))
        assert not DispatchDecision.objects.exists()

    with using(InterruptingReasoner(process_second_message)):
        process_message_synchronously(receive_sms("my sink is clogged"))
    decisions = DispatchDecision.objects.order_by("id").values_list("target", "model_calls")
    assert list(decisions) == [("new", 1), ("reply", 0)]


@pytest.mark.parametrize(
    "interruption, reasons",
    [
        (lambda message: start_takeover(message.conversation, None), ["taken_over"]),
        (lambda message: dispatch_conversation(message.conversation_id), ["small_talk"]),
        (lambda message: process_message_synchronously(receive_sms("STOP")), ["small_talk", "opt_out"]),
    ],
)
def test_a_plan_built_without_a_lease_is_discarded_after_a_concurrent_change(
    driver, monkeypatch, interruption, reasons
):
    message, interruptions = receive_sms("thanks"), [interruption]

    def run_with_interruption(turn):
        steps = dispatch_inbound(turn)
        while interruptions:
            interruptions.pop()(message)
        return steps

    monkeypatch.setattr(process, "dispatch_inbound", run_with_interruption)
    process_message_synchronously(message)
    assert list(DispatchDecision.objects.order_by("id").values_list("reason", flat=True)) == reasons
    assert Outbound.objects.count() == reasons.count("small_talk")
    assert Conversation.objects.get().claim_token == ""


def test_a_stale_plan_that_raises_is_rebuilt_and_logs_no_lane_failure(driver, monkeypatch, caplog):
    monkeypatch.setattr(create_order, "open_order", lambda *args, **kwargs: 1 / 0)
    with using(InterruptingReasoner(lambda: start_takeover(Conversation.objects.get(address=TASHA), None))):
        outcome = driver.send_message("tasha", "my sink is clogged")
    assert (outcome.reply, outcome.decision.reason) == ("", "taken_over")
    assert "A lane failed" not in caplog.text


def test_worker_stops_after_losing_conversation_lease(driver, monkeypatch):
    message, other, plans = receive_sms("thanks"), ConversationLease(), []

    def run_with_interruption(turn):
        plans.append(dispatch_inbound(turn))
        other.acquire(Conversation.objects.get())
        return plans[-1]

    monkeypatch.setattr(process, "dispatch_inbound", run_with_interruption)
    process_message_synchronously(message)
    assert (len(plans), Conversation.objects.get().claim_token) == (1, other.token)


@pytest.mark.django_db(transaction=True)
def test_a_synchronous_message_publishes_no_dispatch_job(driver, monkeypatch):
    with disable_jobs():
        message, published_jobs = receive_sms("my sink is clogged"), []
    monkeypatch.setattr("conversations.jobs.publish_jobs", published_jobs.extend)
    process_message_synchronously(message)
    assert {job for job, _ in published_jobs} == {Job.DELIVER}


def test_decisions_cannot_be_changed_or_deleted(driver):
    decision = driver.send_message("tasha", "thanks").decision
    rows = DispatchDecision.objects.all()
    for change in (decision.save, decision.delete, rows.delete, lambda: rows.update(confidence=0)):
        with pytest.raises(AppendOnlyError):
            change()


def test_unstorable_characters_are_removed_from_text(driver):
    assert receive_sms("my\0 sink \ud83d is clogged", "SM1").body == "my sink ? is clogged"


def test_reassigned_number_is_interpreted_without_previous_history(driver):
    driver.send_message("tasha", "my sink is clogged")
    Address.objects.filter(value=TASHA).update(person=Person.objects.get(key="bill"))
    history = []

    class HistoryRecordingReasoner(LocalReasoner):
        def interpret(self, request):
            history.extend(request.history())
            return super().interpret(request)

    with using(HistoryRecordingReasoner()):
        assert driver.send_message(TASHA, "the oven door is broken").decision.model_calls == 1
    assert history == []


def test_new_resident_is_not_notified_of_previous_households_order(driver):
    driver.send_message("bill", "my sink is clogged")
    lease = Lease.objects.get(person__key="bill")
    Lease.objects.filter(pk=lease.pk).update(end="2027-03-03")
    Lease.objects.create(person=Person.objects.get(key="colby"), unit=lease.unit, start="2027-03-04")
    driver.advance_time(days=3)
    assert resolve_resident_conversation(WorkOrder.objects.get()) is None
