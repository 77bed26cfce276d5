import pytest

from propflow import doctor
from tests.fakes.claude import build_classification_response, build_error_response

GREETING_RESPONSE = build_classification_response("small_talk")


@pytest.mark.parametrize(
    ("lifecycle", "response", "expected_state", "expected_text", "expected_request_count"),
    [
        ("active", GREETING_RESPONSE, "ok", "answered a test request", 1),
        (None, GREETING_RESPONSE, "ok", "answered a test request", 1),  # A proxy without model metadata.
        ("deprecated", GREETING_RESPONSE, "warning", "is deprecated", 1),
        ("retired", GREETING_RESPONSE, "broken", "is retired", 0),
        (None, build_error_response(404), "broken", "CLAUDE_MODEL", 1),
        ("active", build_error_response(400, "Your credit balance is too low"), "broken", "no credit", 1),
        ("active", build_error_response(400, "anthropic-workspace-id is required"), "broken", "WORKSPACE_ID", 1),
        ("active", build_error_response(400, "Invalid schema"), "broken", "http 400", 1),
        ("active", build_error_response(529), "warning", "overloaded", 1),
    ],
)
def test_doctor_checks_lifecycle_and_sends_production_request(
    claude, juniper_court, lifecycle, response, expected_state, expected_text, expected_request_count
):
    claude.lifecycle = lifecycle
    claude.always(response)
    result = doctor.run_check(doctor.CHECKS["claude"][1], [juniper_court])
    assert result.state == expected_state and expected_text in " ".join([result.summary, *result.fixes])
    assert len(claude.requests) == expected_request_count
    assert all(body["tools"] and body["output_config"]["format"] for body in claude.requests)
