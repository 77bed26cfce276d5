"""Selection of the reasoner."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from django.conf import settings

from dispatch.reasoners.claude.client import get_anthropic_client, is_haiku
from dispatch.reasoners.claude.engine import ClaudeReasoner
from dispatch.reasoners.claude.fallback import FallbackReasoner
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.reasoners.types import Catalog, Reasoner

_override: ContextVar[Reasoner | None] = ContextVar("reasoner", default=None)


def get_reasoner() -> Reasoner:
    if reasoner := _override.get():
        return reasoner
    if not is_claude_configured():
        return LocalReasoner()
    return _build_claude_reasoner(settings.CLAUDE_MODEL, settings.FIGURE_GUARD, get_anthropic_client())


def is_claude_configured() -> bool:
    """False for Haiku, because a server may start without running the system check that rejects it."""
    return bool(settings.ANTHROPIC_API_KEY) and not is_haiku(settings.CLAUDE_MODEL)


@cache
def _build_claude_reasoner(model: str, guard: bool, client: object) -> Reasoner:
    """Cached, so that a process has one circuit breaker per `client`."""
    return FallbackReasoner(ClaudeReasoner(model, guard), LocalReasoner())


@contextmanager
def using(reasoner: Reasoner) -> Iterator[Reasoner]:
    """Use `reasoner` on this thread only, so that an evaluation never answers live traffic."""
    token = _override.set(reasoner)
    try:
        yield reasoner
    finally:
        _override.reset(token)


def warm_up_reasoners(catalogs: Iterable[Catalog]) -> None:
    """Load the models and the SDK before the first message."""
    LocalReasoner().warm_up(catalogs)
    if is_claude_configured():
        get_anthropic_client()
