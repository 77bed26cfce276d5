import re

import pytest

from conversations.channels.voice import PROMPT_PATH
from conversations.models import Conversation, Message, Outbound
from dispatch.enums import Category, EmergencyKind
from dispatch.safety.instructions import get_emergency_instructions
from dispatch.work.models import Emergency, WorkOrder
from knowledge.facts import load_knowledge
from knowledge.portfolio.models import UrgentKind
from knowledge.prompt_context import render_fees
from tests.channels.drivers import ON_CALL_PHONE, PHONE, PROPERTY_PHONE, deliver_due_outbound

REPORT = "My dishwasher will not drain."


@pytest.mark.parametrize("called", [PROPERTY_PHONE, "anonymous", None])
def test_every_prompt_variable_is_provided(voice, called):
    given = voice.post_during_call("initiation", called_number=called).json()["dynamic_variables"]
    assert set(given) == set(re.findall(r"{{(\w+)}}", PROMPT_PATH.read_text()))


def test_every_caller_gets_the_same_rendered_knowledge(voice, portfolio):
    resident, stranger = (
        voice.post_during_call("initiation", called_number=PROPERTY_PHONE, caller_id=each) for each in (PHONE, "+1")
    )
    assert resident.content == stranger.content
    assert resident.json()["dynamic_variables"]["pricing_fees"] == render_fees(load_knowledge(portfolio["juniper"]))


def test_the_prompt_holds_no_triage_rules():
    terms = [*EmergencyKind.values, *UrgentKind.values, *Category.values, "emergency", "urgent", "routine", "priority"]
    pattern = "|".join(term.replace("_", " ") for term in terms if term not in ("other", "general"))
    assert re.findall(rf"\b(?:{pattern})\b", PROMPT_PATH.read_text().lower()) == []


@pytest.mark.parametrize("endpoint", ["initiation", "tool"])
def test_the_live_endpoints_need_their_secret(voice, settings, endpoint):
    assert voice.post_during_call(endpoint, secret="wrong").status_code == 403
    settings.ELEVENLABS_TOOL_SECRET = ""
    assert voice.post_during_call(endpoint, secret="").status_code == 403


@pytest.mark.parametrize("age", [1801, -1801])
def test_a_stale_or_future_signature_is_refused(voice, age):
    assert voice.post(voice.build_payload(REPORT), age=age).status_code == 403


def test_emergency_is_paged_during_call_and_transcript_creates_no_duplicate(voice, twilio):
    spoken = voice.call_tool("I smell gas in my kitchen")
    assert spoken.startswith(get_emergency_instructions("gas", "en")) and "on-call" in spoken
    assert voice.call_tool("I smell gas in my kitchen") == spoken
    deliver_due_outbound()
    assert len(twilio.get_texts_to(ON_CALL_PHONE)) == 1
    voice.send_message("Hello. I smell gas in my kitchen. Okay, thanks.", call="conv_1")
    assert (Emergency.objects.count(), WorkOrder.objects.count()) == (1, 1)


@pytest.mark.parametrize(("last_turn", "texts"), [("No, that's all. Thanks!", 1), ("And I smell gas.", 2)])
def test_the_transcript_is_answered_only_if_it_adds_to_the_live_call(voice, last_turn, texts):
    voice.call_tool(REPORT)
    assert last_turn in voice.send_message(f"Hi there. {REPORT} {last_turn}", call="conv_1").body
    assert len(voice.list_delivered_texts()) == texts


def test_one_call_creates_one_order(voice):
    voice.call_tool(REPORT)
    analysis = {"data_collection_results": {"domain": {"value": "maintenance"}}}
    assert voice.send_message(f"Hi there. {REPORT} Thanks.", call="conv_1", analysis=analysis).hint == "maintenance"
    assert WorkOrder.objects.count() == 1


@pytest.mark.parametrize("text", [REPORT, "What is the status of my repair?"])
def test_forged_caller_id_gets_same_response_as_unknown_caller(voice, text):
    voice.send_message(REPORT)
    assert voice.call_tool(text) == voice.call_tool(text, caller="+15125550777", call="conv_2")
    deliver_due_outbound()
    assert WorkOrder.objects.get().label in voice.list_delivered_texts()[-1]


def test_stored_fact_is_spoken(voice):
    assert "$47" in voice.call_tool("How much is the application fee?")


def test_only_caller_turns_are_screened(voice):
    assert voice.send_message(REPORT, agent="I smell gas, the building is on fire.").body == REPORT
    assert not Emergency.objects.exists()


def test_withheld_numbers_share_no_conversation_and_are_promised_no_sms(voice):
    assert "cannot text" in voice.call_tool("hello", caller="Anonymous")
    voice.call_tool("hello", caller="Anonymous", call="conv_2")
    deliver_due_outbound()
    assert Conversation.objects.count() == 2
    assert set(Outbound.objects.values_list("status", flat=True)) == {"not_sent"}


def test_other_events_and_silent_calls_are_ignored(voice):
    for payload in ({"type": "call_initiation_failure", "data": {}}, voice.build_payload("...")):
        assert voice.post(payload).json()["stored"] is False
    assert not Message.objects.exists()
