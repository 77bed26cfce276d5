"""Prometheus metrics. All are read from the database, so every web process gives the same answer."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import BigIntegerField, Count, Max, Min, Q, Sum
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from conversations.models import Message, Outbound
from dispatch.models import DispatchDecision, Rung
from propflow.runtime.heartbeats import list_component_statuses
from propflow.runtime.models import DecisionCounter

# Ids are allocated before commit, so a newer row may still have uncommitted rows with lower ids.
MIN_DECISION_AGE = timedelta(minutes=2)
COUNTER_BATCH_SIZE = 200_000


def _compute_totals(counter: DecisionCounter, last_id: int = BigIntegerField.MAX_BIGINT) -> Counter[str]:
    totals = Counter[str](counter.totals)
    # Without both bounds, SQLite scans the whole `rung` index.
    decisions = DispatchDecision.objects.filter(id__range=(counter.through_id + 1, last_id))
    groups = decisions.filter(test=False).values_list("rung", "engine", "fell_back")
    for rung, engine, fell_back, rows, calls in groups.annotate(Count("id"), Sum("model_calls")):
        totals.update({f"rung:{rung}": rows, f"calls:{engine}": calls, "fallbacks": rows if fell_back else 0})
    return totals


def update_decision_counter() -> None:
    counter, _ = DecisionCounter.objects.get_or_create(pk=1)
    newer = DispatchDecision.objects.filter(id__gt=counter.through_id)
    batch = newer.order_by("id").values("id", "created_at")[:COUNTER_BATCH_SIZE]
    last_id = batch.aggregate(last=Max("id", filter=Q(created_at__lt=timezone.now() - MIN_DECISION_AGE)))["last"]
    if last_id:
        totals = _compute_totals(counter, last_id)
        DecisionCounter.objects.filter(pk=1, through_id=counter.through_id).update(through_id=last_id, totals=totals)


def _iter_queue_stats() -> Iterator[tuple[str, int, datetime | None]]:
    """Each queue's name, length and oldest entry."""
    # The explicit exclusion matches the condition of the partial index on `status`.
    messages = Message.objects.exclude(status=Message.Status.DONE)
    due = Outbound.objects.filter(status__in=Outbound.WAITING, not_before__lte=timezone.now())
    waiting = {
        "screen": (messages.filter(status=Message.Status.RECEIVED), "created_at"),
        "dispatch": (messages.filter(status=Message.Status.SCREENED), "created_at"),
        "deliver_urgent": (due.filter(kind__in=Outbound.OVERTAKING), "not_before"),
        "deliver": (due.exclude(kind__in=[*Outbound.OVERTAKING, Outbound.Kind.COMMAND]), "not_before"),
        "commands": (Outbound.objects.filter(status__in=Outbound.WAITING, kind=Outbound.Kind.COMMAND), "created_at"),
    }
    for name, (rows, since) in waiting.items():
        aggregates = rows.aggregate(length=Count("id"), oldest=Min(since))
        yield name, aggregates["length"], aggregates["oldest"]


def _build_metric_family(kind: type, name: str, description: str, label: str, values: dict[str, float]) -> Metric:
    family = kind(f"propflow_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        queues, now = list(_iter_queue_stats()), timezone.now()
        ages = {name: (now - (oldest or now)).total_seconds() for name, _, oldest in queues}
        yield _build_metric_family(
            GaugeMetricFamily, "queue_age_seconds", "How long the oldest entry has waited.", "queue", ages
        )
        lengths: dict[str, float] = {name: length for name, length, _ in queues}
        yield _build_metric_family(GaugeMetricFamily, "queue_length", "Entries waiting.", "queue", lengths)

        totals = _compute_totals(DecisionCounter.objects.first() or DecisionCounter())
        rungs: dict[str, float] = {rung: totals[f"rung:{rung}"] for rung in Rung.values}
        yield _build_metric_family(
            CounterMetricFamily, "decisions", "Decisions, by the rung that decided.", "rung", rungs
        )
        calls: dict[str, float] = {engine: totals[f"calls:{engine}"] for engine in ("rules", "local", "claude")}
        yield _build_metric_family(
            CounterMetricFamily, "model_calls", "Reasoner calls, by deciding engine.", "engine", calls
        )
        yield CounterMetricFamily("propflow_fallbacks", "Decisions made in Claude's place.", totals["fallbacks"])

        kinds = dict.fromkeys(Outbound.Kind.values, 0.0)
        kinds.update(Outbound.objects.filter(status=Outbound.Status.FAILED).values_list("kind").annotate(Count("id")))
        yield _build_metric_family(
            GaugeMetricFamily, "failed_sends", "Outbox rows that failed permanently.", "kind", kinds
        )
        components = {status.component.value: float(status.ok) for status in list_component_statuses()}
        yield _build_metric_family(GaugeMetricFamily, "up", "1 while a component is healthy.", "part", components)
