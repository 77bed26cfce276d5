"""A resident's answers to questions about repairs, and photos that come without a description."""

from dataclasses import replace

from conversations.models import SubjectKind
from dispatch.enums import RejectionReason
from dispatch.interpret.types import Audience, Candidate, Intent, QuestionKind, Segment
from dispatch.lanes.clara.hand_offs import build_office_step
from dispatch.lanes.maintenance import create_order, update_order
from dispatch.lanes.maintenance.routing import build_which_order_step
from dispatch.models import Reason, Target
from dispatch.plan.step import Step, build_hold_step, build_maintenance_routing
from dispatch.plan.turn import Turn
from dispatch.work.models import WorkOrder

HOME_QUESTIONS = (QuestionKind.QUICK_FIX, QuestionKind.WHICH_ORDER, QuestionKind.WHICH_HOME)


def _is_acting_as_resident(turn: Turn) -> bool:
    """Whether the sender acts as a resident. On-site staff do if the subject is their own unit and not a turnover."""
    if not turn.identity.is_personnel or not turn.identity.homes:
        return bool(turn.identity.homes)
    context = turn.get_active_context()
    is_home_subject = any(order.ref == context or order.question for order in turn.active_orders)
    is_walking = context is not None and context.kind == SubjectKind.TURNOVER
    return bool(turn.get_pending_question(*HOME_QUESTIONS)) or (is_home_subject and not is_walking)


def _select_order(turn: Turn, segment: Segment, intent: Intent, order: WorkOrder) -> Segment:
    """Return `segment` with an intent and an order that the conversation's state determines."""
    candidates = tuple(
        Candidate(each.number, float(each == order), None if each == order else RejectionReason.STATE_DECIDED)
        for each in turn.active_orders
    )
    return replace(segment, intent=intent, work_order=order.number, candidates=candidates)


def _find_recent_order(turn: Turn, orders: list[WorkOrder]) -> tuple[WorkOrder, Reason] | None:
    """Return the one of `orders` that we last wrote to the sender about, or else the bound one."""
    by_ref, context = {order.ref: order for order in orders}, turn.get_active_context()
    if len(by_ref) > 1 or (by_ref and not context):
        for row in turn.get_recent_outbound():
            if order := next((each for ref, each in by_ref.items() if ref == (row.about_kind, row.about_id)), None):
                return order, Reason.BOUND_CONTEXT if order.ref == context else Reason.RECENT_OUTBOUND
    return (by_ref[context], Reason.BOUND_CONTEXT) if context in by_ref else None


def handle_photo(turn: Turn, segment: Segment) -> Step | None:
    if not turn.message.photo_count or len(turn.interpretation.segments) > 1 or not _is_acting_as_resident(turn):
        return None
    if turn.held_messages:
        routing = build_maintenance_routing(segment, Target.ASK, Reason.TOO_VAGUE)
        return build_hold_step(turn, routing, segment, "repairs.holding_photo")
    if segment.intent != Intent.OTHER and (recent := _find_recent_order(turn, turn.active_orders)):
        if segment.intent == Intent.SMALL_TALK:  # Only the photo is added, so the caption's slots do not apply.
            segment = Segment(Intent.PHOTO, "")
        photo = _select_order(turn, segment, Intent.FOLLOW_UP, recent[0])
        return update_order.build_note_step(photo, *recent)
    return create_order.build_details_question_step(turn, segment, "clara.what_photo")


def handle_order_answer(turn: Turn, segment: Segment) -> Step | None:
    """Handle an answer to a technician's question, or to our request to confirm a finished repair."""
    if not _is_acting_as_resident(turn) or segment.audience == Audience.OFFICE:
        return None
    orders = [order for order in turn.active_orders if segment.work_order in (None, order.number)]
    if waiting := [order for order in orders if order.question]:
        if len(waiting) > 1 or (segment.yes_no is None and not segment.accepted_time):
            return None
        answer = _select_order(turn, segment, Intent.FOLLOW_UP, waiting[0])
        return update_order.build_update_step(turn, answer, waiting[0], Reason.AWAITED_ANSWER)
    done = [order for order in orders if order.done_at]
    if not done or turn.pending_question or (segment.yes_no is None and not segment.rating):
        return None
    intent = Intent.STILL_BROKEN if segment.yes_no is False else Intent.FIXED
    if len(done) > 1:
        return build_which_order_step(turn, replace(segment, intent=intent), done)
    answer = _select_order(turn, segment, intent, done[0])
    return update_order.build_update_step(turn, answer, done[0], Reason.AWAITED_ANSWER)


def handle_which_home_answer(turn: Turn, segment: Segment) -> Step | None:
    home = create_order.find_home(turn, segment)
    if home is None or not turn.held_segments:
        return None
    report = create_order.combine_reports(turn.held_segments)
    routing = build_maintenance_routing(report, Target.NEW, Reason.ANSWERED_OUR_QUESTION)
    return Step(
        routing, lambda context: create_order.submit_held_report(context, routing, home, report), resolves_question=True
    )


def handle_which_order_answer(turn: Turn, segment: Segment) -> Step | None:
    assert turn.pending_question
    if not turn.held_segments:
        return None
    options = turn.pending_question.options
    listed = {order.number: order for order in turn.home_orders if order.number in options}
    held = create_order.combine_reports(turn.held_segments)
    held = replace(held, confidence=min(held.confidence, segment.confidence))
    if order := listed.get(segment.work_order or segment.select_option(options) or 0):
        step = update_order.build_update_step(turn, held, order, Reason.ANSWERED_OUR_QUESTION)
    elif segment.yes_no is False and held.intent in update_order.ENDING_INTENTS:
        step = build_office_step(held)
    elif segment.yes_no is False and held.category:
        step = create_order.build_report_step(turn, replace(held, intent=Intent.REPORT))
    elif segment.yes_no is False:
        step = create_order.build_details_question_step(turn, held)
    elif listed and (segment.applies_to_all or (segment.yes_no and len(options) == 1)):
        step = update_order.build_bulk_update_step(turn, held, list(listed.values()), Reason.ANSWERED_OUR_QUESTION)
    else:
        return None
    return replace(step, resolves_question=True)
