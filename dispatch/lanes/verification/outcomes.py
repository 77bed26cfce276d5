"""The effect of a confirmed claim: its held requests become work orders."""

from dataclasses import replace

from conversations.identity import Residency
from conversations.models import Verification
from dispatch.interpret.types import Intent, QuestionKind, Segment
from dispatch.lanes.maintenance.create_order import submit_held_report
from dispatch.lanes.maintenance.order_effects import add_to_order
from dispatch.lanes.maintenance.status import build_status_step
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Routing
from dispatch.work.claims import get_held_requests, select_reports
from dispatch.work.models import WorkOrder


def submit_held_requests(context: EffectContext, routing: Routing, claim: Verification, home: Residency) -> None:
    turn = context.turn
    context.append_reply("claims.confirmed", name=home.person.first_name)
    held = {message.pk: message for message in claim.held.order_by("id")}
    requests = get_held_requests(claim)
    reports = select_reports(requests)
    others = [message for message in held.values() if all(message.pk != report.message for report in reports)]
    order: WorkOrder | None = None
    for report in reports:
        # Photos that were sent on their own go with the first repair.
        context.messages = [held[report.message], *([] if order else others)]
        segment = replace(report.slots or Segment(Intent.REPORT, ""), text=report.text)
        order = submit_held_report(context, routing, home, segment)
    context.messages = []
    notes = Segment(Intent.FOLLOW_UP, "\n".join(request.text for request in requests if request not in reports))
    if order:
        add_to_order(context, order, notes, relay=False)
        return
    if notes.text and turn.active_orders:
        build_status_step(turn, notes, turn.active_orders).effect(context)
    else:
        context.append_reply("clara.hello_resident")
    if photos := [message for message in others if message.photo_count]:
        context.set_question(QuestionKind.DETAILS, hold=photos)
        context.append_reply("clara.what_photo")
