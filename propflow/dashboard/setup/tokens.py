from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone

from knowledge.portfolio.access import Permission
from knowledge.portfolio.models import Property
from propflow.api.models import Token
from propflow.dashboard.decorators import FORM, POST, Request, dashboard_view, render_page
from propflow.dashboard.setup.common import show_form
from propflow.dashboard.ui.forms import STACKED, get_post_data


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it.")
    scopes = forms.MultipleChoiceField(
        label="It may", choices=Token.Scope.choices, widget=forms.CheckboxSelectMultiple(STACKED)
    )
    properties = forms.ModelMultipleChoiceField(
        Property.objects.all(), label="At", required=False, widget=forms.CheckboxSelectMultiple
    )
    all_properties = forms.BooleanField(label="Every property, including those added later", required=False)

    def clean(self) -> None:
        if self.cleaned_data["all_properties"] == bool(self.cleaned_data.get("properties")):
            self.add_error("properties", "Choose either some properties or every property.")


@dashboard_view(Permission.ADMINISTER)
def list_tokens(request: Request) -> HttpResponse:
    rows = Token.objects.select_related("created_by").prefetch_related("properties").order_by("-id")
    return render(request, "setup/tokens.html", {"tokens": rows})


@dashboard_view(Permission.ADMINISTER, FORM)
def create_token(request: Request) -> HttpResponse:
    form = TokenForm(get_post_data(request))
    if not form.is_valid():
        return show_form(request, "Create an API token", form)
    values = form.cleaned_data
    token, secret = Token.issue(values["name"], values["scopes"], list(values["properties"]) or None, request.user)
    context = {
        "title": f"Token for {token}",
        "secret": secret,
        "advice": "Copy it now. PropFlow keeps only its hash and cannot show it again.",
        "back": "setup-tokens",
    }
    return render_page(request, "setup/secret.html", context, "dialog")


@dashboard_view(Permission.ADMINISTER, POST)
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    Token.objects.filter(pk=pk, revoked_at=None).update(revoked_at=timezone.now())
    messages.success(request, f"“{token}” no longer works.")
    return redirect("setup-tokens")


urlpatterns = [
    path("setup/tokens/", list_tokens, name="setup-tokens"),
    path("setup/tokens/new/", create_token, name="setup-token-new"),
    path("setup/tokens/<int:pk>/revoke/", revoke_token, name="setup-token-revoke"),
]
