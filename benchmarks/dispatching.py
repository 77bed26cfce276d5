"""Time one dispatch against four-node LangGraph graphs on the PostgreSQL checkpointer.

A dispatch is everything between a stored message and a finished one: the screen stage, the dispatch stage, their
commits and the jobs that they publish to Redis. Dequeuing and delivery are excluded, and time in the embedding model
is reported separately. `benchmarks.graphs` describes the graphs.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import mean, median
from typing import Any
from unittest.mock import patch

from django.db import connection

from benchmarks.graphs import GraphRunner, open_graph_runner, record_writes
from benchmarks.rounds import compute_median_ratio, iter_rounds
from benchmarks.traffic import MessageKind, TrafficGenerator
from conversations.models import Message
from dispatch.models import DispatchDecision
from dispatch.nlp import embeddings, entities
from dispatch.pipeline.engine_loading import warm_up
from dispatch.pipeline.process import dispatch_conversation
from dispatch.pipeline.screen import run_message_screening
from dispatch.reasoners.local.answers import concepts

BATCH_SIZE = 15
MAX_ROUNDS = 60
SENDER_COUNT = 40  # Keeps each sender under the hourly reply limit.
Timings = dict[str, float]  # Milliseconds.


def run_benchmark(quick: bool) -> dict[str, Any]:
    traffic = TrafficGenerator(SENDER_COUNT)
    warm_up()
    assert embeddings.get_embedder(), "The embedding model did not load."
    measured: dict[str, list[Timings]] = defaultdict(list)
    graph_workload_count = 2 + len(traffic.by_state)
    with open_graph_runner(graph_workload_count * SENDER_COUNT) as graphs:
        workloads: dict[str, Callable[[], Timings]] = {
            "empty": partial(_measure_call, graphs.invoke_empty),
            "exit": partial(_measure_call, partial(graphs.invoke_empty, durability="exit")),
            **{f"graph: {kind.name}": partial(_measure_same_work, graphs, kind) for kind in traffic.by_state},
            **{kind.name: partial(_measure_dispatch, kind) for kind in (*traffic.by_state, *traffic.by_engine)},
        }
        for _ in range(SENDER_COUNT):  # Warm-up: creates every conversation and checkpoint thread.
            for workload in workloads.values():
                workload()
        connection.cursor().execute("ANALYZE")  # As autovacuum would within a minute.
        for _ in iter_rounds(MAX_ROUNDS, quick=quick):
            for name, workload in workloads.items():
                batch = [workload() for _ in range(BATCH_SIZE)]
                measured[name].append({stage: mean(times[stage] for times in batch) for stage in batch[0]})
    return _build_report(traffic, measured)


def _build_report(traffic: TrafficGenerator, measured: dict[str, list[Timings]]) -> dict[str, Any]:
    """Each reported time is the median of the per-round means."""

    def get_series(stage: str, *names: str) -> list[float]:
        return [mean(times[stage] for times in each) for each in zip(*(measured[name] for name in names), strict=True)]

    def format_stages(*names: str) -> str:
        return ", ".join(
            f"{stage} {median(get_series(stage, *names)):.2f}" for stage in ("screen", "dispatch", "embedding")
        )

    def get_graph_series(*names: str) -> list[float]:
        return get_series("total", *(f"graph: {name}" for name in names))

    names = [kind.name for kind in traffic.by_state]
    dispatch, empty, same_work = get_series("total", *names), get_series("total", "empty"), get_graph_series(*names)
    rows = [
        (label, f"{median(series):.2f} ms, {compute_median_ratio(series, dispatch):.2f} times ours", "")
        for label, series in (
            ("Empty LangGraph", empty),
            ("  with durability=exit", get_series("total", "exit")),
            ("LangGraph making the same writes", same_work),
        )
    ]
    for label, kinds in [
        ("State-resolved dispatch against the same writes, mean of two kinds", names),
        *((f"  {name}", [name]) for name in names),
    ]:
        total = get_series("total", *kinds)
        ratio = compute_median_ratio(get_graph_series(*kinds), total)
        rows.append(
            (label, f"{median(total):.2f} ms, {ratio:.2f} times as fast ({format_stages(*kinds)})", "at least 2")
        )
    for kind in traffic.by_engine:
        embedding = get_series("embedding", kind.name)
        total = [sum(pair) for pair in zip(get_series("total", kind.name), embedding, strict=True)]
        ratio = compute_median_ratio(total, [sum(pair) for pair in zip(dispatch, embedding, strict=True)])
        summary = f"{median(total):.2f} ms, {ratio:.2f} times as long ({format_stages(kind.name)})"
        rows.append((f"Local-engine dispatch of {kind.name}", summary, "at most 1.5"))
    return {
        "dispatch_vs_langgraph": compute_median_ratio(empty, dispatch),
        "dispatch_vs_langgraph_same_work": compute_median_ratio(same_work, dispatch),
        "rows": rows,
    }


def _measure_call(function: Callable[[], object]) -> Timings:
    started = time.perf_counter()
    function()
    return {"total": _get_elapsed_ms(started)}


def _measure_same_work(graphs: GraphRunner, kind: MessageKind) -> Timings:
    message = kind.send()
    writes = record_writes(message)
    timings = _measure_call(partial(graphs.invoke_with_writes, message.body, writes))
    _assert_dispatched(message, kind)
    return timings


def _assert_dispatched(message: Message, kind: MessageKind) -> None:
    decision = DispatchDecision.objects.get(trace_id=message.trace_id)
    assert decision.reason in kind.reasons and decision.model_calls == kind.model_calls, (message.body, decision.reason)
    assert Message.objects.get(pk=message.pk).status == Message.Status.DONE, f"Message {message.pk} is not DONE."


def _measure_dispatch(kind: MessageKind) -> Timings:
    message = kind.send()
    for cached_function in (embeddings._run_model_cached, entities._extract_entities_cached, concepts.parse_concepts):
        cached_function.cache_clear()  # Benchmark texts repeat, unlike real ones.
    screen, first = _measure_stage(run_message_screening, message.pk)
    dispatch, second = _measure_stage(dispatch_conversation, message.conversation_id)
    _assert_dispatched(message, kind)
    return {"total": screen + dispatch, "screen": screen, "dispatch": dispatch, "embedding": first + second}


def _measure_stage(stage: Callable[[Any], None], row_id: int | None) -> tuple[float, float]:
    """Return the milliseconds spent outside and inside the embedding model."""
    encode, model_times = embeddings.Embedder.run_model, []

    def measure_model_call(model: embeddings.Embedder, text: str) -> embeddings.Vector:
        started = time.perf_counter()
        vector = encode(model, text)
        model_times.append(_get_elapsed_ms(started))
        return vector

    with patch.object(embeddings.Embedder, "run_model", measure_model_call):
        started = time.perf_counter()
        stage(row_id)
        return _get_elapsed_ms(started) - sum(model_times), sum(model_times)


def _get_elapsed_ms(started: float) -> float:
    return (time.perf_counter() - started) * 1000
