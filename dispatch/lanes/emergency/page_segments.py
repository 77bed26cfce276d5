"""Handles replies to pages that the screening rules passed on to the reasoner."""

from dataclasses import replace

from dispatch.enums import Decider
from dispatch.interpret.confirmation import Action, meets_thresholds
from dispatch.interpret.types import Intent, Segment
from dispatch.lanes.emergency.page_replies import is_answering_page
from dispatch.lanes.emergency.page_steps import build_acknowledgement_step, build_refusal_step, build_unclear_reply_step
from dispatch.lanes.emergency.pager_state import PagerState, load_pager_state
from dispatch.models import Rung
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Guard, Step
from dispatch.plan.turn import Turn
from dispatch.work.models import Emergency
from dispatch.work.orders import add_note
from dispatch.work.photos import link_message_photos


def handle_acceptance(turn: Turn, segment: Segment) -> Step | None:
    """Acknowledge only a confident, uncontradicted acceptance of one group. Otherwise ask for ACK."""
    state = load_pager_state(turn)
    if state is None or not (selected := _select_emergencies(turn, state, segment)):
        return None
    actions = [Action.ACKNOWLEDGE_PAGE]
    is_contradicted = any(each.intent == Intent.DECLINE for each in turn.interpretation.segments)
    group_count = len({each.joins_id or each.pk for each in selected})
    if is_contradicted or group_count > 1 or not meets_thresholds(actions, segment.confidence):
        step = build_unclear_reply_step(turn, state, selected)
        step.routing.decided_by = Decider.CONFIRMATION
        return _attach_segment(step, segment, selected)
    step = replace(build_acknowledgement_step(state, selected), guard=Guard(actions, segment))
    return _attach_segment(step, segment, selected, note=segment.text)


def handle_refusal(turn: Turn, segment: Segment) -> Step | None:
    """Page the next person at any confidence, because a mistake costs only one early page."""
    state = load_pager_state(turn)
    if state is None or not (selected := _select_emergencies(turn, state, segment)):
        return None
    return _attach_segment(build_refusal_step(turn, state, selected), segment, selected)


def _select_emergencies(turn: Turn, state: PagerState, segment: Segment) -> list[Emergency]:
    """Return the unacknowledged emergencies that `segment` names, or all if it names nothing and follows a page."""
    if number := segment.cited_order or segment.work_order:
        return [each for each in state.waiting if each.order_id == number]
    if segment.unit_labels:
        return [each for each in state.waiting if each.order and each.order.unit_id in segment.unit_ids]
    return state.waiting if is_answering_page(turn) and not state.has_acknowledged_since_page else []


def _attach_segment(step: Step, segment: Segment, selected: list[Emergency], *, note: str = "") -> Step:
    """Record the confidence of `segment` in the decision, and the message's photos and `note` on the first order."""

    def apply_effect(context: EffectContext) -> None:
        step.effect(context)
        if order := selected[0].order:
            order.refresh_from_db()
            link_message_photos(order, context.messages, context.source.actor)
            if note:
                add_note(order, note, context.source)

    routing = replace(step.routing, rung=Rung.WORKFLOW, confidence=segment.confidence, chunk=(segment.intent,))
    return replace(step, routing=routing, effect=apply_effect)
