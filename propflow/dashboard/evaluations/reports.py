"""Views to read evaluation reports and review their findings. Management commands create the reports."""

from collections import Counter, defaultdict
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse, HttpResponseBadRequest, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone

from knowledge.fees import fee_fields
from knowledge.portfolio.access import Permission
from propflow.dashboard.decorators import POST, Request, dashboard_view, render_page
from propflow.dashboard.scope import Scope
from propflow.dashboard.ui.pagination import paginate_queryset
from propflow.evals.cases import GROUPS
from propflow.evals.models import Finding, Report
from propflow.evals.reports import evaluate_gate, evaluate_stored_gate, serialize_report

PAGE_SIZE = 25


def get_visible_findings(scope: Scope) -> QuerySet[Finding]:
    """Private findings contain pseudonymised text, so they require `Permission.READ` and access to their property."""
    visible = Q(private=False)
    if Permission.ADMINISTER in scope.permissions:
        visible |= Q(private=True)
    elif Permission.READ in scope.permissions:
        visible |= Q(property__in=scope.property_ids)
    return Finding.objects.filter(visible).select_related("reviewed_by")


@dashboard_view(Permission.SEE_SYSTEM)
def list_evaluations(request: Request) -> HttpResponse:
    page = paginate_queryset(request, Report.objects.all(), size=PAGE_SIZE)
    reviews: dict[int, Counter[str]] = defaultdict(Counter)
    review_rows = Finding.objects.filter(report__in=page.rows).order_by().values_list("report", "review")
    for report_id, state, count in review_rows.annotate(count=Count("pk")):
        reviews[report_id][state] = count
    rows = [
        (report, evaluate_gate(report, reviews[report.pk]), sum(variant["cost"] for variant in report.summary["arms"]))
        for report in page
    ]
    return render_page(request, "evaluations/list.html", {"page": page, "rows": rows})


@dashboard_view(Permission.SEE_SYSTEM)
def show_evaluation(request: Request, pk: int) -> HttpResponse:
    report = get_object_or_404(Report, pk=pk)
    findings, gate = get_visible_findings(request.scope).filter(report=report), evaluate_stored_gate(report)
    kinds = Counter(findings.values_list("kind", flat=True))
    hidden_count = report.findings.count() - kinds.total()
    if request.GET.get("format") == "json":
        response = JsonResponse(
            serialize_report(report, gate, findings) | {"hidden": hidden_count}, json_dumps_params={"indent": 2}
        )
        response["Content-Disposition"] = f'attachment; filename="{report.kind}-{report.pk}.json"'
        return response
    kind = request.GET.get("kind", "")
    context = {
        "report": report,
        "gate": gate,
        "hidden": hidden_count,
        "kind": kind if kind in kinds else "",
        "kinds": [(value, label, kinds[value]) for value, label in Finding.Kind.choices if kinds[value]],
        "page": paginate_queryset(
            request, findings.filter(kind=kind) if kind in kinds else findings, ("pk",), PAGE_SIZE
        ),
        **(_build_score_rows(report.summary["arms"]) if report.kind == Report.Kind.GAUNTLET else {}),
    }
    return render_page(request, "evaluations/report.html", context)


def _build_score_rows(variants: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the score table's rows, with one cell per engine."""
    labels = {field.name: field.label for field in fee_fields()}
    return {
        "groups": [(GROUPS[name], [variant["groups"][name] for variant in variants]) for name in variants[0]["groups"]],
        "fields": [
            (labels.get(name, name), [variant["by_field"][name] for variant in variants])
            for name in variants[0]["by_field"]
        ],
    }


@dashboard_view(Permission.SEE_SYSTEM, POST)
def record_finding_review(request: Request, pk: int) -> HttpResponse:
    finding = get_object_or_404(get_visible_findings(request.scope).exclude(review=""), pk=pk)
    if request.POST.get("review") not in (Finding.Review.APPROVED, Finding.Review.REJECTED):
        return HttpResponseBadRequest("A review is “approved” or “rejected”.")
    finding.review, finding.reviewed_by, finding.reviewed_at = request.POST["review"], request.user, timezone.now()
    finding.save(update_fields=["review", "reviewed_by", "reviewed_at"])
    if not request.htmx:
        messages.success(request, f"{finding.get_review_display()}.")
        return redirect("evaluation", finding.report_id)
    return render(
        request, "evaluations/reviewed.html", {"finding": finding, "gate": evaluate_stored_gate(finding.report)}
    )


urlpatterns = [
    path("evaluations/", list_evaluations, name="evaluations"),
    path("evaluations/<int:pk>/", show_evaluation, name="evaluation"),
    path("evaluations/findings/<int:pk>/review/", record_finding_review, name="evaluation-review"),
]
