from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from dispatch.reasoners.local.engine import LocalReasoner
from tests.fakes.claude import (
    build_classification_response,
    build_error_response,
    build_hanging_response,
    build_message_response,
    build_text_response,
    build_tool_use_response,
)

QUESTION = "How much is the security deposit?"


@pytest.mark.parametrize(
    ("response", "error_code", "calls"),
    [
        (build_error_response(529), "overloaded", 1),
        (build_error_response(429), "rate_limited", 1),
        (build_error_response(401), "bad_key", 1),
        (build_error_response(500), "http_500", 1),
        (build_text_response("No.", "refusal"), "refusal", 1),
        (build_text_response('{"segments": [', "max_tokens"), "cut_off", 1),
        (build_text_response("{}", "schema_enforcement_failed"), "malformed", 1),
        (build_text_response("The deposit is $1,350."), "malformed", 1),
        (build_message_response([]), "malformed", 1),
        (build_classification_response(), "malformed", 1),
        (build_classification_response("done"), "malformed", 1),  # Not a prospect's intent.
        (build_tool_use_response(report_repair={}), "malformed", 1),  # Not a prospect's tool.
        (lambda body: (200, "<html>Sign in</html>"), "malformed", 1),
        (lambda body: (200, {}), "malformed", 1),
        (build_tool_use_response(availability={}), "too_many_rounds", 4),
    ],
)
def test_failure_falls_back_to_local_engine_in_same_turn(claude, interpret_text, response, error_code, calls):
    claude.always(response)
    result, local = interpret_text(QUESTION), interpret_text(QUESTION, reasoner=LocalReasoner())
    assert replace(result, usage=local.usage) == local
    assert (result.usage.engine, result.usage.fell_back, result.usage.calls) == ("local", error_code, calls)
    assert len(claude.requests) == calls


def test_hanging_request_times_out(claude, interpret_text, settings, caplog):
    settings.CLAUDE_TIMEOUT = 0.2
    claude.always(build_hanging_response())
    assert interpret_text(QUESTION).usage.fell_back == "timeout"
    assert "timeout" in caplog.text and "deposit" not in caplog.text


@pytest.mark.parametrize(
    ("message", "error_code"),
    [
        ("Your credit balance is too low to access the Anthropic API.", "no_credit"),
        ("anthropic-workspace-id is required when authenticating with an identity-linked API key", "no_workspace"),
        ("You have reached your specified API usage limits.", "spend_limit"),
    ],
)
def test_account_error_is_named_and_opens_breaker(claude, interpret_text, message, error_code):
    claude.always(build_error_response(400, message))
    assert [interpret_text("hi").usage.fell_back for _ in range(4)] == [error_code] * 3 + ["breaker_open"]


def test_invalid_request_does_not_open_breaker(claude, interpret_text):
    claude.always(build_error_response(400, "Could not process image"))
    assert {interpret_text("hi").usage.fell_back for _ in range(4)} == {"http_400"}


def test_breaker_opens_after_three_outages_and_closes_on_recovery(claude, interpret_text):
    with time_machine.travel(timezone.now(), tick=False) as clock:
        assert [interpret_text("hi").usage.fell_back for _ in range(5)] == ["overloaded"] * 3 + ["breaker_open"] * 2
        clock.shift(timedelta(seconds=31))
        assert [interpret_text("hi").usage.fell_back for _ in range(2)] == ["overloaded", "breaker_open"]
        assert len(claude.requests) == 4
        claude.always(build_classification_response("small_talk"))
        clock.shift(timedelta(seconds=31))
        assert [interpret_text("hi").usage.engine for _ in range(2)] == ["claude"] * 2


def test_refusals_for_one_sender_do_not_open_breaker(claude, interpret_text):
    claude.always(build_text_response("No.", "refusal"))
    assert {interpret_text("hi").usage.fell_back for _ in range(5)} == {"refusal"}
