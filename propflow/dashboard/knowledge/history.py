"""Views to list and undo knowledge edits."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.urls import path
from django_htmx.http import HttpResponseClientRefresh

from knowledge import edits
from knowledge.changelog import StaleEditError
from knowledge.models import KnowledgeEdit
from knowledge.portfolio.access import Permission
from propflow.dashboard.decorators import POST, Request, dashboard_view, render_page
from propflow.dashboard.knowledge.common import PropertyKnowledge
from propflow.dashboard.ui.pagination import paginate_queryset


@dashboard_view(Permission.READ)
def list_edits(request: Request, pk: int) -> HttpResponse:
    property_knowledge = PropertyKnowledge(request, pk)
    page = paginate_queryset(request, property_knowledge.property.knowledge_edits.select_related("user"))
    return render_page(request, "knowledge/history.html", property_knowledge.build_context(page=page))


@dashboard_view(Permission.EDIT_KNOWLEDGE, POST)
def undo_knowledge_edit(request: Request, pk: int, edit_id: int) -> HttpResponse:
    edit = request.scope.get(KnowledgeEdit.objects.all(), property=pk, pk=edit_id)
    try:
        edits.undo_knowledge_edit(edit, user=request.user)
    except StaleEditError as error:
        messages.error(request, f"Not undone. {error}")
    except ValidationError as error:
        messages.error(request, f"Not undone. {error.messages[0]}")
    else:
        messages.success(request, f"Undid the change to {edit.label}.")
        return HttpResponseClientRefresh()
    return HttpResponse(status=204)


urlpatterns = [
    path("knowledge/<int:pk>/history/", list_edits, name="knowledge-history"),
    path("knowledge/<int:pk>/history/<int:edit_id>/undo/", undo_knowledge_edit, name="knowledge-undo"),
]
