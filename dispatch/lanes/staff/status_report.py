"""Replies that list open work or give one order's status."""

from collections.abc import Sequence

from conversations.outbound.outbox import truncate_text
from dispatch.interpret.types import Segment
from dispatch.lanes.staff import item_resolution
from dispatch.lanes.staff.formatting import format_item_name, format_options
from dispatch.models import Reason, Target
from dispatch.plan.plate import PlateItem, get_order_queryset
from dispatch.plan.step import Step, build_maintenance_routing, build_reply_step
from dispatch.plan.turn import Turn
from dispatch.work.models import WorkOrder

MAX_SUMMARY_LENGTH = 80


def handle_status(turn: Turn, segment: Segment) -> Step:
    items = _find_requested_items(turn, segment)
    order = items[0] if len(items) == 1 and isinstance(items[0], WorkOrder) else None
    routing = build_maintenance_routing(segment, Target.REPLY, Reason.PLATE_LISTED, order)
    if order:
        return build_reply_step(
            routing,
            "staff.status",
            item=format_item_name(turn, order),
            summary=truncate_text(order.summary, MAX_SUMMARY_LENGTH),
            state=order.get_status_display().lower(),
            assignee=order.assignee or "nobody",
        )
    if items:
        template = "staff.open_there" if segment.unit_ids else "staff.plate"
        return build_reply_step(routing, template, options=format_options(turn, items))
    return build_reply_step(
        routing, "staff.none_there" if segment.unit_ids or segment.cited_order else "staff.empty_plate"
    )


def _find_requested_items(turn: Turn, segment: Segment) -> Sequence[PlateItem]:
    if segment.cited_order:
        order = item_resolution.find_cited_order(turn, segment)
        return [order] if order else []
    items = item_resolution.list_open_items(turn)
    if segment.unit_ids:
        in_units = get_order_queryset(turn.conversation).filter(
            unit__in=segment.unit_ids, property__in=turn.identity.staff_at, closed_at=None
        )
        items = list(dict.fromkeys([*(item for item in items if item.unit_id in segment.unit_ids), *in_units]))
    return item_resolution.filter_by_order_slots(segment, items) or items
