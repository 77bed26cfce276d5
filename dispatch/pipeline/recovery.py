"""Recovery from worker crashes and lost jobs."""

import logging
from collections.abc import Iterator

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from conversations.jobs import Job
from conversations.models import Message
from dispatch.lanes.clara.hand_offs import build_fallback_step
from dispatch.models import Reason
from dispatch.pipeline.commit import commit_plan
from dispatch.pipeline.leases import (
    STALL_TIMEOUT,
    build_expired_filter,
)
from dispatch.plan.turn import Turn

logger = logging.getLogger(__name__)
DEFERRED_KEY = "deferred"  # In `Message.screening`, while the message waits for a `SCREEN_DEFERRED` job.


@transaction.atomic
def set_aside_crashing_message(turn: Turn, *, overtaking: bool) -> None:
    logger.error("A message crashed its worker repeatedly and was quarantined.")
    commit_plan(turn, [build_fallback_step(Reason.KEPT_CRASHING)], overtaking=overtaking)
    Message.objects.filter(pk=turn.message.pk).update(status=Message.Status.SET_ASIDE)


def find_stalled_jobs() -> Iterator[tuple[Job, int]]:
    """Yield (job, row id) for work that a crash or a lost job left undone, or that is now due."""
    waiting = Message.objects.exclude(status=Message.Status.DONE).filter(created_at__lte=timezone.now() - STALL_TIMEOUT)
    unscreened = waiting.filter(build_expired_filter("screen_expires_at"), status=Message.Status.RECEIVED)
    is_deferred = Q(screening__has_key=DEFERRED_KEY)
    for job, condition in ((Job.SCREEN, ~is_deferred), (Job.SCREEN_DEFERRED, is_deferred)):
        for message_id in unscreened.filter(condition).order_by("id").values_list("id", flat=True)[:500]:
            yield job, message_id
    ready = waiting.filter(
        build_expired_filter("conversation__claim_expires_at"),
        build_expired_filter("not_before"),
        status=Message.Status.SCREENED,
    )
    for conversation_id in dict.fromkeys(ready.order_by("id").values_list("conversation_id", flat=True)[:500]):
        yield Job.DISPATCH, conversation_id
