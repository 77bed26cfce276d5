"""JSON log lines with the trace id. Message text, addresses and secrets are redacted."""

import json
import logging
import os
import re
import time
import traceback
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse

from conversations.tracing import current_trace

logger = logging.getLogger(__name__)
FIRST_PARTY_PACKAGES = ("propflow", "dispatch", "conversations", "knowledge")
REDACTED = "[hidden]"
MAX_LENGTH = 1000
SECRET_NAME_PATTERN = re.compile("TOKEN|SECRET|KEY|PASSWORD")
SENSITIVE_DATA_PATTERN = re.compile(
    r"""\w{2,12}://\S+                                  # URLs, which may hold tokens
    | (?<!\S)[^\s@]+@\S+                                # email addresses
    | (?<!\w)\+?\(?\d(?:[ ().-]{0,2}\d){8,}(?::[\w-]+)? # phones, chat ids and bot tokens
    | (?i:bearer|basic)\ \S+""",
    re.VERBOSE,
)


class JsonFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self.secrets = [
            value for name, value in os.environ.items() if SECRET_NAME_PATTERN.search(name) and len(value) >= 8
        ]

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self.redact_text(_format_message(record)),
        }
        error = record.exc_info[1] if record.exc_info else None
        if trace_id := current_trace.get() or getattr(error, "trace_id", ""):
            line["trace_id"] = trace_id
        if isinstance(request := getattr(record, "request", None), HttpRequest):
            # Log the route pattern, because the path and query string are user input.
            route = request.resolver_match.route if request.resolver_match else None
            line |= {"method": request.method, "route": route, "status": getattr(record, "status_code", None)}
        if error:
            line["errors"] = _serialize_exception_chain(error)
        return json.dumps(line)

    def redact_text(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return SENSITIVE_DATA_PATTERN.sub(REDACTED, text[:MAX_LENGTH])


def _format_message(record: logging.LogRecord) -> str:
    """A library's log arguments may contain user data, so only its format string and numbers are kept."""
    is_first_party = record.name.partition(".")[0] in FIRST_PARTY_PACKAGES

    def redact_argument(value: object) -> object:
        if isinstance(value, BaseException):
            return type(value).__name__
        return value if is_first_party or isinstance(value, int | float) else REDACTED

    text = record.msg if isinstance(record.msg, str) else str(redact_argument(record.msg))
    if isinstance(record.args, Mapping):
        text %= {name: redact_argument(value) for name, value in record.args.items()}
    elif record.args:
        text %= tuple(map(redact_argument, record.args))
    return text.partition("\n")[0]


def _serialize_exception_chain(error: BaseException | None) -> list[dict[str, Any]]:
    """The type and stack of an error and of its causes. Their text is left out: it often quotes the input."""
    chain: list[dict[str, Any]] = []
    while error and len(chain) < 5:
        frames = traceback.walk_tb(error.__traceback__)
        stack = [f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}" for frame, line in frames]
        chain.append({"type": f"{type(error).__module__}.{type(error).__qualname__}", "stack": stack[-25:]})
        error = error.__cause__ or error.__context__
    return chain


def create_access_log_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    if not settings.ACCESS_LOG:
        raise MiddlewareNotUsed

    def log_request(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = get_response(request)
        details = {"request": request, "status_code": response.status_code}
        logger.info("Answered in %.1f ms.", (time.perf_counter() - started) * 1000, extra=details)
        return response

    return log_request
