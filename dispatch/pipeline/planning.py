"""The plan-and-commit loop that the screening and processing stages share."""

import logging
from collections.abc import Callable, Sequence

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet

from conversations.models import Conversation, Message
from dispatch.ladder import route_screened_emergency
from dispatch.lanes.clara.hand_offs import build_fallback_step
from dispatch.pipeline.commit import commit_plan
from dispatch.pipeline.leases import (
    ConversationLease,
)
from dispatch.plan.metrics import DispatchMetrics
from dispatch.plan.step import StalePlanError, Step
from dispatch.plan.turn import Turn

logger = logging.getLogger(__name__)
MAX_REPLANS = 5


def query_messages() -> QuerySet[Message]:
    return Message.objects.select_related("conversation__property")


def decide_and_commit(
    message: Message,
    metrics: DispatchMetrics,
    decide: Callable[[Turn], Sequence[Step]],
    *,
    lease: ConversationLease | None,
) -> bool:
    """Build a plan and commit it, replanning if it is stale. Return False if the message is left waiting.

    Screening passes no `lease`, because it commits ahead of the worker that holds the conversation.
    """
    assert message.conversation
    conversation, failed = message.conversation, False
    for _ in range(MAX_REPLANS):
        version = conversation.version
        try:
            turn = Turn(message, metrics, before_reasoning=lease.acquire if lease else None)
            # An exception in another rule must not turn an emergency into an ordinary hand-off.
            steps = [route_screened_emergency(turn) or build_fallback_step()] if failed else decide(turn)
            if has_work := bool(steps or turn.interpretation.segments):
                commit_plan(turn, steps, overtaking=lease is None)
            return has_work
        except StalePlanError:
            pass
        except OperationalError, InterfaceError:
            raise  # A connection error must not select the fallback lane. The sweep retries the message.
        except Exception:
            # `commit_plan` checks the version last, so a stale plan can raise another exception first.
            if lease is None or Conversation.objects.filter(pk=conversation.pk, version=version).exists():
                if failed:
                    raise
                logger.exception("A lane failed; routing the message to the default lane.")
                failed = True
        reloaded = query_messages().get(pk=message.pk)
        assert reloaded.conversation
        reloaded.text, reloaded.screening = message.text, message.screening
        message, conversation = reloaded, reloaded.conversation
        if message.status not in Message.WAITING:
            if lease:
                lease.release(conversation)
            return True
        if lease and lease.is_held_by_other_worker(conversation):
            return False
    if lease is None:
        raise StalePlanError  # An emergency must not enter the ordinary queue. The sweep screens it again.
    return False
