from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from conversations.models import Message, Outbound
from dispatch.models import DispatchDecision
from propflow.runtime import probes
from propflow.runtime.heartbeats import Component, list_component_statuses, record_heartbeat
from propflow.runtime.metrics import update_decision_counter
from propflow.runtime.models import DecisionCounter

pytestmark = pytest.mark.django_db


@pytest.fixture
def scrape_metrics(client, settings):
    settings.METRICS_TOKEN = "secret"

    def read_samples():
        page = client.get("/metrics", headers={"Authorization": "Bearer secret"}).text
        samples = [sample for family in text_string_to_metric_families(page) for sample in family.samples]
        return {
            " ".join([sample.name.removeprefix("propflow_"), *sample.labels.values()]): sample.value
            for sample in samples
        }

    return read_samples


def create_decision(minutes_ago=0, **fields):
    required = {"conversation_id": 1, "property_id": 1, "confidence": 1, "latency_ms": 1}
    defaults = {"rung": "domain", "engine": "local", "created_at": timezone.now() - timedelta(minutes=minutes_ago)}
    return DispatchDecision.objects.create(**required | defaults | fields)


def test_probes_accept_any_host_and_fail_during_startup(client):
    def get_status_codes():
        return [client.get(path, headers={"Host": "web-3"}).status_code for path in ("/healthz", "/readyz")]

    probes.starting.set()
    try:
        assert get_status_codes() == [503, 503]
    finally:
        probes.starting.clear()
    assert get_status_codes() == [200, 200]


def test_database_outage_fails_readiness_but_not_liveness(client):
    def raise_operational_error(*args):
        raise OperationalError

    with connection.execute_wrapper(raise_operational_error):
        assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)


def test_a_component_with_an_expired_heartbeat_or_a_problem_is_shown_as_down(time_machine):
    record_heartbeat(Component.SWEEP)
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    record_heartbeat(Component.WORKERS, "The broker cannot be reached.")
    record_heartbeat(Component.WORKERS)
    record_heartbeat(Component.TEMPORAL, "No CLI.")
    assert {status.component: status.problem for status in list_component_statuses()} == {
        Component.RESERVED: "It has never run.",
        Component.WORKERS: "",
        Component.SWEEP: "It is not running.",
        Component.ENGINE: "It has never run.",
        Component.TEMPORAL: "No CLI.",
    }


@pytest.mark.parametrize(("token", "header"), [("", ""), ("", "Bearer "), ("secret", ""), ("secret", "Bearer é")])
def test_metrics_require_token(client, settings, token, header):
    settings.METRICS_TOKEN = token
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 403


def test_metrics_report_queue_age_and_failed_sends(scrape_metrics, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    Message.objects.create(external_id="1", created_at=timezone.now() - timedelta(seconds=40))
    Message.objects.create(external_id="2", created_at=timezone.now() - timedelta(days=1), status="done")
    Outbound.objects.create(kind="page", status="failed")
    Outbound.objects.create(kind="page", not_before=timezone.now() + timedelta(minutes=5))
    samples = scrape_metrics()
    assert (samples["queue_age_seconds screen"], samples["queue_length screen"]) == (40, 1)
    assert (samples["queue_length deliver_urgent"], samples["failed_sends page"]) == (0, 1)


def test_counters_are_the_same_before_and_after_old_decisions_are_aggregated(scrape_metrics):
    create_decision(minutes_ago=10, model_calls=2, engine="claude")
    create_decision(minutes_ago=10, model_calls=9, engine="claude", test=True)
    last_old = create_decision(minutes_ago=10, model_calls=1, fell_back="timeout")
    create_decision(rung="safety", engine="rules")
    before = scrape_metrics()
    names = ("decisions_total domain", "decisions_total safety", "model_calls_total claude", "fallbacks_total")
    assert [before[name] for name in names] == [2, 1, 2, 1]
    update_decision_counter()
    update_decision_counter()
    assert DecisionCounter.objects.get().through_id == last_old.pk
    assert scrape_metrics() == before
