"""The send order of a provider account, against a rate-limited fake Twilio and a frozen clock."""

from importlib import import_module
from random import Random

import pytest
from django.apps import apps

from conversations.jobs import Job
from conversations.models import Conversation, Outbound
from conversations.outbound import delivery, scheduling
from conversations.outbound.delivery import deliver_outbound
from conversations.outbound.outbox import enqueue_message
from dispatch.work.models import WorkOrder
from dispatch.work.orders import open_order
from dispatch.work.timeline import ChangeSource, notify_order_managers, notify_resident, notify_technician
from tests.channels.drivers import PHONE, deliver_due_outbound
from tests.fakes.twilio import RateLimitedTwilio

Kind, Priority = Outbound.Kind, Outbound.Priority


@pytest.fixture
def twilio(settings, portfolio, clock):
    with RateLimitedTwilio() as fake:
        fake.configure(settings)
        yield fake


@pytest.fixture
def enqueue(twilio, portfolio):
    """Enqueues `body` for `to`, which defaults to a new recipient."""

    def enqueue_row(body, kind=Kind.REPLY, to=None, channel="sms", **options):
        key = {"property": portfolio["juniper"], "channel": channel}
        address = to or f"+1512556{Conversation.objects.count():04}"
        return enqueue_message(
            Conversation.objects.get_or_create(address=address, **key)[0], body, kind=kind, **options
        )

    return enqueue_row


@pytest.fixture
def run_sweeps(clock):
    def run(count, interval_seconds=1):
        for _ in range(count):
            deliver_due_outbound()
            clock.shift(interval_seconds)

    return run


def list_sent_bodies(twilio):
    return [form["Body"] for form in twilio.sent]


def test_a_page_takes_the_next_slot_ahead_of_200_throttled_replies(enqueue, twilio, run_sweeps):
    for index in range(200):
        enqueue(f"reply {index}")
    run_sweeps(2)
    enqueue("page", Kind.PAGE)
    run_sweeps(2)
    assert list_sent_bodies(twilio) == ["reply 0", "reply 1", "page", "reply 2"]
    assert len(twilio.requests) == 8  # One refusal a second: the backlog does not retry all at once.


@pytest.mark.parametrize("seed", range(3))
def test_the_priority_order_holds_whichever_job_runs_first(enqueue, twilio, clock, seed):
    rows = [
        enqueue("routine", Kind.NOTICE),
        enqueue("reply"),
        enqueue("urgent", Kind.UPDATE, urgent=True),
        enqueue("safety", Kind.SAFETY),
        enqueue("page", Kind.PAGE),
    ]
    random = Random(seed)
    for _ in range(3 * len(rows)):
        for row in random.sample(rows, len(rows)):
            deliver_outbound(row.pk, None)
        clock.shift(0.6)
    assert list_sent_bodies(twilio) == ["page", "safety", "urgent", "reply", "routine"]


def test_an_urgent_notice_promotes_earlier_rows_of_its_conversation(enqueue, twilio, run_sweeps):
    enqueue("reply")
    enqueue("routine", Kind.NOTICE, to=PHONE)
    enqueue("urgent", Kind.UPDATE, to=PHONE, urgent=True)
    run_sweeps(3)
    assert list_sent_bodies(twilio) == ["routine", "urgent", "reply"]


@pytest.mark.parametrize("kind", [Kind.REPLY, Kind.PAGE])
def test_throttling_never_exhausts_the_attempts(enqueue, twilio, run_sweeps, kind):
    refusal_count = delivery.MAX_URGENT_ATTEMPTS + 5
    twilio.fail(429, times=refusal_count)
    row = enqueue("hello", kind)
    run_sweeps(refusal_count + 1, interval_seconds=60)
    row.refresh_from_db()
    assert (row.status, row.attempts, row.blocks_until) == ("sent", 1, None)


@pytest.mark.parametrize("kind", [Kind.REPLY, Kind.PAGE])
@pytest.mark.parametrize("status, sweep_count", [(400, 5), (503, 5), (429, 26)])
def test_a_failing_recipient_does_not_block_the_others(enqueue, twilio, run_sweeps, kind, status, sweep_count):
    twilio.errors_by_recipient[PHONE] = status
    enqueue("undeliverable", kind, to=PHONE)
    for index in range(5):
        enqueue(str(index), Kind.NOTICE)
    run_sweeps(sweep_count)
    assert sorted(list_sent_bodies(twilio)) == list("01234")


