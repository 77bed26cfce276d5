"""Leases on a message's screening and on its conversation. They exclude other workers and count crashes.

`commit_plan` makes effects happen once, with or without a lease. So a short first attempt takes no lease, and a lease
lost in a database crash costs only a retry.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from conversations.jobs import Job
from conversations.models import Conversation, Message
from conversations.models.base import new_trace_id
from conversations.state import NO_CONVERSATION_LEASE
from dispatch.plan.step import StalePlanError

CONVERSATION_LEASE_DURATION = timedelta(seconds=60)  # Longer than the slowest turn on Claude.
SCREENING_LEASE_DURATION = timedelta(seconds=20)
STALL_TIMEOUT = timedelta(seconds=2)
MAX_CRASHES = 3
INCREMENTED_CLAIM_ATTEMPTS = F("claim_attempts") + 1


def build_expired_filter(field: str) -> Q:
    return Q((field, None), (f"{field}__lte", timezone.now()), _connector=Q.OR)


def is_new_message(message: Message) -> bool:
    """Whether the message is younger than `STALL_TIMEOUT`, so the sweep cannot have retried it."""
    return timezone.now() - message.created_at < STALL_TIMEOUT


class ScreeningLease:
    """One worker's lease on the screening of `message`. Each acquisition increments `message.attempts`."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.renewed_at = timezone.now()

    def acquire(self) -> bool:
        available = self._query_current_attempt().filter(build_expired_filter("screen_expires_at"))
        self.message.attempts += 1
        expires_at = timezone.now() + SCREENING_LEASE_DURATION
        return bool(available.update(attempts=self.message.attempts, screen_expires_at=expires_at))

    def extend_expiry(self) -> None:
        """Extend the lease once half of it has elapsed. Earlier calls make no query."""
        now = timezone.now()
        if now - self.renewed_at >= SCREENING_LEASE_DURATION / 2:
            self.renewed_at = now
            self._query_current_attempt().update(screen_expires_at=now + SCREENING_LEASE_DURATION)

    def _query_current_attempt(self) -> QuerySet[Message]:
        return Message.objects.filter(pk=self.message.pk, attempts=self.message.attempts)


def has_active_conversation_lease(conversation: Conversation) -> bool:
    return conversation.claim_expires_at is not None and conversation.claim_expires_at > timezone.now()


class ConversationLease:
    """One worker's lease on a conversation, for one message. `commit_plan` releases it."""

    def __init__(self) -> None:
        self.token = ""

    def acquire(self, conversation: Conversation) -> None:
        """Raise `StalePlanError` if the conversation has changed or been leased since it was read."""
        if self.token and self.token == conversation.claim_token:
            return
        token, expires_at = new_trace_id(), timezone.now() + CONVERSATION_LEASE_DURATION
        available = Conversation.objects.filter(
            build_expired_filter("claim_expires_at"), pk=conversation.pk, version=conversation.version
        )
        if not available.update(
            claim_token=token, claim_expires_at=expires_at, claim_attempts=INCREMENTED_CLAIM_ATTEMPTS
        ):
            raise StalePlanError
        self.token = conversation.claim_token = token

    def is_held_by_other_worker(self, conversation: Conversation) -> bool:
        return has_active_conversation_lease(conversation) and conversation.claim_token != self.token

    def release(self, conversation: Conversation) -> None:
        if self.token:
            Conversation.objects.filter(pk=conversation.pk, claim_token=self.token).update(**NO_CONVERSATION_LEASE)


class Attempt(NamedTuple):
    job: Job
    crash_count: int

    def has_conflict_with(self, other: Attempt) -> bool:
        min_count, max_count = sorted((self.crash_count, other.crash_count))
        # A final attempt conflicts with any retry. Two SCREEN jobs conflict even if one is a first attempt.
        return max_count == MAX_CRASHES - 1 and (min_count > 0 or self.job == other.job == Job.SCREEN)


_active_attempts: list[Attempt] = []
_active_attempts_lock = threading.Lock()


@contextmanager
def acquire_attempt_slot(job: Job, crash_count: int) -> Iterator[bool]:
    """Yield whether the attempt may run now. If not, the sweep enqueues it again.

    A crash counts against every message in flight in the process. Isolating a final attempt from other retries ensures
    that only the message that causes the crashes is set aside.
    """
    attempt = Attempt(job, crash_count)
    with _active_attempts_lock:
        if has_slot := not any(map(attempt.has_conflict_with, _active_attempts)):
            _active_attempts.append(attempt)
    try:
        yield has_slot
    finally:
        if has_slot:
            with _active_attempts_lock:
                _active_attempts.remove(attempt)


def release_processing_leases() -> None:
    """Clear every lease but keep crash counts. Call only at start-up of a single-process deployment."""
    Conversation.objects.exclude(claim_expires_at=None).update(claim_token="", claim_expires_at=None)
    Message.objects.filter(status=Message.Status.RECEIVED).update(screen_expires_at=None)
