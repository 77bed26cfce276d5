"""A lane in one new package works once `DISPATCH_LANES` lists it."""

import json

import pytest

from dispatch.interpret.types import Intent
from dispatch.reasoners.choose import using
from dispatch.reasoners.local.intents import get_intent_classifier
from tests.fakes.claude import build_classification_response, build_intent_segment, parse_request_turn
from tests.lanes import bike_rack
from tests.lanes.helpers import (
    ScriptedReasoner,
    build_segment,
    list_handed_off_texts,
    send_intent,
)

REQUEST = "may I have a spot in the rack"


@pytest.fixture(autouse=True)
def registered_lane(settings):
    settings.DISPATCH_LANES = (bike_rack.__name__, *settings.DISPATCH_LANES)


def test_a_message_and_its_answer_reach_the_lane_through_claude(driver, claude):
    answer = build_intent_segment("answer", bike_count=2)
    claude.script(build_classification_response("bike_rack"), build_classification_response(answer))
    assert "How many bikes?" in driver.send_message("bill", REQUEST).reply
    assert driver.send_message("bill", "mine and my son's").reply == "I've reserved space for 2."
    for line in ("Wants space in the bike rack.", "The number of bikes.", "A scooter counts as a bike."):
        assert line in json.dumps(claude.requests[0]["system"])
    assert "We asked how many bikes." in json.dumps(parse_request_turn(claude.requests[1]))
    driver.advance_time(hours=1)
    assert not list_handed_off_texts()


def test_other_tiers_are_not_offered_the_lane(driver, claude):
    claude.always(build_classification_response("other"))
    driver.send_message("hector", REQUEST)
    assert "bike_" not in json.dumps(claude.requests[0])


def test_the_sweep_runs_its_timer_and_expires_its_question(driver):
    send_intent(driver, "bill", "bike_rack", REQUEST)
    bike_rack.timer_calls.clear()
    driver.advance_time(minutes=31)
    assert (len(bike_rack.timer_calls), list_handed_off_texts()) == (1, [REQUEST])


def test_its_examples_reach_the_local_classifier(driver):
    with using(ScriptedReasoner([build_segment(Intent.OTHER)])) as reasoner:
        driver.send_message("bill", REQUEST)
    classifier = get_intent_classifier(reasoner.requests[0].catalog.example_files)
    assert "bike_rack.txt" in [path.name for path in classifier.example_files]