def test_a_page_is_sent_promptly_after_a_long_period_of_throttling(enqueue, twilio, run_sweeps):
    twilio.fail(429, times=999)
    for index in range(10):
        enqueue(str(index))
    enqueue("page", Kind.PAGE)
    run_sweeps(40)
    twilio.upcoming.clear()
    run_sweeps(1)
    assert list_sent_bodies(twilio) == ["page"]


def test_a_throttled_account_does_not_delay_another_provider(enqueue, twilio, telegram):
    twilio.fail(429)
    enqueue("page", Kind.PAGE)
    row = enqueue("hello", Kind.NOTICE, to="tg:42", channel="telegram")
    deliver_due_outbound()
    row.refresh_from_db()
    assert (row.status, twilio.sent) == ("sent", [])


def test_a_throttled_row_enqueues_its_own_retry(enqueue, twilio, monkeypatch):
    jobs, row = [], enqueue("page", Kind.PAGE)
    monkeypatch.setattr(delivery, "enqueue_job", lambda *job, delay_seconds: jobs.append((*job, delay_seconds)))
    twilio.fail(429)
    deliver_outbound(row.pk, None)
    assert jobs == [(Job.DELIVER_URGENT, row.pk, 1)]


@pytest.fixture
def backing_off_rows(enqueue, twilio, clock):
    """Three rows whose next scheduled attempt is 15 minutes away, on a provider that has just recovered."""
    twilio.interval_seconds = 0
    twilio.fail(503, times=999)
    rows = [enqueue(str(index)) for index in range(3)]
    for _ in range(10):
        clock.shift(scheduling.MAX_BACKOFF_SECONDS)
        deliver_due_outbound()
    twilio.upcoming.clear()
    return rows


def test_one_sent_message_retries_every_row_that_is_backing_off(backing_off_rows, enqueue, twilio):
    enqueue("new")
    deliver_due_outbound()
    assert list_sent_bodies(twilio) == ["new", "0", "1", "2"]


def test_probes_detect_recovery_without_new_traffic_and_use_no_attempts(backing_off_rows, twilio, clock):
    twilio.errors_by_recipient[backing_off_rows[0].conversation.address] = 503
    for expected_bodies in ([], ["1", "2"]):
        clock.shift(scheduling.PROBE_INTERVAL)
        deliver_due_outbound()
        assert list_sent_bodies(twilio) == expected_bodies
    assert Outbound.objects.get(status="queued").attempts == 10


def test_a_failing_recipient_is_retried_early_only_once(backing_off_rows, enqueue, twilio):
    twilio.errors_by_recipient[backing_off_rows[0].conversation.address] = 503
    twilio.requests.clear()
    for index in range(5):
        enqueue(f"new {index}")
        deliver_due_outbound()
    assert len(twilio.requests) - len(twilio.sent) == 1


@pytest.mark.parametrize(
    "order_priority, expected_priority, expected_count",
    [(WorkOrder.Priority.URGENT, Priority.URGENT, 5), (WorkOrder.Priority.ROUTINE, Priority.ROUTINE, 4)],
)
def test_notices_take_their_priority_from_the_order(
    portfolio, clock, order_priority, expected_priority, expected_count
):
    juniper, source = portfolio["juniper"], ChangeSource()
    unit = juniper.units.filter(leases__person__addresses__value=PHONE).get()
    order = open_order(juniper, "No heat", source, unit_id=unit.pk, priority=order_priority)
    notify_resident(order, "work.closed", source)
    notify_technician(order, "work.cancelled", source)
    notify_order_managers(order, "Stalled.", source)
    priorities = Outbound.objects.exclude(kind=Kind.COMMAND).values_list("priority", flat=True)
    assert list(priorities) == [expected_priority] * expected_count


def test_the_on_call_alert_for_an_urgent_claim_is_urgent(driver):
    driver.send_message("+15125550177", "This is Sam Park in unit 204, my only toilet will not flush")
    alerts = Outbound.objects.filter(kind=Kind.UPDATE, about_kind="verification").exclude(trace_id="")
    assert [alert.priority for alert in alerts] == [Priority.URGENT]


def test_rows_queued_by_release_0_1_0_get_their_account_and_priority(enqueue, twilio, run_sweeps):
    for kind in (Kind.NOTICE, Kind.REPLY, Kind.SAFETY, Kind.PAGE):
        enqueue(kind.value, kind)
    Outbound.objects.update(account="", priority=Priority.ROUTINE)  # The column defaults.
    import_module("conversations.migrations.0002_outbound_scheduling").backfill_scheduling_fields(apps, None)
    run_sweeps(4)
    assert list_sent_bodies(twilio) == ["page", "safety", "reply", "notice"]
    assert set(Outbound.objects.values_list("account", flat=True)) == {enqueue("new").account}
