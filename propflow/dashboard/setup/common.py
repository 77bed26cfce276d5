"""Helpers shared by the set-up views."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from knowledge.portfolio.models import Property
from propflow.dashboard.decorators import Request
from propflow.dashboard.ui.actions import RemoveAction, render_dialog
from propflow.dashboard.ui.forms import submit_form

MAX_SINGLE_COLUMN_FIELDS = 4


def find_property(request: Request, pk: int) -> Property:
    return request.scope.get(Property.objects.all(), "pk", pk=pk)


def handle_setup_form(
    request: Request,
    title: str,
    form: forms.BaseForm,
    save: Callable[[], str],
    success_message: str = "Saved.",
    removal: RemoveAction | None = None,
) -> HttpResponse:
    """Submit or render `form`, as a dialog or a full page. `save` returns the redirect URL."""
    if redirect_url := submit_form(form, save):
        messages.success(request, success_message)
        return redirect(redirect_url)
    return show_form(request, title, form, removal)


def show_form(request: Request, title: str, form: forms.BaseForm, removal: RemoveAction | None = None) -> HttpResponse:
    is_two_column = len(form.fields) > MAX_SINGLE_COLUMN_FIELDS
    return render_dialog(
        request, form, title=title, button="Save", back=reverse("setup"), removal=removal, is_two_column=is_two_column
    )
