"""Execute scenario steps through the production pipeline on the current database."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from conversations.channels.registry import DEFAULT_CHANNEL, get_adapter, infer_channel
from conversations.inbound.inbox import InboundPackage, normalize_sender, store_inbound_message
from conversations.models import Conversation, Message, Outbound, Source, SubjectKind, Verification
from conversations.models.base import new_trace_id
from conversations.state import start_takeover
from dispatch.nlp.repair_details import extract_repair_details
from dispatch.pipeline import verification
from dispatch.pipeline.process import process_message_synchronously
from dispatch.work.models import Turnover, WorkOrder
from dispatch.work.orders import close_by_staff, lock_order
from dispatch.work.timeline import ChangeSource
from dispatch.work.turnovers import complete_turnover, request_turnover_photos, start_turnover
from dispatch.work.verification import VerificationError, rank_leases
from knowledge.edits import set_fee
from knowledge.portfolio.models import Person, Property, Unit
from propflow.evals.scenarios import (
    NEWEST_ORDER_PLACEHOLDER,
    ActionStep,
    Given,
    GivenConversation,
    GivenOrder,
    MessageStep,
    ScenarioError,
)


def _require_value[Found](found: Found | None, detail: str) -> Found:
    if found is None:
        raise ScenarioError(detail)
    return found


class StepExecutor:
    def __init__(self, source: Source = Source.REPLAY) -> None:
        self.source = source
        self.properties: Mapping[str, Property] = {each.slug: each for each in Property.objects.all()}
        self.conversation_id: int | None = None  # The conversation of the latest sender.

    def find_property(self, slug: str) -> Property:
        return _require_value(self.properties.get(slug), f"no property has the slug “{slug}”")

    def find_unit(self, slug: str, number: str) -> Unit:
        return _require_value(
            self.find_property(slug).units.filter(number=number).first(), f"{slug} has no unit “{number}”"
        )

    def find_person(self, key: str) -> Person:
        return _require_value(Person.objects.filter(key=key).first(), f"no person has the key “{key}”")

    def create_given_rows(self, given: Given) -> None:
        for order in given.work_orders:
            self._add_order(order)
        for entry in given.turnovers:
            turnover = start_turnover(self.find_unit(entry.property, entry.unit))
            if entry.prompted and (sent := request_turnover_photos(turnover, self.find_person(entry.prompted))):
                prompted_at = timezone.now() - timedelta(hours=entry.prompted_hours_ago)
                Outbound.objects.filter(pk=sent.pk).update(created_at=prompted_at, not_before=prompted_at)

    def _add_order(self, given: GivenOrder) -> None:
        if WorkOrder.objects.filter(pk=given.number).exists():
            raise ScenarioError(f"work order {given.number} is given twice")
        opened = timezone.now() - timedelta(hours=given.age_hours)
        WorkOrder.objects.create(
            number=given.number,
            property=self.find_property(given.property),
            unit=self.find_unit(given.property, given.unit) if given.unit else None,
            summary=given.summary[:300],
            category=extract_repair_details(given.summary).category,
            reporter=self.find_person(given.reporter) if given.reporter else None,
            assignee=self.find_person(given.assignee) if given.assignee else None,
            status=given.status,
            question=given.awaiting_resident,
            created_at=opened,
            updated_at=opened,
            done_at=opened if given.status == WorkOrder.Status.DONE else None,
            closed_at=opened if given.status == WorkOrder.Status.CLOSED else None,
        )

    def restore_conversation(self, state: GivenConversation, first: MessageStep) -> None:
        property, now = self.find_property(first.to), timezone.now()
        conversation = Conversation(
            property=property, channel=first.channel, address=self._resolve_sender_address(first)
        )
        conversation.authenticated = first.is_authenticated
        if state.work_order:
            order = _require_value(
                WorkOrder.objects.filter(pk=state.work_order).first(),
                "given.thread.work_order is not in given.work_orders",
            )
            conversation.context_kind, conversation.context_id = SubjectKind.WORK_ORDER, order.pk
        elif state.turnover:
            turnover = start_turnover(self.find_unit(first.to, state.turnover))
            conversation.context_kind, conversation.context_id = SubjectKind.TURNOVER, turnover.pk
        conversation.context_bound_at = now if conversation.context_id else None
        conversation.save()
        if state.claiming:
            due = now + timedelta(hours=property.response_hours)
            conversation.verifications.create(property=property, status=Verification.Status.PENDING, due_at=due)

    def send_message(self, step: MessageStep) -> Message | None:
        """Store and process the message. Return None if it is a duplicate delivery."""
        property, sender = self.find_property(step.to), self._resolve_sender_address(step)
        recipient = get_adapter(step.channel).get_property_address(property)
        message = store_inbound_message(
            InboundPackage(
                channel=step.channel,
                source=self.source,
                external_id=f"{step.channel}:{step.id or new_trace_id()}",
                sender=sender,
                recipient=recipient or property.slug,
                property_id=property.pk,
                body=step.body,
                subject=step.subject,
                photos=[""] * step.images,
                headers=step.headers,
                hint=step.hint.get("domain", ""),
                authenticated=step.is_authenticated,
            )
        )
        if message:
            self.conversation_id = message.conversation_id
            process_message_synchronously(message)
        return message

    def _resolve_sender_address(self, step: MessageStep) -> str:
        could_be_address = "@" in step.sender or any(map(str.isdigit, step.sender))
        if could_be_address and not Person.objects.filter(key=step.sender).exists():
            return normalize_sender(step.sender)
        addresses = list(self.find_person(step.sender).addresses.values_list("value", flat=True))
        channels = (
            (step.channel,) if get_adapter(step.channel).authenticates_each_message else (step.channel, DEFAULT_CHANNEL)
        )
        found = next((value for channel in channels for value in addresses if infer_channel(value) == channel), None)
        return _require_value(found, f"{step.sender} has no address for {step.channel}")

    @transaction.atomic
    def execute_action(self, step: ActionStep) -> None:
        """Execute a `do` step. It is a no-op if its verification or work order does not exist."""
        if step.do in ("confirm_verification", "reject_verification"):
            self._decide_verification(confirm=step.do == "confirm_verification")
        elif step.do == "take_over":
            start_takeover(
                Conversation.objects.get(
                    pk=_require_value(self.conversation_id, "take_over needs an earlier message step")
                ),
                None,
            )
        elif step.do == "set_fee":
            try:
                set_fee(self.find_property(step.property), step.field, step.value)
            except ValidationError as error:
                raise ScenarioError(" ".join(error.messages)) from error
        elif step.do == "close_work_order":
            orders = WorkOrder.objects.order_by("number")
            if order := (orders if step.number == NEWEST_ORDER_PLACEHOLDER else orders.filter(pk=step.number)).last():
                close_by_staff(lock_order(order.number), ChangeSource())
        else:
            open_turnovers = Turnover.objects.filter(unit=self.find_unit(step.property, step.unit), completed_at=None)
            complete_turnover(_require_value(open_turnovers.first(), f"{step.unit} has no open turnover"))

    def _decide_verification(self, *, confirm: bool) -> None:
        pending = Verification.objects.filter(status=Verification.Status.PENDING).order_by("id")
        request = pending.filter(conversation=self.conversation_id).last() or pending.last()
        if request and not confirm:
            verification.reject_claim(request, None)
        elif request and (matches := rank_leases(request)):
            with suppress(VerificationError):
                verification.confirm_claim(request, matches[0].lease, None, method=Verification.Method.OTHER)
