"""The `dashboard_view` decorator: authentication, permission checks and HTMX responses."""

import json
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.cache import patch_cache_control, patch_vary_headers
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from knowledge.portfolio.access import Permission
from knowledge.portfolio.models import User
from propflow.dashboard.navigation import get_default_url
from propflow.dashboard.scope import Scope

SHOW_TEST = "show_test"
GET, POST, FORM = ("GET", "HEAD"), ("POST",), ("GET", "HEAD", "POST")


class Request(HttpRequest):
    """An `HttpRequest` with the attributes that middleware and `dashboard_view` set."""

    user: User
    scope: Scope
    htmx: HtmxDetails


View = Callable[..., HttpResponseBase]


def dashboard_view(permission: Permission, methods: Sequence[str] = GET) -> Callable[[View], View]:
    """Required on every dashboard view. The view must still query its rows through `request.scope`."""

    def decorate(view: View) -> View:
        @wraps(view)
        def wrapper(request: Request, **kwargs: Any) -> HttpResponseBase:
            response = check_access(request, permission, methods) or view(request, **kwargs)
            if request.htmx:
                response = convert_to_htmx_response(request, response)
            # One URL serves both a page and its fragment, and neither may stay cached after sign-out.
            patch_vary_headers(response, ["HX-Request"])
            if not response.has_header("Cache-Control"):
                patch_cache_control(response, private=True, no_store=True)
            return response

        wrapper.required_permission = permission  # type: ignore[attr-defined]
        return wrapper

    return decorate


def check_access(request: Request, permission: Permission, methods: Sequence[str]) -> HttpResponse | None:
    if not request.user.is_authenticated:
        next_url = urlsplit(request.htmx.current_url_abs_path or request.get_full_path())
        return redirect_to_login(next_url._replace(fragment="").geturl())
    request.scope = Scope(request.user, show_test=request.session.get(SHOW_TEST, settings.DEMO))
    if permission not in request.scope.permissions:
        if request.path == "/":
            return redirect(get_default_url(request.scope))
        raise PermissionDenied
    return None if request.method in methods else HttpResponseNotAllowed(methods)


def convert_to_htmx_response(request: Request, response: HttpResponseBase) -> HttpResponseBase:
    """Convert a redirect to HX-Redirect. After a POST, trigger the `changed` event and send messages as toasts."""
    if isinstance(response, HttpResponseRedirect):
        return HttpResponseClientRedirect(response.url)
    if response.has_header("HX-Redirect") or response.has_header("HX-Refresh"):
        return response
    events = json.loads(response.get("HX-Trigger", "{}"))
    if request.method == "POST":
        events["changed"] = {"target": "body"}
        # Only on POST, so that a poll cannot consume a message queued for a page that is loading.
        if toasts := [{"text": str(message), "level": message.level_tag} for message in messages.get_messages(request)]:
            events["toasts"] = {"target": "body", "toasts": toasts}
    if events:
        response["HX-Trigger"] = json.dumps(events)
    return response


def require_permission(request: Request, permission: Permission) -> None:
    """Raise `PermissionDenied` without `permission`. For views whose POST needs more than their GET."""
    if permission not in request.scope.permissions:
        raise PermissionDenied


def is_fragment_request(request: Request) -> bool:
    """True for an HTMX request, except a history restore, which needs the full page."""
    return bool(request.htmx) and not request.htmx.history_restore_request


def render_page(request: Request, template: str, context: dict[str, Any], partial: str = "results") -> HttpResponse:
    """Render `template`, or only its `partial` for a fragment request."""
    return render(request, f"{template}#{partial}" if is_fragment_request(request) else template, context)
