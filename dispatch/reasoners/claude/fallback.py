"""Fallback to the local engine within the same turn, and the circuit breaker."""

import logging
import threading
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.utils import timezone

from dispatch.reasoners.claude.client import ClaudeError
from dispatch.reasoners.types import Reasoner, ReasonerRequest, ReasonerResult, Usage

logger = logging.getLogger(__name__)

OUTAGE_THRESHOLD = 3
RESET_TIMEOUT = timedelta(seconds=30)


class CircuitBreaker:
    """After `OUTAGE_THRESHOLD` consecutive outages, allows one request per `RESET_TIMEOUT`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outage_count = 0
        self._last_attempt_at: datetime | None = None

    def allow_request(self) -> bool:
        with self._lock:
            now = timezone.now()
            is_recent = self._last_attempt_at and abs(now - self._last_attempt_at) < RESET_TIMEOUT
            if self._outage_count >= OUTAGE_THRESHOLD and is_recent:
                return False
            self._last_attempt_at = now
            return True

    def record_result(self, *, is_outage: bool) -> None:
        with self._lock:
            self._outage_count = self._outage_count + 1 if is_outage else 0
            self._last_attempt_at = timezone.now()


@dataclass(frozen=True)
class FallbackReasoner:
    claude: Reasoner
    local: Reasoner
    breaker: CircuitBreaker = field(default_factory=CircuitBreaker)

    def interpret(self, request: ReasonerRequest) -> ReasonerResult:
        if not self.breaker.allow_request():
            return self._interpret_locally(request, ClaudeError("breaker_open"))
        try:
            result = self.claude.interpret(request)
        except ClaudeError as error:
            logger.warning("Claude failed (%s), so the local engine answered.", error.code)
            self.breaker.record_result(is_outage=error.is_outage)
            return self._interpret_locally(request, error)
        except Exception as unexpected:
            logger.error("The Claude reasoner raised %s, so the local engine answered.", type(unexpected).__name__)
            return self._interpret_locally(request, ClaudeError("error"))
        self.breaker.record_result(is_outage=False)
        return result

    def _interpret_locally(self, request: ReasonerRequest, error: ClaudeError) -> ReasonerResult:
        result = self.local.interpret(request)
        claude_usage = error.usage or Usage("claude", "", calls=0)
        usage = replace(
            result.usage,
            calls=max(1, claude_usage.calls),
            fell_back=error.code,
            model=claude_usage.model,
            tokens=claude_usage.tokens,
            cost=claude_usage.cost,
            steps=(*claude_usage.steps, {"step": "fallback", "why": error.code}),
        )
        return replace(result, usage=usage, emergency=error.emergency or result.emergency)
