"""Handles answers to the yes-or-no questions that the confirmation policy asks."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from dispatch.enums import Decider
from dispatch.interpret import slots
from dispatch.interpret.confirmation import THRESHOLDS
from dispatch.interpret.types import QuestionKind, Segment
from dispatch.lanes.declarations import ALL_TIERS, Lane, QuestionRoute
from dispatch.lanes.router import route_segment
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.step import Routing, Step, build_hand_off_step, build_reply_step
from dispatch.plan.turn import Turn


def _is_latest_question(turn: Turn) -> bool:
    """False once we have sent the sender a message on another subject, which a yes could equally answer."""
    assert turn.pending_question
    latest, question_text = turn.get_latest_outbound(), turn.pending_question.options[0]
    return latest is not None and (question_text in latest.body or latest.in_reply_to_id in turn.pending_question.held)


def handle_answer(turn: Turn, segment: Segment) -> Sequence[Step]:
    """A yes routes the stored segment again. Any other answer changes nothing, and held messages are handed off."""
    steps: list[Step] = []
    is_clear = (
        segment.yes_no is not None and segment.confidence >= max(THRESHOLDS.values()) and _is_latest_question(turn)
    )
    if is_clear and segment.yes_no:
        for held in turn.held_segments:
            steps += route_segment(turn, replace(held, confidence=1.0, decided_by=Decider.CONFIRMATION))
    if not steps:
        routing = Routing(Domain.OFFICE, Target.ESCALATE, Reason.NOT_CONFIRMED, Rung.DEFAULT, segment.confidence)
        if is_clear and not segment.yes_no and not turn.held_messages:
            steps = [build_reply_step(replace(routing, target=Target.REPLY), "clara.unchanged")]
        else:
            steps = [build_hand_off_step(routing, "clara.unchanged_and_handed_off")]
    for step in steps:
        step.routing.decided_by, step.resolves_question = Decider.CONFIRMATION, True
    return steps


LANE = Lane(
    tiers=ALL_TIERS,
    intents=[],
    questions=[
        QuestionRoute(
            QuestionKind.CONFIRMATION,
            ALL_TIERS,
            handle_answer,
            "Our last message asked them to confirm an action. Answer with yes_no.",
            timeout=timedelta(hours=2),
        )
    ],
    slots=[slots.YES_NO, slots.OPTION, slots.APPLIES_TO_ALL],
)
