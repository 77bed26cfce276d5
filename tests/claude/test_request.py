import io
from types import SimpleNamespace

import pytest
from PIL import Image

from conversations.inbound.photos import store_photo
from conversations.models import Photo
from dispatch.interpret import request as request_module
from dispatch.reasoners.types import Persona, TurnoverSummary, WorkOrderSummary
from tests.fakes.claude import build_classification_response, build_intent_segment, parse_request_turn


@pytest.fixture
def send_photo(claude, driver, monkeypatch):
    """Send a message with one pending photo, calling `on_sleep` at each poll. Return (turn, number of polls)."""

    def send_photo(on_sleep, **photo_fields):
        sleeps = []
        create_photo = Photo.objects.create
        monkeypatch.setattr(
            Photo.objects, "create", lambda **fields: create_photo(**fields | {"reference": "ME1", **photo_fields})
        )
        monkeypatch.setattr(request_module, "time", SimpleNamespace(sleep=lambda seconds: sleeps.append(on_sleep())))
        claude.always(build_classification_response("report"))
        driver.send_message("tasha", "Look at the state of this cabinet", images=1)
        return parse_request_turn(claude.requests[0]), len(sleeps)

    return send_photo


def test_request_waits_for_downloading_photo(claude, send_photo):
    jpeg = io.BytesIO()
    Image.new("RGB", (40, 30)).save(jpeg, "JPEG")
    turn, poll_count = send_photo(lambda: store_photo(Photo.objects.get(), jpeg.getvalue()))
    assert (turn["photos"], poll_count) == ({"received": 1, "attached": 1}, 1)
    assert claude.requests[0]["messages"][0]["content"][0]["type"] == "image"


@pytest.mark.parametrize(("error", "expected_poll_count"), [("", 30), ("HTTP 503", 0)])
def test_request_counts_photo_that_did_not_download(send_photo, error, expected_poll_count):
    turn, poll_count = send_photo(lambda: None, error=error)
    assert (turn["photos"], poll_count) == ({"received": 1, "attached": 0}, expected_poll_count)


def test_turn_names_properties_and_reporters_and_prompt_defines_its_fields(claude, interpret_text):
    order = WorkOrderSummary(1042, "Sink drips", "103", property_name="Elm Flats", reporter_name="Tasha Reed")
    interpret_text("Tasha's is done", Persona.STAFF, orders=[order], turnovers=[TurnoverSummary("7", "Oak Row")])
    turn = parse_request_turn(claude.requests[0])
    assert (turn["orders"][0]["property"], turn["orders"][0]["reporter"]) == ("Elm Flats", "Tasha Reed")
    assert turn["turnovers"] == [{"unit": "7", "property": "Oak Row"}]
    assert [name for name in turn if f"\n{name}: " not in claude.requests[0]["system"][0]["text"]] == []


def get_pending_options(claude):
    return parse_request_turn(claude.requests[-1])["pending_questions"][0]["options"]


def test_turn_lists_offered_tour_times(claude, driver):
    claude.always(build_classification_response("tour_request"))
    offer = driver.send_message("+15125559876", "Can I come and see a home?").reply
    driver.send_message("+15125559876", "The middle one would suit me best I think")
    options = get_pending_options(claude)
    assert len(options) > 1 and all(f"{number}) {label}" in offer for number, label in options.items())


@pytest.mark.parametrize(("sender", "intent"), [("hector", "done"), ("tasha", "cancel_repair")])
def test_turn_lists_offered_orders(claude, driver, sender, intent):
    order = {"property": "juniper", "unit": "207", "assignee": "hector"}
    driver.create_records(
        work_orders=[order | {"number": 1042, "summary": "Sink drips"}, order | {"number": 1043, "summary": "Fan hums"}]
    )
    claude.always(build_classification_response(build_intent_segment(intent, unsure_between=[1042, 1043])))
    question = driver.send_message(sender, "That repair needs nothing further now").reply
    driver.send_message(sender, "I meant the latter of those two really")
    first, second = sorted(["1042", "1043"], key=question.index)
    options = get_pending_options(claude)
    assert first in options["1"] and second in options["2"]


def test_reply_language_is_english_where_guard_cannot_check_figures(claude, interpret_text):
    interpret_text("Tiền đặt cọc là bao nhiêu?", language="vi")
    assert parse_request_turn(claude.requests[0])["reply_language"] == "English"


def test_tools_are_strict(claude, interpret_text):
    interpret_text("hi")
    tools = claude.requests[0]["tools"]
    assert {tool["strict"] for tool in tools} == {True}
    assert all(tool["input_schema"]["required"] == list(tool["input_schema"]["properties"]) for tool in tools)


def test_workspace_header_is_sent_only_when_configured(claude, interpret_text, settings):
    interpret_text("hi")
    settings.ANTHROPIC_WORKSPACE_ID = "wrkspc_1"
    interpret_text("hi")
    assert [headers["anthropic-workspace-id"] for headers in claude.request_headers] == [None, "wrkspc_1"]
