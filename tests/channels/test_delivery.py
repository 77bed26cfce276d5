import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from conversations.channels import twilio as adapter
from conversations.consent import set_consent
from conversations.jobs import Job
from conversations.models import Conversation, Outbound, SubjectKind
from conversations.outbound import scheduling
from conversations.outbound.delivery import deliver_outbound, expire_delivery_leases, retry_outbound
from conversations.outbound.outbox import Ref, enqueue_command, enqueue_message
from conversations.outbound.scheduling import iter_due_outbound
from tests.channels.drivers import ON_CALL_PHONE, PHONE, deliver_due_outbound

Kind = Outbound.Kind


@pytest.fixture
def enqueue(twilio, portfolio):
    def enqueue_row(body, kind=Kind.REPLY, to=PHONE, channel="sms", test=False, **options):
        key = {"property": portfolio["juniper"], "channel": channel, "address": to, "test": test}
        return enqueue_message(Conversation.objects.get_or_create(**key)[0], body, kind=kind, **options)

    return enqueue_row


def get_current_status(row):
    row.refresh_from_db()
    return row.status


def compute_future_time(**duration):
    return timezone.now() + timedelta(**duration)


def test_a_transient_error_keeps_order_and_only_safety_overtakes(enqueue, twilio, clock):
    twilio.fail(429)
    enqueue("first")
    second = enqueue("second")
    deliver_due_outbound()
    deliver_outbound(second.pk, None)
    assert list(iter_due_outbound()) == []
    urgent = enqueue("leave now", Kind.SAFETY)
    assert list(iter_due_outbound()) == [(Job.DELIVER_URGENT, urgent.pk)]
    deliver_due_outbound()
    clock.shift(2)
    deliver_due_outbound()
    assert twilio.get_texts_to(PHONE) == ["leave now", "first", "second"]


def test_a_scheduled_message_blocks_nothing(enqueue, twilio):
    enqueue("tomorrow", not_before=compute_future_time(days=1))
    enqueue("now")
    deliver_due_outbound()
    assert twilio.get_texts_to(PHONE) == ["now"]


def test_sending_a_row_enqueues_the_next(enqueue, monkeypatch):
    first, second, enqueued_ids = enqueue("first"), enqueue("second"), []
    monkeypatch.setattr(scheduling, "enqueue_job", lambda job, row_id: enqueued_ids.append(row_id))
    deliver_outbound(first.pk, None)
    assert enqueued_ids == [second.pk]


def test_permanent_error_requires_manual_retry(enqueue, twilio, clock):
    twilio.fail(400, code=21211)
    row = enqueue("hello")
    deliver_due_outbound()
    clock.shift(86400)
    deliver_due_outbound()
    assert (get_current_status(row), row.error) == ("failed", "that is not a valid phone number (21211)")
    assert retry_outbound(row)
    deliver_due_outbound()
    assert not retry_outbound(row)
    assert twilio.get_texts_to(PHONE) == ["hello"]


def test_retry_delay_increases_until_message_fails(enqueue, twilio, clock):
    twilio.fail(503, times=99)
    row, delays = enqueue("hello"), []
    while get_current_status(row) == "queued":
        delays.append((row.not_before - timezone.now()).total_seconds())
        clock.move_to(row.not_before)
        deliver_due_outbound()
    assert delays[:4] == [0, 2, 4, 8] and delays[-1] == 900
    assert (row.status, row.outcome_unknown) == ("failed", False)


def test_a_timeout_may_have_been_sent_so_it_is_retried_only_twice(enqueue, twilio, clock, monkeypatch):
    monkeypatch.setattr(adapter, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(
        adapter, "_create_client", adapter._create_client.__wrapped__
    )  # Bypass the cache, so later tests keep the default timeout.
    twilio.hang(times=9)
    row = enqueue("hello")
    for _ in range(5):
        deliver_due_outbound()
        clock.shift(60)
    assert (get_current_status(row), row.outcome_unknown, row.attempts) == ("failed", True, 3)


def test_a_refused_connection_is_known_not_to_have_been_sent(enqueue, settings):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.TWILIO_BASE_URL = f"http://127.0.0.1:{closed.getsockname()[1]}"
        row = enqueue("hello")
        deliver_due_outbound()
    assert (get_current_status(row), row.attempts, row.outcome_unknown) == ("queued", 1, False)


@pytest.mark.parametrize("restart", [True, False])
def test_a_send_interrupted_by_a_crash_is_retried(enqueue, clock, restart):
    row = enqueue("hello")
    Outbound.objects.update(
        status="sending", attempts=1, lease_token="dead", lease_expires_at=compute_future_time(seconds=60)
    )
    assert list(iter_due_outbound()) == []
    expire_delivery_leases() if restart else clock.shift(61)
    deliver_due_outbound()
    assert (get_current_status(row), row.outcome_unknown) == ("sent", True)


@pytest.mark.django_db(transaction=True)
def test_concurrent_workers_send_once(enqueue, twilio):
    row = enqueue("hello")

    def run_worker(_):
        deliver_outbound(row.pk, None)
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run_worker, range(6)))
    assert twilio.get_texts_to(PHONE) == ["hello"]


def test_test_data_is_never_sent(enqueue, twilio):
    row = enqueue("hello", Kind.PAGE, test=True)
    deliver_due_outbound()
    assert (get_current_status(row), retry_outbound(row), twilio.requests) == ("not_sent", False, [])


def test_opt_out_blocks_queued_messages_and_replies_to_calls(enqueue, twilio):
    text, call = enqueue("hello"), enqueue("thanks for calling", channel="voice")
    set_consent(text.conversation, opted_out=True)
    deliver_due_outbound()
    assert (get_current_status(text), get_current_status(call), call.error, twilio.requests) == (
        "not_sent",
        "not_sent",
        "they opted out",
        [],
    )


def test_a_page_that_fails_permanently_advances_only_the_next_page(enqueue, twilio):
    about = Ref(SubjectKind.EMERGENCY, 1)
    twilio.fail(400, code=21614)
    for minutes, number in enumerate((PHONE, ON_CALL_PHONE, "+15125550101")):
        enqueue("gas", Kind.PAGE, to=number, about=about, not_before=compute_future_time(minutes=5 * minutes))
    deliver_due_outbound()
    assert [form["To"] for form in twilio.sent] == [ON_CALL_PHONE]


def test_commands_keep_order_through_a_temporal_outage_and_do_not_delay_messages(enqueue, clock):
    def raise_connection_error(row):
        raise ConnectionError

    for step in (1, 2):
        for order in range(3):
            enqueue_command(Ref(SubjectKind.WORK_ORDER, order), {"step": step}, trace_id="")
    for _ in range(20):
        deliver_due_outbound(raise_connection_error)
        clock.shift(3600)
    message = enqueue("hello")
    due = list(iter_due_outbound())
    assert len(due) == 2 and due[0] == (Job.DELIVER, message.pk)
    signals = []
    deliver_due_outbound(lambda row: signals.append((row.about_id, row.payload["step"])))
    assert sorted(signals, key=lambda each: each[0]) == [(order, step) for order in range(3) for step in (1, 2)]
