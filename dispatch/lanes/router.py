"""Routing of an interpretation's segments to handlers, and enforcement of the rules that all lanes share."""

from collections.abc import Sequence
from dataclasses import replace

from dispatch.enums import Decider
from dispatch.interpret.confirmation import meets_thresholds, requires_verifiable_sender
from dispatch.interpret.types import Intent, QuestionKind, Segment
from dispatch.lanes.declarations import Handler, QuestionRoute
from dispatch.lanes.registry import get_registry
from dispatch.models import Reason, Rung, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Guard, Step, build_hand_off_step, build_question_step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template


def route_interpretation(turn: Turn, questions: Sequence[QuestionRoute]) -> list[Step]:
    """Plan `turn.interpretation`. Commit hands off any segment that no returned step consumes."""
    plan: list[Step] = []
    for segment in turn.interpretation.segments:
        if is_consumed(segment, plan):
            continue
        steps = [_apply_policy(turn, step) for step in route_segment(turn, segment, questions)]
        if exclusive := next((step for step in steps if step.is_exclusive), None):
            return [replace(exclusive, segments=[segment, *turn.interpretation.segments])]
        if not _has_conflict([*plan, *steps]):
            plan += [replace(step, segments=[segment, *step.segments]) for step in steps]
    return plan


def route_segment(turn: Turn, segment: Segment, questions: Sequence[QuestionRoute] = ()) -> list[Step]:
    """Return the steps of the first handler that accepts `segment`, before the confirmation policy is applied."""
    handlers: list[Handler] = [route.handler for route in questions] if segment.intent == Intent.ANSWER else []
    for handler in handlers + get_registry().get_handlers(turn.identity.tier, segment.intent):
        if result := handler(turn, segment):
            return [result] if isinstance(result, Step) else list(result)
    return []


def is_consumed(segment: Segment, steps: Sequence[Step]) -> bool:
    return any(segment is consumed for step in steps for consumed in step.segments)


def _has_conflict(steps: Sequence[Step]) -> bool:
    """Steps are planned against the same state, so two cannot both change one subject or both ask a question."""
    subjects = [subject for step in steps for subject in step.subjects]
    if len(subjects) > len(set(subjects)) or sum(step.question is not None for step in steps) > 1:
        return True
    # The pending question cannot be both extended and resolved or replaced.
    return len({step.extends_question for step in steps if step.question or step.resolves_question}) > 1


def _apply_policy(turn: Turn, step: Step) -> Step:
    if guard := step.guard:
        is_trusted = turn.channel.sender_verifiable or guard.is_sender_trusted
        if not is_trusted and requires_verifiable_sender(guard.actions):
            return _replace_with_hand_off(step, Reason.UNVERIFIABLE_SENDER, "clara.cannot_verify_caller")
        if not meets_thresholds(guard.actions, guard.segment.confidence):
            step = _build_confirmation_step(turn, step, guard)
    pending = turn.pending_question
    if pending and step.question == (pending.question, pending.options):
        return replace(
            _replace_with_hand_off(step, Reason.REPEATED_QUESTION, "clara.not_understood"), resolves_question=True
        )
    return step


def _build_confirmation_step(turn: Turn, step: Step, guard: Guard) -> Step:
    if guard.question is None:
        return _replace_with_hand_off(step, Reason.LOW_CONFIDENCE, "clara.not_understood")
    routing = replace(step.routing, target=Target.ASK, reason=Reason.LOW_CONFIDENCE, decided_by=Decider.CONFIRMATION)
    text = render_template(guard.question, turn.language, **guard.values)
    # The options identify the question, so that a repeat is detected. A message that the fallback records is not held.
    options = (text, routing.work_order)
    question = build_question_step(
        routing, QuestionKind.CONFIRMATION, [guard.segment], text, options=options, hold=guard.fallback is None
    )
    return _add_fallback(step, question)


def _replace_with_hand_off(step: Step, reason: Reason, template: str) -> Step:
    routing = replace(step.routing, target=Target.ESCALATE, reason=reason, decided_by=Decider.CONFIRMATION)
    if routing.rung == Rung.SAFETY:  # An escalation on the safety rung denotes an emergency.
        routing.rung = Rung.WORKFLOW
    return _add_fallback(step, build_hand_off_step(routing, template))


def _add_fallback(step: Step, substitute: Step) -> Step:
    """Return `step` with the routing and effect of `substitute`, preceded by the fallback of its guard."""
    fallback = step.guard.fallback if step.guard else None

    def apply_effect(context: EffectContext) -> None:
        if fallback:
            fallback(context)
        substitute.effect(context)

    return replace(step, routing=substitute.routing, effect=apply_effect, question=substitute.question, guard=None)
