import json

import pytest

from dispatch.enums import EmergencyKind
from dispatch.models import Reason
from dispatch.reasoners.claude.prompt_data import load_prompt_data
from dispatch.reasoners.types import Persona
from tests.fakes.claude import (
    build_classification_response,
    build_intent_segment,
    build_message_response,
    build_text_response,
)

TEXT = "What does parking cost?"  # Screening and the local engine find no emergency in it.
GAS_BLOCK = {"type": "text", "text": '{"emergency": "gas"}'}
TOOL_CALL = {"type": "tool_use", "id": "toolu_1", "name": "availability", "input": {}}


@pytest.mark.parametrize(
    ("response", "expected_kind"),
    [
        (build_classification_response("report", emergency="Gas"), "gas"),
        (build_classification_response("report", emergency="Carbon Monoxide"), "carbon_monoxide"),
        (build_classification_response("report", emergency="explosion"), "security"),
        (build_classification_response(emergency="gas"), "gas"),
        (build_classification_response("no_such_intent", emergency="no_heat"), "no_heat"),
        (build_classification_response("report", emergency="fire", answer=None), "fire"),
        (build_text_response('{"emergency": "flood", "segments": [{"inte', "max_tokens"), "flood"),
        (build_text_response('{"emergency":"medi', "max_tokens"), "medical"),
        (build_text_response('{"emergency": "medical", "seg', "refusal"), "medical"),
        (build_text_response('```json\n{"emergency": "fire",}', "schema_enforcement_failed"), "fire"),
        (build_message_response([GAS_BLOCK, TOOL_CALL], "tool_use"), "gas"),  # The next request gets HTTP 529.
        (lambda body: (200, {"content": [GAS_BLOCK]}), "gas"),
        (build_classification_response("report"), None),
        (build_classification_response("report", emergency="None"), None),
        (build_classification_response(build_intent_segment("other", '{"emergency": "gas"}')), None),
    ],
)
def test_emergency_survives_other_defects_in_response(claude, interpret_text, response, expected_kind):
    claude.script(response)
    assert interpret_text(TEXT, Persona.RESIDENT).emergency == expected_kind


def test_emergency_survives_exception_in_tool(claude, interpret_text):
    claude.script(build_message_response([GAS_BLOCK, TOOL_CALL | {"name": "tour_slots"}], "tool_use"))
    result = interpret_text(TEXT, tour_slots=lambda: 1 / 0)
    assert (result.usage.fell_back, result.emergency) == ("error", "gas")


def test_emergency_is_not_delayed_by_regenerating_an_answer(claude, interpret_text):
    claude.always(build_classification_response("question", answer="It is $9.", cited=["parking"], emergency="gas"))
    result = interpret_text(TEXT, Persona.RESIDENT)
    assert (result.emergency, result.answer, len(claude.requests)) == ("gas", None, 1)


def test_emergency_in_truncated_response_is_escalated(claude, driver):
    claude.script(build_text_response('{"emergency": "Gas", "segments": [', "max_tokens"))
    outcome = driver.send_message("tasha", TEXT)
    assert outcome.decision.reason == Reason.EMERGENCY_RAISED and "911" in outcome.reply


def test_emergency_is_first_and_required_and_each_kind_is_defined(claude, interpret_text):
    interpret_text(TEXT)
    schema = claude.requests[0]["output_config"]["format"]["schema"]
    assert next(iter(schema["properties"])) == "emergency" and schema["required"] == list(schema["properties"])
    for kind in EmergencyKind.values:
        assert f"{kind}: {load_prompt_data()['emergency_kinds'][kind]}" in json.dumps(claude.requests[0]["system"])
