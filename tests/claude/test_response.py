import pytest

from dispatch.interpret.types import Answer
from dispatch.reasoners.claude.engine import ClaudeReasoner
from dispatch.reasoners.types import Persona
from knowledge import edits
from tests.fakes.claude import build_classification_response, build_intent_segment, build_tool_use_response


def test_enum_values_match_in_any_case(claude, interpret_text):
    claude.script(build_classification_response(build_intent_segment("Report", Category="Plumbing", URGENT="True")))
    (segment,) = interpret_text("no water at all", Persona.RESIDENT).segments
    assert (segment.intent, segment.category, segment.urgent, segment.confidence) == ("report", "plumbing", True, 0.95)


def test_no_segment_is_lost_from_a_long_list(claude, interpret_text):
    texts = [f"the {name} is broken" for name in ("fan", "oven", "sink", "door", "blind", "lamp", "tub", "shelf")]
    claude.script(build_classification_response(*(build_intent_segment("report", text) for text in texts * 2)))
    assert [segment.text for segment in interpret_text(", ".join(texts), Persona.RESIDENT).segments] == texts


def test_segments_that_differ_only_in_slots_are_both_kept(claude, interpret_text):
    segments = [build_intent_segment("report", category=category) for category in ("plumbing", "appliance")]
    claude.script(build_classification_response(*segments))
    result = interpret_text("sink and oven are broken", Persona.RESIDENT)
    assert [segment.category for segment in result.segments] == ["plumbing", "appliance"]


@pytest.mark.parametrize("citation", ["Grills", "grills", "Section: Grills"])
def test_key_is_accepted_without_prefix_or_case(claude, interpret_text, juniper_court, citation):
    edits.save_section(juniper_court, "Grills", "Grill rental is $18. " + "Clean it afterwards. " * 200)
    claude.script(
        build_tool_use_response(look_up={"key": citation}),
        build_classification_response("question", answer="It is $18.", cited=[citation]),
    )
    assert interpret_text("grill rental?").answer == Answer("It is $18.", ("section:Grills",), (), ())
    assert "$18" in claude.requests[1]["messages"][-1]["content"][0]["content"]


@pytest.mark.parametrize(
    ("label", "is_found"), [("Unit B14", True), ("Unit B14 (2 bed, 2 bath)", True), ("#b14", True), ("Unit 14", False)]
)
def test_term_pricing_accepts_labels_that_availability_prints(claude, interpret_text, juniper_court, label, is_found):
    edits.set_unit(juniper_court.units.get(number="B14"), term_prices={7: 1790})
    claude.script(build_tool_use_response(term_pricing={"unit": label}))
    interpret_text("B14 for 7 months?")
    assert ("$1,790" in claude.requests[1]["messages"][-1]["content"][0]["content"]) is is_found


def test_answer_in_unsupported_script_is_handed_off(claude, interpret_text):
    claude.always(build_classification_response("question", answer="押金是九百美元。", cited=["security_deposit"]))
    assert interpret_text("押金是多少").answer == Answer(unknown_topics=("security deposit",))
    assert "reply_language" in claude.requests[1]["messages"][-1]["content"][0]["text"]


@pytest.mark.parametrize(
    ("model", "expected_cost"),
    [("claude-sonnet-5-6", 0.00126), ("claude-sonnet-4-6", 0.00189), ("claude-opus-5-5", 0.00216)],
)
def test_cost_uses_prices_of_model_version(claude, interpret_text, model, expected_cost):
    claude.script(build_classification_response("small_talk"))
    assert interpret_text("hi", reasoner=ClaudeReasoner(model)).usage.cost == pytest.approx(expected_cost)
