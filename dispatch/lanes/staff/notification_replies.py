"""A message that directly follows one of our notifications is a reply to it, and never a turnover note."""

from conversations.models import HandOff, Outbound, SubjectKind
from conversations.references import Ref
from dispatch.interpret.types import Intent, Segment
from dispatch.lanes.staff import item_resolution, update_job
from dispatch.lanes.staff.item_resolution import Resolution
from dispatch.models import Domain, Reason, Rung, Target
from dispatch.plan.effect_context import EffectContext
from dispatch.plan.step import Routing, Step
from dispatch.plan.turn import Turn
from dispatch.work.models import Turnover, WorkOrder

NOTIFICATION_KINDS = (Outbound.Kind.NOTICE, Outbound.Kind.DIGEST, Outbound.Kind.PAGE, Outbound.Kind.UPDATE)


def route_reply(turn: Turn, segment: Segment) -> Step | None:
    if turn.message.photo_count or segment.unit_labels or segment.cited_order or segment.about_turnover:
        return None
    latest = turn.get_latest_outbound()
    if not latest or latest.kind not in NOTIFICATION_KINDS or latest.about_kind == SubjectKind.TURNOVER:
        return None
    about = Ref(SubjectKind(latest.about_kind), latest.about_id) if latest.about_id else None
    job, bound = next((job for job in turn.jobs if job.ref == about), None), item_resolution.get_bound_item(turn)
    matched = item_resolution.filter_by_order_slots(segment, turn.jobs)
    if isinstance(bound, Turnover) and not matched and segment.category:
        # The sender may have written this as a turnover note before seeing our notification, so ask.
        resolution = Resolution([bound, job] if job else [bound], Reason.CONFLICTING_SIGNAL, must_ask=True)
    elif job and not matched and not isinstance(bound, WorkOrder):
        resolution = Resolution([job], Reason.RECENT_OUTBOUND)
    elif job or matched:
        resolution = item_resolution.resolve_item(turn, segment)
        if isinstance(resolution.item, Turnover):
            resolution = Resolution(matched or turn.jobs, Reason.MATCHED_PROBLEM)
    else:
        return None if segment.intent == Intent.COMMITMENT else _build_notice_step(segment, about)
    return update_job.apply_or_ask(turn, segment, resolution)


def handle_hand_off_reply(turn: Turn, segment: Segment) -> Step | None:
    """A remark that follows a hand-off's notification joins that hand-off instead of opening another."""
    latest = turn.get_latest_outbound()
    if not latest or latest.kind != Outbound.Kind.NOTICE or latest.about_kind != SubjectKind.HAND_OFF:
        return None
    is_open = HandOff.objects.filter(pk=latest.about_id or 0, closed_at=None).exists()
    return route_reply(turn, segment) if is_open and not segment.work_order else None


def _build_notice_step(segment: Segment, about: Ref | None) -> Step:
    def apply_effect(context: EffectContext) -> None:
        if about and about.kind == SubjectKind.HAND_OFF and (hand_off := HandOff.objects.filter(pk=about.id).first()):
            hand_off.items.create(note=f"{context.source.actor}: {segment.text}", test=hand_off.test)
        context.append_reply("staff.notice_reply" if about else "staff.digest_reply", link=about.link if about else "")

    chunk = (segment.intent,)
    return Step(
        Routing(Domain.OFFICE, Target.REPLY, Reason.NOTICE_REPLY, Rung.DEFAULT, segment.confidence, chunk), apply_effect
    )
