"""Checks that Claude accepts a real request, and reports recent fallbacks to the local engine."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from conversations.channels.base import TIMEOUT_SECONDS
from dispatch.lanes.registry import get_registry
from dispatch.models import DispatchDecision
from dispatch.reasoners.claude.client import ClaudeError, Exchange, get_anthropic_client, is_haiku
from dispatch.reasoners.claude.prompt import build_body, build_tool_executor
from dispatch.reasoners.types import Persona, ReasonerRequest
from knowledge.facts import Knowledge, load_knowledge
from knowledge.portfolio.models import Property
from propflow.doctor.check_result import CheckResult, CheckState

MAX_RECENT_DECISIONS = 1000
TRANSIENT_ERROR_CODES = ("overloaded", "rate_limited", "timeout")
BILLING_FIX = "Check the billing settings in the Claude Console."
SUMMARY_AND_FIX_BY_ERROR_CODE = {
    "unreachable": ("Anthropic cannot be reached.", "Check the network and ANTHROPIC_BASE_URL."),
    "bad_key": ("Anthropic refused the key.", "Check ANTHROPIC_API_KEY."),
    "unknown_model": ("The key cannot use this model.", "Check CLAUDE_MODEL and ANTHROPIC_WORKSPACE_ID."),
    "no_workspace": ("The key needs a valid workspace.", "Set ANTHROPIC_WORKSPACE_ID."),
    "no_credit": ("The Anthropic account has no credit.", BILLING_FIX),
    "unpaid": ("The Anthropic account needs a payment.", BILLING_FIX),
    "spend_limit": ("The Anthropic account has reached its spending limit.", BILLING_FIX),
}


def check_claude(properties: Sequence[Property]) -> CheckResult:
    if not settings.ANTHROPIC_API_KEY:
        return CheckResult(
            CheckState.OFF, "The local engine reads every message.", ["To use Claude, set ANTHROPIC_API_KEY."]
        )
    if is_haiku(settings.CLAUDE_MODEL):
        return CheckResult(
            CheckState.BROKEN, "Haiku is refused for decisions.", ["Set CLAUDE_MODEL to a Sonnet or Opus id."]
        )
    lifecycle, model_fix = _fetch_model_lifecycle(), "Set CLAUDE_MODEL to a current Sonnet or Opus id."
    if lifecycle == "retired":
        return CheckResult(CheckState.BROKEN, f"{settings.CLAUDE_MODEL} is retired.", [model_fix])
    result = _send_test_request(properties)
    if lifecycle == "deprecated":
        result.add_problem(CheckState.WARNING, f"{settings.CLAUDE_MODEL} is deprecated. {model_fix}")
    latest = DispatchDecision.objects.order_by("-id").values_list("created_at", "position", "fell_back")
    since = timezone.now() - timedelta(days=1)
    causes = Counter(
        cause
        for created_at, position, cause in latest[:MAX_RECENT_DECISIONS]
        if cause and not position and created_at > since
    )
    if causes:
        cause_summary = ", ".join(f"{cause.replace('_', ' ')} ({count})" for cause, count in causes.most_common())
        result.add_problem(
            CheckState.WARNING, f"In the last day the local engine stood in for Claude: {cause_summary}."
        )
    return result


def _fetch_model_lifecycle() -> str | None:
    """Return None on any API error, because a proxy may not serve model metadata and the test request reports it."""
    import anthropic

    try:
        model = get_anthropic_client().models.retrieve(settings.CLAUDE_MODEL, timeout=TIMEOUT_SECONDS)
    except anthropic.APIError:
        return None
    return getattr(model, "lifecycle", None)


def _send_test_request(properties: Sequence[Property]) -> CheckResult:
    """Send a greeting with the production prompt, schema and tools. Metadata is served even without credit."""
    knowledge = load_knowledge(properties[0]) if properties else Knowledge("", {})
    catalog = get_registry().catalogs[Persona.LEASING]
    request = ReasonerRequest("Hello", Persona.LEASING, knowledge.property_name, timezone.now(), catalog=catalog)
    body = build_body(request, knowledge, build_tool_executor(request, knowledge))
    try:
        Exchange(settings.CLAUDE_MODEL, settings.CLAUDE_TIMEOUT).send_request(body)
    except ClaudeError as error:
        default = (
            f"A test request to {settings.CLAUDE_MODEL} failed: {error.code.replace('_', ' ')}.",
            "Try again, then check CLAUDE_MODEL, ANTHROPIC_BASE_URL and the account's limits.",
        )
        summary, fix = SUMMARY_AND_FIX_BY_ERROR_CODE.get(error.code, default)
        state = CheckState.WARNING if error.code in TRANSIENT_ERROR_CODES else CheckState.BROKEN
        return CheckResult(state, summary, [fix])
    return CheckResult(CheckState.OK, f"{settings.CLAUDE_MODEL} answered a test request.")
