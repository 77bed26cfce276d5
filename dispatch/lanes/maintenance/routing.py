"""Selection of the work order that a resident's segment is about."""

from collections.abc import Sequence
from dataclasses import replace

from conversations.outbound.outbox import truncate_text
from dispatch.enums import Decider
from dispatch.interpret.types import Audience, Intent, QuestionKind, Segment
from dispatch.lanes.clara.hand_offs import build_office_step
from dispatch.lanes.maintenance import create_order, troubleshooting, update_order
from dispatch.lanes.maintenance.status import build_status_step
from dispatch.models import Reason, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Step, build_maintenance_routing, build_question_step, build_reply_step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template
from dispatch.replies.formatting import format_numbered_list
from dispatch.work.duplicates import find_duplicate_order
from dispatch.work.models import WorkOrder

MAX_OPTION_LENGTH = 50
DESCRIPTIVE_INTENTS = (Intent.REPORT, Intent.VAGUE_REPORT, Intent.FOLLOW_UP, Intent.STILL_BROKEN)


def handle_repair(turn: Turn, segment: Segment) -> Step | None:
    if not turn.identity.homes:  # The verification lane handles an unknown sender's repair.
        return None
    if segment.audience == Audience.OFFICE and segment.intent == Intent.FOLLOW_UP:
        return build_office_step(segment)
    if troubleshooting.is_about_quick_fix(turn, segment):
        return troubleshooting.handle_result(
            turn, replace(segment, yes_no=segment.intent in update_order.ENDING_INTENTS)
        )
    if not _is_description_for_held_report(turn, segment):
        return _route_to_order(turn, segment)
    step = _route_to_order(turn, create_order.combine_reports([segment, *turn.held_segments]))
    return replace(step, resolves_question=step.routing.reason != Reason.NO_CANDIDATE)


def _is_description_for_held_report(turn: Turn, segment: Segment) -> bool:
    """Whether `segment` supplies the description that held messages lack."""
    if segment is not turn.interpretation.segments[0] or segment.intent not in DESCRIPTIVE_INTENTS:
        return False
    is_descriptive = all(held.intent in DESCRIPTIVE_INTENTS for held in turn.held_segments)
    return bool(
        turn.get_pending_question(QuestionKind.DETAILS)
        or (is_descriptive and turn.get_pending_question(QuestionKind.WHICH_ORDER))
    )


def handle_own_home(turn: Turn, segment: Segment) -> Step | None:
    """Handle a repair in the home of a member of staff. An engine sees their jobs and not their home's orders."""
    home_ids = {home.unit_id for home in turn.identity.homes}
    if segment.decided_by == Decider.CONFIRMATION and any(segment.work_order == each.pk for each in turn.home_orders):
        return handle_repair(turn, segment)
    if segment.intent != Intent.REPORT or not home_ids.intersection(segment.unit_ids):
        return None
    if not home_ids.issuperset(segment.unit_ids):
        return None
    duplicate = find_duplicate_order(segment.text, turn.active_orders)
    return handle_repair(turn, replace(segment, work_order=duplicate.number if duplicate else None, unsure_between=()))


def _route_to_order(turn: Turn, segment: Segment) -> Step:
    orders = {order.number: order for order in turn.home_orders}
    if order := orders.get(segment.work_order or 0) or _find_order_from_same_call(turn, segment):
        return update_order.build_update_step(turn, segment, order, _get_reason(turn, segment, order))
    if segment.cited_order and segment.intent != Intent.REPORT:
        return _build_unknown_order_step(segment)
    if candidates := [orders[number] for number in segment.unsure_between if number in orders]:
        return _route_among_orders(turn, segment, candidates)
    if segment.intent == Intent.REPORT:
        return troubleshooting.build_suggestion_step(turn, segment) or create_order.build_report_step(turn, segment)
    return _route_without_order(turn, segment)


def _build_unknown_order_step(segment: Segment) -> Step:
    """The cited order may be mistyped or long closed, so a segment that describes a problem is also handed off."""
    if segment.intent not in DESCRIPTIVE_INTENTS:
        routing = build_maintenance_routing(segment, Target.ASK, Reason.NO_CANDIDATE)
        return build_reply_step(routing, "repairs.not_your_number")

    def apply_effect(context: EffectContext) -> None:
        context.append_reply("repairs.not_your_number")
        build_office_step(segment).effect(context)

    return Step(build_maintenance_routing(segment, Target.ESCALATE, Reason.NO_CANDIDATE), apply_effect)


def _get_reason(turn: Turn, segment: Segment, order: WorkOrder) -> Reason:
    if segment.cited_order:
        return Reason.NAMED_NUMBER
    if segment.category:
        return Reason.MATCHED_PROBLEM
    return Reason.BOUND_CONTEXT if order.ref == turn.get_active_context() else Reason.ONLY_CANDIDATE


def _find_order_from_same_call(turn: Turn, segment: Segment) -> WorkOrder | None:
    """One call opens one order, although both the live tool and the transcript report it."""
    call_id = turn.message.call_id
    if not turn.channel.is_synchronous or not call_id or segment.intent != Intent.REPORT:
        return None
    trace_ids = set(turn.conversation.messages.filter(headers__call_id=call_id).values_list("trace_id", flat=True))
    return next((order for order in turn.active_orders if order.trace_id in trace_ids), None)


def _route_among_orders(turn: Turn, segment: Segment, orders: Sequence[WorkOrder]) -> Step:
    if segment.intent == Intent.STATUS:
        return build_status_step(turn, segment, orders)
    if segment.applies_to_all:
        return update_order.build_bulk_update_step(turn, segment, orders, Reason.SEVERAL_CANDIDATES)
    return build_which_order_step(turn, segment, orders)


def build_which_order_step(turn: Turn, segment: Segment, orders: Sequence[WorkOrder]) -> Step:
    labels = [f"{order}: {truncate_text(order.summary, MAX_OPTION_LENGTH)}" for order in orders]
    return build_question_step(
        build_maintenance_routing(segment, Target.ASK, Reason.SEVERAL_CANDIDATES),
        QuestionKind.WHICH_ORDER,
        [segment],
        render_template("repairs.which_order", turn.language, options=format_numbered_list(labels)),
        options=[order.number for order in orders],
    )


def _route_without_order(turn: Turn, segment: Segment) -> Step:
    active = turn.active_orders
    if segment.intent == Intent.STATUS:
        return build_status_step(
            turn, segment, active or [each for each in turn.home_orders if not each.merged_into_id][-1:]
        )
    if active and (segment.intent in (Intent.CANCEL_REPAIR, Intent.FOLLOW_UP) or segment.rating):
        return _route_among_orders(turn, segment, active)
    if segment.intent in update_order.ENDING_INTENTS:
        routing = build_maintenance_routing(segment, Target.REPLY, Reason.NO_CANDIDATE)
        return build_reply_step(routing, "repairs.nothing_to_close")
    if segment.intent == Intent.FOLLOW_UP and not turn.message.photo_count:
        return build_office_step(segment)
    return create_order.build_details_question_step(turn, segment)
