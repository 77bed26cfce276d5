from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import Job, disable_jobs
from conversations.models import Outbound
from dispatch.models import AgentTrace
from propflow.celery import app, get_queue_length
from propflow.runtime import sweep
from propflow.runtime.sweep import Sweep, expire_agent_traces
from tests.fakes.twilio import FakeTwilio


def purge_job_queues():
    with app.connection_for_write() as connection:
        for job in Job:
            connection.default_channel.queue_purge(job.value)


@pytest.mark.django_db(transaction=True)
def test_queued_jobs_are_not_duplicated_but_new_and_lost_jobs_are_enqueued():
    purge_job_queues()
    sweep = Sweep()
    Outbound.objects.bulk_create(Outbound(kind="page") for _ in range(3))
    for _ in range(4):
        sweep.enqueue_due_jobs()
    assert (get_queue_length(Job.DELIVER_URGENT), get_queue_length(Job.DELIVER)) == (3, 0)

    Outbound.objects.create(kind="page")
    sweep.enqueue_due_jobs()
    assert get_queue_length(Job.DELIVER_URGENT) == 4

    purge_job_queues()
    sweep.enqueue_due_jobs()
    assert get_queue_length(Job.DELIVER_URGENT) == 4
    purge_job_queues()


@pytest.mark.django_db(transaction=True)
def test_jobs_lost_in_broker_restart_are_enqueued_despite_new_traffic(monkeypatch):
    sweeper = Sweep()
    Outbound.objects.create(kind="reply")
    sweeper.enqueue_due_jobs()
    with monkeypatch.context() as outage:
        outage.setattr(sweep, "is_broker_available", lambda: False)
        sweeper.enqueue_due_jobs()
    purge_job_queues()
    app.send_task(Job.DELIVER.value, args=[0])
    sweeper.enqueue_due_jobs()
    assert get_queue_length(Job.DELIVER) == 2
    purge_job_queues()


@pytest.mark.django_db
def test_agent_traces_expire_after_configured_retention(settings):
    settings.AGENT_TRACE_DAYS = 7
    for days in (6, 8):
        AgentTrace.objects.create(trace_id=str(days), created_at=timezone.now() - timedelta(days=days))
    expire_agent_traces()
    assert AgentTrace.objects.get().trace_id == "6"


@pytest.mark.django_db(transaction=True)
def test_an_emergency_is_paged_while_the_broker_is_down(portfolio, clock, settings, monkeypatch):
    monkeypatch.setattr(sweep, "is_broker_available", lambda: False)
    juniper = portfolio["juniper"]
    with FakeTwilio() as twilio, disable_jobs():
        twilio.configure(settings)
        store_inbound_message(
            InboundPackage("sms", "twilio", "SM1", "+15125550110", juniper.sms, juniper.pk, "I smell gas")
        )
        clock.shift(timedelta(seconds=3))
        Sweep().enqueue_due_jobs()
        assert [len(twilio.get_texts_to(number)) for number in ("+15125550102", "+15125550110")] == [1, 1]
