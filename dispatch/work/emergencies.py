"""Emergency services shared by the lane and the dashboard. Callers hold the property's lock."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from conversations.due_rows import process_due_rows
from conversations.models import Conversation, Verification
from dispatch.enums import Category, EmergencyKind
from dispatch.work import emergency_state, paging
from dispatch.work.models import Emergency, WorkOrder, WorkOrderEvent
from dispatch.work.orders import add_note, assign_order, edit_order, open_order
from dispatch.work.photos import link_message_photos
from dispatch.work.timeline import ChangeSource
from dispatch.work.visits import accept_order, decline_order
from knowledge.portfolio.models import Unit
from knowledge.portfolio.staff_queries import get_on_call_staff

CATEGORY_BY_KIND: dict[str, Category] = dict.fromkeys(EmergencyKind.values, Category.SAFETY) | {
    EmergencyKind.FLOOD: Category.PLUMBING,
    EmergencyKind.SEWAGE: Category.PLUMBING,
    EmergencyKind.NO_HEAT: Category.HVAC,
    EmergencyKind.ELECTRICAL: Category.ELECTRICAL,
}


def open_emergency_order(
    conversation: Conversation,
    kind: str,
    description: str,
    source: ChangeSource,
    *,
    unit_id: int | None,
    default_category: Category = Category.SAFETY,
) -> WorkOrder:
    return open_order(
        conversation.property,
        description,
        source,
        unit_id=unit_id,
        category=CATEGORY_BY_KIND.get(kind, default_category),
        priority=WorkOrder.Priority.EMERGENCY,
        conversation=conversation,
        assignee=next(iter(get_on_call_staff(conversation.property)), None),
        test=conversation.test,
    )


def page_for_order(order: WorkOrder, source: ChangeSource) -> bool:
    """Page for an order that staff made an emergency. False if no staff member is reachable."""
    if order.emergencies.filter(sure=True, acknowledged_at=None).exists():
        return True
    reports = order.events.filter(kind=WorkOrderEvent.Kind.OPENED, message__conversation__property=order.property_id)
    message = opened.message if (opened := reports.first()) else None
    emergency = Emergency.objects.create(
        property=order.property,
        conversation=message.conversation if message else None,
        message=message,
        kind=Emergency.BY_STAFF,
        sure=True,
        order=order,
        last_reported_at=timezone.now(),
        test=order.test,
    )
    return paging.page_staff(emergency, source)


def acknowledge_emergencies(emergencies: Sequence[Emergency], source: ChangeSource) -> None:
    """Record `source.actor` as the responder, and assign them each order that nobody has accepted."""
    emergency_state.mark_acknowledged(emergencies, source)
    for order in _list_orders(emergencies):
        if order.status == WorkOrder.Status.OPEN and source.actor:
            assign_order(order, source.actor, source)
            accept_order(order, "Acknowledged the page", source)


def record_refusal(emergencies: Sequence[Emergency], text: str, source: ChangeSource) -> None:
    """`source.actor` refuses a page or withdraws an acknowledgement. The next person is paged now."""
    emergency_state.resume_paging(emergencies, source, refuser=source.actor)
    for order in _list_orders(emergencies):
        if order.assignee == source.actor:
            decline_order(order, text, source)
        else:
            add_note(order, text, source)


def _list_orders(emergencies: Sequence[Emergency]) -> list[WorkOrder]:
    return list(
        WorkOrder.objects.filter(pk__in=[each.order_id for each in emergencies if each.order_id]).order_by("number")
    )


def set_emergency_unit(emergency: Emergency, unit_id: int, text: str, source: ChangeSource) -> None:
    """Give the order its unit, and send the reporter's `text` to the responder without the digest delay."""
    assert emergency.order
    edit_order(emergency.order, source, unit=Unit.objects.get(pk=unit_id))
    paging.forward_emergency_update(emergency, text, source, delay=timedelta())


def schedule_next_page_rounds() -> None:
    """Scheduled job: repeat the pages of every emergency that is still unacknowledged after its last page."""
    process_due_rows(paging.query_emergencies_without_scheduled_page().filter(test=False), _schedule_next_round)


def _schedule_next_round(emergency: Emergency) -> None:
    source = ChangeSource(trace_id=emergency.message.trace_id if emergency.message else "")
    if emergency.order and emergency.order.status not in WorkOrder.UNFINISHED:
        # Release 0.1.0 left an emergency unacknowledged when its order ended.
        emergency_state.end_emergencies([emergency], source)
    else:
        paging.PageSchedule(emergency, source.trace_id).refresh()


def dismiss_possible_emergency(flag: Emergency, source: ChangeSource) -> None:
    """Notifies nobody and changes no work order."""
    flag.acknowledged_at, flag.acknowledged_by = timezone.now(), source.actor
    flag.save(update_fields=["acknowledged_at", "acknowledged_by"])


def find_order_for_flag(flag: Emergency) -> WorkOrder | None:
    """The unfinished order for a possible emergency, including one opened later from its held message."""
    if flag.order and flag.order.status in WorkOrder.UNFINISHED:
        return flag.order
    if flag.message is None:
        return None
    # A held request's order references the claim's last message, or the answer to Clara's question.
    claims = Verification.objects.filter(held=flag.message)
    held_ids = Verification.objects.filter(pk__in=claims).values("held")
    quotes_message = Q(message__conversation=flag.conversation, text__contains=flag.message.text)
    events = WorkOrderEvent.objects.filter(
        Q(message=flag.message) | Q(message__in=held_ids) | quotes_message,
        created_at__gte=flag.message.created_at,
        order__property=flag.property_id,
    )
    # One claim can open several orders: prefer the one that was opened with this message's text.
    text = flag.message.text
    ranked = sorted(events.select_related("order"), key=lambda event: not (event.text in text or text in event.text))
    orders = (event.order.merged_into or event.order for event in ranked if event.text)
    return next((order for order in orders if order.status in WorkOrder.UNFINISHED), None)


def raise_possible_emergency(flag: Emergency, unit_id: int | None, source: ChangeSource) -> bool:
    """Make `flag` a sure emergency, even if it was dismissed. False if no staff member is reachable."""
    assert flag.conversation and flag.message  # Only a message creates a flag.
    if order := find_order_for_flag(flag):
        edit_order(order, source, priority=WorkOrder.Priority.EMERGENCY)
    else:
        sender = flag.conversation.person
        report_source = ChangeSource(sender, flag.message, flag.message.trace_id)
        order = open_emergency_order(flag.conversation, flag.kind, flag.message.text, report_source, unit_id=unit_id)
        link_message_photos(order, [flag.message], sender)
    add_note(order, "Raised from a possible emergency.", source)
    flag.sure, flag.order, flag.last_reported_at = True, order, timezone.now()
    flag.acknowledged_at = flag.acknowledged_by = None
    flag.save()
    return paging.page_staff(flag, source)
