"""Split a stored conversation into sessions that can each be replayed from one initial state."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Prefetch, Q, QuerySet

from conversations.models import Conversation, Message, Outbound, SubjectKind, Tier
from dispatch.models import DispatchDecision
from dispatch.work.models import Turnover, WorkOrder, WorkOrderEvent
from knowledge.portfolio.models import Lease

SESSION_IDLE_TIMEOUT = timedelta(hours=12)
CLOSED_ORDER_LOOKBACK = timedelta(days=60)
MAX_ORDERS = 50


@dataclass(frozen=True)
class ConversationSession:
    conversation: Conversation
    messages: list[Message]
    opening: DispatchDecision  # The first message's decision, with the sender's identity and bound context.

    @property
    def start(self) -> datetime:
        return self.messages[0].created_at

    def get_bound_id(self, kind: SubjectKind) -> int | None:
        before = self.opening.context.get("before")
        return before[1] if before and before[0] == kind else None

    def _query_orders(self) -> QuerySet[WorkOrder]:
        return WorkOrder.objects.filter(property=self.conversation.property_id, test=self.conversation.test)

    def query_orders_opened_by(self, messages: list[Message]) -> QuerySet[WorkOrder]:
        return self._query_orders().filter(trace_id__in=[message.trace_id for message in messages])

    def list_orders(self) -> list[WorkOrder]:
        """Return the orders that the sender could refer to, excluding those opened in this session."""
        related = Q(unit=None) | Q(conversation=self.conversation)
        if person := self.opening.person_id:
            unit_ids = Lease.objects.filter(person=person).values("unit")
            related |= Q(reporter=person) | Q(assignee=person) | Q(unit__in=unit_ids)
        recent = Q(closed_at=None) | Q(closed_at__gt=self.start - CLOSED_ORDER_LOOKBACK)
        earlier = Prefetch("events", WorkOrderEvent.objects.filter(created_at__lt=self.start))
        orders = (
            self._query_orders()
            .filter(recent, created_at__lte=self.messages[-1].created_at)
            .exclude(pk__in=self.query_orders_opened_by(self.messages).values("pk"))
            .select_related("unit", "reporter", "assignee")
            .prefetch_related(earlier)
            .order_by("-number")
        )
        if self.opening.tier == Tier.STAFF:
            related |= Q(closed_at=None) | Q(closed_at__gt=self.start)
        found = [
            *orders.filter(related)[:MAX_ORDERS],
            *orders.filter(pk=self.get_bound_id(SubjectKind.WORK_ORDER) or 0),
        ]
        return sorted(set(found), key=lambda order: order.number)

    def list_turnovers(self) -> list[Turnover]:
        if self.opening.tier not in (Tier.STAFF, Tier.HANDYMAN, Tier.VENDOR):
            return []
        turnovers = Turnover.objects.filter(property=self.conversation.property_id, test=self.conversation.test)
        still_open = Q(completed_at=None) | Q(completed_at__gt=self.start)
        return list(turnovers.filter(still_open, created_at__lte=self.start).select_related("unit").order_by("id"))


def split_into_sessions(conversation: Conversation, messages: list[Message]) -> Iterator[ConversationSession]:
    """Start a new session after `SESSION_IDLE_TIMEOUT`, a change of sender, or an unsolicited outbound update."""
    first_decisions = DispatchDecision.objects.filter(conversation_id=conversation.pk, position=0)
    decisions = {each.trace_id: each for each in first_decisions.defer("ladder", "candidates")}
    updates = conversation.outbound.filter(kind=Outbound.Kind.UPDATE, in_reply_to=None)
    update_times = sorted(updates.values_list("created_at", flat=True), reverse=True)
    current: ConversationSession | None = None
    for message in messages:
        if not (decision := decisions.get(message.trace_id)):
            continue
        last = current.messages[-1].created_at if current else message.created_at
        received_update = False
        while update_times and update_times[-1] <= message.created_at:
            received_update |= update_times.pop() > last
        same_sender = current and decision.person_id == current.opening.person_id
        if current and same_sender and not received_update and message.created_at - last <= SESSION_IDLE_TIMEOUT:
            current.messages.append(message)
            continue
        if current:
            yield current
        current = ConversationSession(conversation, [message], decision)
    if current:
        yield current
