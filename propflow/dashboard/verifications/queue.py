"""The verification queue, ordered by urgency and then by due time."""

from django.db.models import Q
from django.http import HttpResponse
from django.urls import path

from conversations.models import Verification
from knowledge.portfolio.access import Permission
from propflow.dashboard.decorators import Request, dashboard_view, render_page
from propflow.dashboard.ui.queues import QueueFilter, Tab, build_assignee_filter_field, build_sender_filter

Status = Verification.Status
URGENCY_ORDERING = ("-urgent", "due_at", "pk")


class VerificationFilter(QueueFilter):
    search_hint = "Name, unit, phone or email"
    tabs = {
        "waiting": Tab("Waiting", Q(status=Status.PENDING), URGENCY_ORDERING, has_count=True),
        "asking": Tab("Clara is asking", Q(status=Status.COLLECTING), URGENCY_ORDERING, has_count=True),
        "decided": Tab("Decided", ~Q(status__in=Verification.OPEN)),
    }
    owner = build_assignee_filter_field("Owner")

    def build_search_filter(self, text: str) -> Q:
        return Q(claimed_name__icontains=text) | Q(claimed_unit__iexact=text) | build_sender_filter(text)


@dashboard_view(Permission.READ)
def list_verifications(request: Request) -> HttpResponse:
    form = VerificationFilter(request, Verification.objects.all())
    rows = form.get_rows().select_related("property", "conversation", "owner", "decided_by")
    return render_page(request, "verifications/queue.html", form.build_context(rows))


urlpatterns = [path("verifications/", list_verifications, name="verifications")]
