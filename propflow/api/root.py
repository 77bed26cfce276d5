"""The Ninja API mounted at /api/: provider webhooks and v1."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from conversations.channels.base import InvalidPayloadError
from propflow.api import v1, webhooks

api = NinjaAPI(title="PropFlow", version="1", urls_namespace="api")
webhooks.register_routes(api)
v1.register_routes(api)


@api.exception_handler(InvalidPayloadError)
def handle_invalid_payload(request: HttpRequest, error: InvalidPayloadError) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=400)


@api.exception_handler(RequestDataTooBig)
def handle_oversized_request(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    detail = f"A request may hold at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
    return api.create_response(request, {"detail": detail}, status=413)
