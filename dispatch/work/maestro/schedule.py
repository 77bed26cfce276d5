"""Computes an order's next action and its due time from the order and its events. Read-only."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from enum import StrEnum

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from conversations.outbound.outbox import compute_earliest_send_time
from dispatch.work.maestro.types import HOUR, Timeouts
from dispatch.work.models import WorkOrder, WorkOrderEvent

Kind = WorkOrderEvent.Kind
Status = WorkOrder.Status
URGENT_TIMEOUT_FACTOR = 1 / 8  # Scales the inactivity timeouts of urgent and emergency orders.
ASSIGNMENT_EVENT_KINDS = (Kind.OPENED, Kind.ASSIGNED)
NON_PROGRESS_EVENT_KINDS = (Kind.NOTE, Kind.EDITED, Kind.NUDGED, Kind.STALLED)


class Action(StrEnum):
    BRIEF = "brief_assignee"
    NUDGE_TECHNICIAN = "nudge_technician"
    NUDGE_RESIDENT = "nudge_resident"
    ESCALATE = "escalate"
    ASK_IF_FIXED = "ask_if_fixed"
    CLOSE = "close"


@dataclass(frozen=True)
class ScheduledAction:
    action: Action
    due_at: datetime
    event: WorkOrderEvent | None = None  # The event that the action announces.


def build_workflow_id(order: int, round_number: int) -> str:
    return f"{settings.TEMPORAL_TASK_QUEUE}-wo-{order}-round-{round_number}"


def get_configured_timeouts() -> Timeouts:
    field_names = [field.name for field in fields(Timeouts)]
    if any(name not in field_names or hours <= 0 for name, hours in settings.MAESTRO_HOURS.items()):
        raise ImproperlyConfigured(f"MAESTRO_HOURS takes positive hours for {', '.join(field_names)}.")
    return Timeouts(**{name: hours * HOUR for name, hours in settings.MAESTRO_HOURS.items()})


def get_order_stage(order: WorkOrder) -> str:
    return "stalled" if order.stalled_at else "awaiting_resident" if order.question else order.status


def compute_next_action(order: WorkOrder, timeouts: Timeouts) -> ScheduledAction | None:
    """None when the order has ended, or was escalated to the PM."""
    if not order.is_active:
        return None
    newest_first = list(order.events.defer("text").order_by("-id"))
    if order.status == Status.DONE:
        return _schedule_completion_action(order, newest_first, timeouts)
    assignment = next((event for event in newest_first if event.kind in ASSIGNMENT_EVENT_KINDS), None)
    if assignment and not assignment.announced_at:
        return ScheduledAction(Action.BRIEF, timezone.now(), assignment)
    return None if order.stalled_at else _schedule_inactivity_action(order, newest_first, timeouts)


def _schedule_completion_action(
    order: WorkOrder, newest_first: list[WorkOrderEvent], timeouts: Timeouts
) -> ScheduledAction:
    completion = next((event for event in newest_first if event.kind in (Kind.DONE, Kind.CONFIRMED)), None)
    if completion and completion.kind == Kind.DONE and not completion.announced_at:
        return ScheduledAction(Action.ASK_IF_FIXED, compute_earliest_send_time(order.property), completion)
    asked_at = (completion.announced_at or completion.created_at) if completion else order.updated_at
    return ScheduledAction(Action.CLOSE, asked_at + timedelta(seconds=timeouts.close))


def _schedule_inactivity_action(
    order: WorkOrder, newest_first: list[WorkOrderEvent], timeouts: Timeouts
) -> ScheduledAction:
    """One reminder to the party whose reply is pending, then escalation to the PM."""
    is_routine = order.priority == WorkOrder.Priority.ROUTINE
    since, was_nudged = _get_inactivity_start(order, newest_first)
    if is_routine:
        since = compute_earliest_send_time(order.property, since)  # Quiet hours delayed the message until then.
    if was_nudged:
        action, seconds = Action.ESCALATE, timeouts.escalate
    elif order.question:
        action, seconds = Action.NUDGE_RESIDENT, timeouts.answer
    elif order.status == Status.SCHEDULED and order.visit_at:
        action, seconds, since = Action.NUDGE_TECHNICIAN, timeouts.after_visit, max(since, order.visit_at)
    else:
        action, seconds = Action.NUDGE_TECHNICIAN, timeouts.accept if order.status == Status.OPEN else timeouts.finish
    due_at = max(since + timedelta(seconds=seconds * (1 if is_routine else URGENT_TIMEOUT_FACTOR)), timezone.now())
    if is_routine or action == Action.NUDGE_RESIDENT:
        # Deferred here and not in the outbox, so that a reply during quiet hours cancels the reminder.
        due_at = compute_earliest_send_time(order.property, due_at)
    return ScheduledAction(action, due_at)


def _get_inactivity_start(order: WorkOrder, newest_first: list[WorkOrderEvent]) -> tuple[datetime, bool]:
    """When the current timeout started, and whether a reminder started it. Only the assignee's notes reset it."""
    for event in newest_first:
        if event.kind == Kind.NUDGED:
            return event.created_at, True
        is_assignee_note = event.kind == Kind.NOTE and event.actor_id and event.actor_id == order.assignee_id
        if event.kind not in NON_PROGRESS_EVENT_KINDS or (is_assignee_note and not order.question):
            return event.announced_at or event.created_at, False
    return order.created_at, False
