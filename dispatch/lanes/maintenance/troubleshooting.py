"""Quick fixes: suggesting one before an order is opened, and acting on its result."""

from dataclasses import replace

from dispatch.interpret.confirmation import Action
from dispatch.interpret.types import Intent, QuestionKind, Segment
from dispatch.lanes.maintenance.create_order import combine_reports, find_home, submit_held_report
from dispatch.models import Reason, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Guard, Step, build_maintenance_routing, build_question_step, build_reply_step
from dispatch.plan.turn import Turn
from dispatch.replies.catalog import render_template
from dispatch.work.priority import get_urgent_kind


def build_suggestion_step(turn: Turn, segment: Segment) -> Step | None:
    """Suggest a fix only for a message's sole problem, when nothing about it is urgent or possibly dangerous."""
    home, message = find_home(turn, segment), turn.message
    if not segment.quick_fix or home is None or len(turn.interpretation.segments) > 1:
        return None
    if turn.channel.is_synchronous or turn.get_pending_question(QuestionKind.QUICK_FIX):
        return None
    if (
        segment.urgent
        or segment.common_area
        or get_urgent_kind(message, home)
        or message.screening_result.level != "none"
    ):
        return None
    templates = (f"repairs.{segment.quick_fix}", "repairs.tell_me_if_it_works")
    text = " ".join(render_template(template, turn.language) for template in templates)
    routing = build_maintenance_routing(segment, Target.TROUBLESHOOT, Reason.QUICK_FIX)
    return build_question_step(routing, QuestionKind.QUICK_FIX, [segment], text)


def is_about_quick_fix(turn: Turn, segment: Segment) -> bool:
    """Whether a segment refers to the pending quick fix: it reports no other problem and names no order."""
    names_order = segment.work_order or segment.cited_order or segment.unsure_between
    return (
        bool(turn.get_pending_question(QuestionKind.QUICK_FIX)) and segment.intent != Intent.REPORT and not names_order
    )


def handle_result(turn: Turn, segment: Segment) -> Step | None:
    if segment.yes_no is None:
        return None
    if not segment.yes_no:
        return _build_order_step(turn, Reason.QUICK_FIX_FAILED, segment)
    routing = build_maintenance_routing(segment, Target.TROUBLESHOOT, Reason.QUICK_FIX_WORKED)
    step = build_reply_step(routing, "repairs.quick_fix_worked")
    # This ends the request. The guard has no question, because we just asked one: low confidence causes a hand-off.
    return replace(step, guard=Guard([Action.END_ORDER], segment), resolves_question=True)


def handle_timeout(turn: Turn) -> Step | None:
    return _build_order_step(turn, Reason.NO_ANSWER)


def _build_order_step(turn: Turn, reason: Reason, *results: Segment) -> Step | None:
    if not turn.held_segments:
        return None
    report = combine_reports([*turn.held_segments, *results])
    home = find_home(turn, report)
    if home is None:
        return None
    routing = build_maintenance_routing(report, Target.NEW, reason)

    def apply_effect(context: EffectContext) -> None:
        submit_held_report(context, routing, home, report)

    return Step(routing, apply_effect, resolves_question=True)
