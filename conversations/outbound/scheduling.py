"""The order and timing of outbox attempts. All state is in the rows, so it applies across processes.

- A conversation's rows are sent in id order, except pages and safety replies. So are a workflow's commands.
- A row waits while a row of the same provider account with a higher priority is ready.
- A throttled row blocks the rows after it in (priority, id) order, so it gets the provider's next free slot.
- A row that is backing off after any other error blocks only its own conversation.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from conversations.channels.base import SendError
from conversations.jobs import Job, enqueue_job
from conversations.models import Outbound

Kind, Status = Outbound.Kind, Outbound.Status

SWEEP_BATCH_SIZE = 200
FOLLOW_UP_JOB_COUNT = 2  # More than 1, so concurrency grows back to the thread count after a blockage.
THROTTLE_DELAY_SECONDS = 1
# Bounded, because a rate limit may apply to one recipient only.
MAX_BLOCK_DURATION = timedelta(seconds=10)
PROBE_INTERVAL = timedelta(seconds=15)
MAX_BACKOFF_SECONDS = 900
MAX_URGENT_BACKOFF_SECONDS = 30
NO_RETRY_STATE: dict[str, Any] = {
    "throttled_until": None,
    "blocks_until": None,
    "failed_at": None,
    "retry_early": False,
    "retry_on_recovery": False,
}


def get_delivery_job(kind: str) -> Job:
    return Job.DELIVER_URGENT if kind in Outbound.OVERTAKING else Job.DELIVER


def query_sendable_rows() -> QuerySet[Outbound]:
    """Ready rows that no throttled row blocks, in send order."""
    now = timezone.now()
    blocking = Outbound.objects.filter(
        Q(priority__lt=OuterRef("priority")) | Q(priority=OuterRef("priority"), id__lt=OuterRef("id")),
        account=OuterRef("account"),
        blocks_until__gt=now,
    ).exclude(status=Status.CANCELLED)  # Other final statuses clear `blocks_until`.
    return _query_ready_rows(now).filter(~Exists(blocking)).order_by("priority", "id")


def update_if_next(row: Outbound, **fields: Any) -> bool:
    """Atomically set `fields` if `row` is unchanged since it was read, is due, and no other row must precede it."""
    now = timezone.now()
    unchanged = Q(pk=row.pk, status=row.status, lease_token=row.lease_token, attempts=row.attempts, body=row.body)
    if row.kind == Kind.COMMAND:
        related = Q(about_id=row.about_id, about_kind=row.about_kind, id__lt=row.pk)
    else:
        related = Q(conversation=row.conversation_id, id__lt=row.pk)
    if row.account:
        related |= Q(account=row.account) & (Q(priority__lt=row.priority) | Q(blocks_until__gt=now))
    # Fast path: usually no row could precede this one, and the exact query takes several times longer to build.
    has_contention = Exists(_query_active_rows(now).filter(related))
    if Outbound.objects.filter(unchanged, _build_due_filter(now), ~has_contention).update(**fields):
        return True
    if row.account and _query_ready_rows(now).filter(account=row.account, priority__lt=row.priority).exists():
        return False
    return bool(query_sendable_rows().filter(unchanged).update(**fields))


def _query_active_rows(now: datetime) -> QuerySet[Outbound]:
    """Rows that are due, in flight or backing off. Excludes rows scheduled for later."""
    return Outbound.objects.filter(Q(not_before__lte=now) | Q(attempts__gt=0), status__in=Outbound.WAITING)


def _build_due_filter(now: datetime) -> Q:
    is_due = (Q(not_before__lte=now) | Q(retry_early=True)) & (Q(throttled_until=None) | Q(throttled_until__lte=now))
    return Q(is_due, status=Status.QUEUED) | Q(status=Status.SENDING, lease_expires_at__lte=now)


def _query_ready_rows(now: datetime) -> QuerySet[Outbound]:
    """Rows that are due and have no active predecessor in their conversation or workflow."""
    earlier = _query_active_rows(now).filter(id__lt=OuterRef("id"))
    in_conversation = earlier.filter(conversation=OuterRef("conversation")).exclude(kind__in=Outbound.OVERTAKING)
    in_workflow = earlier.filter(kind=Kind.COMMAND, about_id=OuterRef("about_id"), about_kind=OuterRef("about_kind"))
    return Outbound.objects.filter(
        _build_due_filter(now),
        Q(kind__in=Outbound.OVERTAKING)
        | (Q(kind=Kind.COMMAND) & ~Exists(in_workflow))
        | (~Q(kind=Kind.COMMAND) & ~Exists(in_conversation)),
        status__in=Outbound.WAITING,  # Repeats the condition of the partial index `outbound_send_order`.
    )


def iter_due_outbound() -> Iterator[tuple[Job, int]]:
    """Yield (job, row id) for the sendable rows: messages in send order, then workflow commands."""
    sendable = query_sendable_rows()
    commands = sendable.filter(kind=Kind.COMMAND).order_by("not_before", "id")
    # During a Temporal outage only one command is retried at a time, which keeps the workers free for messages.
    in_flight = Outbound.objects.filter(kind=Kind.COMMAND, status=Status.SENDING, lease_expires_at__gt=timezone.now())
    for rows in (
        sendable.exclude(kind=Kind.COMMAND)[:SWEEP_BATCH_SIZE],
        commands.filter(attempts=0)[:SWEEP_BATCH_SIZE],
        commands.filter(attempts__gt=0).exclude(Exists(in_flight))[:1],
    ):
        yield from ((get_delivery_job(kind), pk) for kind, pk in rows.values_list("kind", "id"))


def enqueue_next_rows(previous: Outbound, *, is_sent: bool) -> None:
    """Enqueue jobs for rows that may have been waiting for the attempt on `previous`."""
    if previous.kind == Kind.COMMAND:
        if not is_sent:
            return
        # A sent command shows that Temporal is available, so commands that failed earlier can follow.
        scope = Q(kind=Kind.COMMAND) & (Q(about_id=previous.about_id) | Q(attempts__gt=0))
    else:
        scope = Q(account=previous.account) if previous.account else Q(conversation=previous.conversation_id)
    # Usually nothing is waiting, and this query is much cheaper to build than `query_sendable_rows`.
    if not _query_active_rows(timezone.now()).filter(scope).exists():
        return
    if is_sent and previous.account:
        _retry_recovered_rows(previous.account)
    for kind, pk in query_sendable_rows().filter(scope).values_list("kind", "id")[:FOLLOW_UP_JOB_COUNT]:
        enqueue_job(get_delivery_job(kind), pk)


def is_attempt_counted(row: Outbound, error: SendError) -> bool:
    """Throttled attempts and early retries do not count towards the limit, unless they may have been delivered."""
    is_early = row.retry_early and row.not_before > timezone.now()
    return error.outcome_unknown or not (error.throttled or is_early)


def build_retry_fields(row: Outbound, error: SendError) -> dict[str, Any]:
    """Return the field values that schedule the next attempt after the transient `error`."""
    now = timezone.now()
    if error.throttled:
        return _build_throttle_fields(row, error, now)
    fields = NO_RETRY_STATE | {"failed_at": now}
    if not is_attempt_counted(row, error):
        return fields | {"attempts": row.attempts - 1, "retry_on_recovery": row.retry_on_recovery}
    is_urgent = row.kind in (*Outbound.OVERTAKING, Kind.COMMAND)
    delay = min(2 ** min(row.attempts, 10), MAX_URGENT_BACKOFF_SECONDS if is_urgent else MAX_BACKOFF_SECONDS)
    return fields | {"not_before": now + timedelta(seconds=delay), "retry_on_recovery": True}


def _build_throttle_fields(row: Outbound, error: SendError, now: datetime) -> dict[str, Any]:
    blocks_until = row.blocks_until or now + MAX_BLOCK_DURATION
    is_frequent = blocks_until > now or row.kind in Outbound.OVERTAKING
    delay = timedelta(seconds=THROTTLE_DELAY_SECONDS) if is_frequent else PROBE_INTERVAL
    return {
        "attempts": max(row.attempts - 1, 0),
        "throttled_until": now + max(delay, timedelta(seconds=error.retry_after)),
        "blocks_until": blocks_until if row.account else None,
        "failed_at": None,
        "retry_on_recovery": not error.retry_after and (row.retry_on_recovery or row.blocks_until is None),
    }


def _retry_recovered_rows(account: str) -> None:
    """Make the account's failed rows due. Clearing `retry_on_recovery` limits a failing recipient to one such retry."""
    now = timezone.now()
    waiting = Outbound.objects.filter(account=account, status=Status.QUEUED, retry_on_recovery=True)
    waiting.filter(blocks_until=None).update(retry_early=True, retry_on_recovery=False)
    waiting.filter(blocks_until__lte=now).update(
        throttled_until=None, blocks_until=now + MAX_BLOCK_DURATION, retry_on_recovery=False
    )


