"""Run scenarios on a temporary database, and build each step's result from the stored rows."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

import time_machine
from django.apps import apps
from django.db import connections, transaction
from django.db.models import Model
from django.db.utils import ConnectionHandler

from conversations import jobs
from conversations.identity import query_verifications
from conversations.models import Conversation, HandOff, HandOffItem, Outbound, SubjectKind, Verification
from dispatch.enums import EmergencyKind
from dispatch.models import DispatchDecision, Rung, Target
from dispatch.pipeline.scheduled_jobs import run_due_work
from dispatch.work.models import Emergency, FiledPhoto, Turnover, WorkOrder
from dispatch.work.tours import find_upcoming_tour
from knowledge.portfolio.models import Property
from propflow.evals.queued_messages import serialize_queued_messages
from propflow.evals.scenarios import STEP_INTERVAL, ActionStep, MessageStep, Scenario, ScenarioError, WaitStep
from propflow.evals.step_executor import StepExecutor

StepResult = dict[str, Any]
TRACKED_MODELS: tuple[type[Model], ...] = (DispatchDecision, HandOffItem, FiledPhoto)
REPORTED_VERIFICATION_STATUSES = (
    Verification.Status.PENDING,
    Verification.Status.CONFIRMED,
    Verification.Status.REJECTED,
)


@contextmanager
def use_temporary_database() -> Iterator[None]:
    """Replace this thread's default connection with an empty in-memory SQLite database."""
    original_connection = connections["default"]
    connections["default"] = ConnectionHandler(
        {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    )["default"]
    try:
        # Create tables from the models. SQLite migrations rebuild a table for each added constraint, which is slow.
        with connections["default"].schema_editor() as editor:
            for model in apps.get_models():
                editor.create_model(model)
        yield
    finally:
        connections["default"] = original_connection


def replay_scenario(
    scenario: Scenario, inspect: Callable[[MessageStep | ActionStep, StepResult], None] | None = None
) -> list[StepResult]:
    """Return one result for each message or `do` step, then roll back.

    `inspect` is called with each result before the rollback. This patches the process-wide clock, so never call it
    in a server.
    """
    with transaction.atomic(), jobs.disable_jobs(), time_machine.travel(scenario.start, tick=False) as clock:
        executor, lines, location = StepExecutor(), [], "given"
        try:
            executor.create_given_rows(scenario.given)
            first = next((step for step in scenario.steps if isinstance(step, MessageStep)), None)
            if scenario.given.thread and first:
                executor.restore_conversation(scenario.given.thread, first)
            known_orders = set(WorkOrder.objects.values_list("number", flat=True))
            for index, step in enumerate(scenario.steps):
                location = f"step {index}"
                if isinstance(step, WaitStep):
                    clock.shift(timedelta(hours=step.wait_hours))
                    run_due_work()
                else:
                    lines.append(
                        {"scenario": scenario.id, "step": index, **_execute_step(executor, step, known_orders)}
                    )
                    if inspect:
                        inspect(step, lines[-1])
                clock.shift(STEP_INTERVAL)
        except ScenarioError as error:
            raise scenario.build_error(location, error) from error
        transaction.set_rollback(True)
    return lines


def _execute_step(executor: StepExecutor, step: MessageStep | ActionStep, known_orders: set[int]) -> StepResult:
    last_ids = {model: getattr(model._default_manager.order_by("-id").first(), "pk", 0) for model in TRACKED_MODELS}
    previous_bodies = dict(Outbound.objects.values_list("pk", "body"))
    if isinstance(step, MessageStep):
        executor.send_message(step)
    else:
        executor.execute_action(step)
    stored: list[list[Any]] = [
        list(model._default_manager.filter(pk__gt=last_ids[model]).order_by("id")) for model in TRACKED_MODELS
    ]
    decisions, handed_off, photos = stored
    # An order opened by a scheduled job during a wait is reported in the next result.
    created = list(WorkOrder.objects.exclude(number__in=known_orders).order_by("number"))
    known_orders.update(order.number for order in created)
    conversation = Conversation.objects.filter(pk=executor.conversation_id or 0).first()
    return {
        "persona": decisions[0].tier if decisions else None,
        "routings": [_serialize_routing(decision) for decision in decisions],
        "emergency": next(filter(None, map(_get_emergency_kind, decisions)), None),
        "created": [
            {"number": order.number, "unit": order.unit.number if order.unit else None, "priority": order.priority}
            for order in created
        ],
        "photos": [
            {"kind": kind, "ref": ref, "count": count}
            for (kind, ref), count in Counter(map(_get_photo_target, photos)).items()
        ],
        "active_context": _serialize_context(conversation),
        "handoff": _get_hand_off_reason(handed_off),
        "verification": _get_verification_status(conversation),
        **serialize_queued_messages(conversation, previous_bodies),
        "work_orders": [
            _serialize_order(order)
            for order in WorkOrder.objects.select_related("assignee", "property").order_by("number")
        ],
        "tour": _format_tour_start(conversation),
        "unacknowledged": Emergency.objects.filter(sure=True, acknowledged_at=None).count(),
        "model_calls": sum(decision.model_calls for decision in decisions),
    }


def _format_local_time(property: Property, moment: datetime | None) -> str | None:
    return property.local(moment).strftime("%Y-%m-%dT%H:%M") if moment else None


def _serialize_order(order: WorkOrder) -> StepResult:
    return {
        "number": order.number,
        "status": order.status,
        "priority": order.priority,
        "assignee": order.assignee.key if order.assignee else None,
        "may_enter": order.may_enter,
        "visit_at": _format_local_time(order.property, order.visit_at),
    }


def _format_tour_start(conversation: Conversation | None) -> str | None:
    tour = find_upcoming_tour(conversation) if conversation else None
    return _format_local_time(tour.property, tour.starts_at) if tour else None


def _serialize_routing(decision: DispatchDecision) -> StepResult:
    keys = ("domain", "target", "work_order", "confidence", "reason", "intent_chunk")
    return {key: getattr(decision, key) for key in keys}


def _get_emergency_kind(decision: DispatchDecision) -> str | None:
    kind = decision.intent_chunk.rpartition(", ")[2]
    is_sure = decision.rung == Rung.SAFETY and decision.target == Target.ESCALATE
    return kind if is_sure and kind in EmergencyKind.values else None


def _get_photo_target(filed: FiledPhoto) -> tuple[str, str]:
    return (
        (SubjectKind.TURNOVER, filed.turnover.unit.number)
        if filed.turnover
        else (SubjectKind.WORK_ORDER, str(filed.order_id))
    )


def _serialize_context(conversation: Conversation | None) -> StepResult | None:
    context = conversation.active_context if conversation else None
    if context is None:
        return None
    ref = Turnover.objects.get(pk=context.id).unit.number if context.kind == SubjectKind.TURNOVER else str(context.id)
    return {"kind": context.kind, "ref": ref}


def _get_hand_off_reason(items: list[HandOffItem]) -> str | None:
    reason = next((item.hand_off.reason for item in reversed(items) if item.trace_id), None)
    return HandOff.Reason.OTHER if reason == HandOff.Reason.FOLLOW_UP else reason


def _get_verification_status(conversation: Conversation | None) -> str | None:
    verification = query_verifications(conversation).order_by("id").last() if conversation else None
    return verification.status if verification and verification.status in REPORTED_VERIFICATION_STATUSES else None
