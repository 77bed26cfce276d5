"""Statistics for the decision list, computed from its most recent rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from statistics import fmean, median
from typing import Any

from django.db.models import QuerySet

from dispatch.models import DispatchDecision, Reason, Rung
from propflow.dashboard.ui.charts import DayChart

SAMPLE_SIZE = 2000
CHART_DAYS = 14
COLUMNS = ("pk", "created_at", "position", "rung", "reason", "model_calls", "cost", "latency_ms", "fell_back")
METRICS: list[tuple[str, str, Callable[[Any], float]]] = [
    ("Model calls per message", "{:.2f}", lambda row: row.model_calls),
    ("Cost per message", "${:.4f}", lambda row: row.cost),
    ("Fail-open rate", "{:.1%}", lambda row: row.reason in (Reason.FAIL_OPEN, Reason.KEPT_CRASHING)),
]


def sample_decisions(decisions: QuerySet[DispatchDecision]) -> list[Any]:
    return list(decisions.order_by("-pk").values_list(*COLUMNS, named=True)[:SAMPLE_SIZE])


def compute_statistics(rows: Sequence[Any]) -> dict[str, Any] | None:
    # Per-message totals are stored on the row with position 0.
    messages = [row for row in rows if row.position == 0]
    if not messages:
        return None
    rungs = Counter(row.rung for row in messages)
    return {
        "messages": len(messages),
        "rungs": [(rung.label, rungs[rung.value]) for rung in Rung],
        "metrics": [_compute_metric(messages, *metric) for metric in METRICS],
        "median_ms": median(row.latency_ms for row in messages),
        "fell_back": sum(bool(row.fell_back) for row in messages),
    }


def _compute_metric(
    messages: Sequence[Any], title: str, value_format: str, get_value: Callable[[Any], float]
) -> dict[str, Any]:
    by_day: dict[date, list[float]] = defaultdict(list)
    for row in messages:
        by_day[row.created_at.date()].append(get_value(row))
    days = [max(by_day) - timedelta(days=days_ago) for days_ago in reversed(range(CHART_DAYS))]
    means = [fmean(by_day.get(day, [0])) for day in days]
    chart = DayChart("By day", days, title, means, format=value_format) if any(means) else None
    return {"title": title, "overall": value_format.format(fmean(map(get_value, messages))), "chart": chart}