def update_schedule() -> None:
    """Periodic maintenance of the send order. The sweep calls it before `iter_due_outbound`."""
    now = timezone.now()
    _apply_priority_inheritance(now)
    _schedule_probes(now)


def _apply_priority_inheritance(now: datetime) -> None:
    """Give each row the highest priority of the rows that wait for it in its conversation."""
    ordered = _query_active_rows(now).exclude(kind__in=Outbound.OVERTAKING)
    successors = ordered.filter(
        conversation=OuterRef("conversation"), id__gt=OuterRef("id"), priority__lt=OuterRef("priority")
    )
    highest_priority = Subquery(successors.order_by("priority").values("priority")[:1])
    promotions = ordered.annotate(inherited=highest_priority).filter(Exists(successors))
    for pk, priority in promotions.values_list("id", "inherited")[:SWEEP_BATCH_SIZE]:
        Outbound.objects.filter(pk=pk).update(priority=priority)


def _schedule_probes(now: datetime) -> None:
    """Retry one row of each account with no attempt in `PROBE_INTERVAL`, to detect recovery without new traffic."""
    failed = Outbound.objects.filter(status__in=Outbound.WAITING, failed_at__isnull=False).exclude(account="")
    accounts = failed.values("account").annotate(last_failed_at=Max("failed_at"))
    for account in accounts.filter(last_failed_at__lte=now - PROBE_INTERVAL).values_list("account", flat=True):
        # The oldest failure, so that probes rotate and one failing recipient cannot hide the recovery.
        oldest = failed.filter(account=account).order_by("failed_at", "priority", "id").values("id")[:1]
        failed.filter(pk__in=oldest, status=Status.QUEUED).update(retry_early=True, retry_on_recovery=True)
