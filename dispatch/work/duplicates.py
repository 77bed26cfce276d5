"""Duplicate detection for a report whose unit's orders no engine has seen."""

from dispatch.nlp.order_matching import match_orders
from dispatch.work.models import WorkOrder


def find_duplicate_order(description: str, orders: list[WorkOrder]) -> WorkOrder | None:
    unfinished = {order.number: order for order in orders if order.status in order.UNFINISHED}
    match = match_orders(description, [(number, order.summary) for number, order in unfinished.items()])
    return unfinished.get(match.number or 0)
