"""A toy lane that reserves bike racks. It uses every kind of declaration."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from conversations.models import Tier
from dispatch.interpret.slots import Slot, build_parser
from dispatch.lanes.declarations import IntentRoute, Lane, QuestionRoute
from dispatch.models import Domain, Reason, Target
from dispatch.plan.step import Routing, build_question_step, build_reply_step, resolve_question
from dispatch.replies.catalog import render_template

RESIDENT = {Tier.RESIDENT}
QUESTION = "bike_count"
timer_calls = []


def handle_request(turn, segment):
    if step := handle_count(turn, segment):
        return step
    routing = Routing(Domain.OFFICE, Target.ASK, Reason.TOO_VAGUE, confidence=segment.confidence)
    return build_question_step(routing, QUESTION, [segment], render_template("bikes.how_many", turn.language))


def handle_count(turn, segment):
    count = segment.custom_slots.get("bike_count")
    if count is None:
        return None
    routing = Routing(Domain.OFFICE, Target.REPLY, Reason.ANSWERED_OUR_QUESTION, confidence=segment.confidence)
    return resolve_question(turn, build_reply_step(routing, "bikes.reserved", count=count), QUESTION)


def record_timer_call():
    timer_calls.append(True)


LANE = Lane(
    tiers=RESIDENT,
    intents=[IntentRoute("bike_rack", RESIDENT, handle_request, "Wants space in the bike rack.")],
    questions=[
        QuestionRoute(
            QUESTION, RESIDENT, handle_count, "We asked how many bikes. Answer with bike_count.", timedelta(minutes=30)
        )
    ],
    slots=[Slot("bike_count", "The number of bikes.", build_parser(Annotated[int, Field(ge=1)]))],
    prompt_lines=["A scooter counts as a bike."],
    timers=[record_timer_call],
)
