"""/healthz, /readyz and /metrics."""

import threading
from collections.abc import Callable

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from propflow.celery import is_broker_available
from propflow.runtime.heartbeats import list_component_statuses
from propflow.runtime.metrics import DatabaseCollector

View = Callable[[HttpRequest], HttpResponse]
starting = threading.Event()  # Set by the embedded server until its engine has loaded or failed to.


def show_health(request: HttpRequest) -> HttpResponse:
    if starting.is_set():
        return HttpResponse("starting\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")


def show_readiness(request: HttpRequest) -> HttpResponse:
    """Ready means able to store a message. Rejecting webhooks because a worker is down would lose them."""
    try:
        checks = {"database": True} | {status.component.value: status.ok for status in list_component_statuses()}
    except DatabaseError:
        checks = {"database": False}
    ready = checks["database"] and not starting.is_set()
    return JsonResponse({"ready": ready, **checks, "broker": is_broker_available()}, status=200 if ready else 503)


def show_metrics(request: HttpRequest) -> HttpResponse:
    token = settings.METRICS_TOKEN
    if not (token and constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}")):
        return HttpResponse("Send METRICS_TOKEN as a bearer token.\n", status=403, content_type="text/plain")
    return HttpResponse(generate_latest(DatabaseCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


PROBES = {"/healthz": show_health, "/readyz": show_readiness, "/metrics": show_metrics}


def middleware(get_response: View) -> View:
    """Probes use the machine's own address, so they are handled before the host check and authentication."""
    return lambda request: PROBES.get(request.path_info, get_response)(request)
