"""Links from a trace to the items that it created or updated."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from conversations.models import HandOffItem, Outbound, SubjectKind, Verification
from dispatch.models import DispatchDecision
from dispatch.work.models import Emergency
from propflow.dashboard.ui.links import Link


def group_links_by_trace(
    decisions: Sequence[DispatchDecision], outbound_messages: Iterable[Outbound]
) -> dict[str, list[Link]]:
    trace_ids = {row.trace_id for row in decisions}
    items = HandOffItem.objects.filter(trace_id__in=trace_ids).values_list("trace_id", "hand_off_id")
    emergencies = Emergency.objects.filter(message__trace_id__in=trace_ids).values_list("message__trace_id", "pk")
    claims = Verification.objects.filter(held__trace_id__in=trace_ids).values_list("held__trace_id", "pk")
    references = [
        *((trace_id, SubjectKind.EMERGENCY, pk) for trace_id, pk in emergencies),
        *((trace_id, SubjectKind.VERIFICATION, pk) for trace_id, pk in claims),
        *((row.trace_id, SubjectKind.WORK_ORDER, row.work_order) for row in decisions if row.work_order),
        *((trace_id, SubjectKind.HAND_OFF, pk) for trace_id, pk in items),
        *((row.trace_id, SubjectKind(row.about_kind), row.about_id) for row in outbound_messages if row.about_id),
    ]
    links: dict[str, list[Link]] = defaultdict(list)
    for trace_id, kind, pk in dict.fromkeys(references):
        links[trace_id].append(Link(kind, pk))
    return links
