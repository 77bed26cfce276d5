import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.nlp.data_files import DATA_DIRECTORY
from dispatch.nlp.lexicon import load_lexicon, to_singular
from dispatch.nlp.repair_details import QuickFix, extract_repair_details
from dispatch.nlp.text import tokenize_text
from knowledge.data_files import load_toml


@pytest.mark.parametrize(
    ("text", "category", "fixture", "room"),
    [
        ("Kitchen faucet won’t stop dripping", "plumbing", "faucet", "kitchen"),
        ("the outlet beside the sink is loose", "electrical", "outlet", ""),
        ("water under the bathroom sink", "plumbing", "sink", "bathroom"),
        ("the light in the fridge is out", "appliance", "fridge", ""),
        ("microwave door is cracked", "appliance", "microwave", ""),
        ("our dryer gives no heat", "appliance", "dryer", ""),
        ("roaches behind the stove", "pest_control", "roaches", ""),
        ("the shower is freezing", "plumbing", "water_heater", ""),
        ("it won't flush", "plumbing", "toilet", ""),
        ("the window won't lock", "windows", "window", ""),
        ("bedroom ceiling is dripping", "plumbing", "ceiling", "bedroom"),
        ("bedroom ceiling is cracked", "interior", "ceiling", "bedroom"),
        ("la puerta del horno no cierra", "appliance", "oven", ""),
        ("el lavabo del baño gotea", "plumbing", "sink", "bathroom"),
        ("dishwsher in the kitchn is leeking", "appliance", "dishwasher", "kitchen"),
        ("the gizmo is kaput", "general", "", ""),
    ],
)
def test_faulty_fixture_is_extracted(text, category, fixture, room):
    problem = extract_repair_details(text)
    assert (problem.category, problem.fixture, problem.room) == (category, fixture, room)


@pytest.mark.parametrize("text", ["I want to talk to leasing", "call my driver", "this is Priya Winder", "next door"])
def test_spelling_correction_does_not_turn_common_words_into_faults(text):
    problem = extract_repair_details(text)
    assert (problem.category, problem.fixture) == ("general", "")


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("hallway light is out", True),
        ("the elevator is stuck", True),
        ("pothole in the parking lot", True),
        ("dryer in the laundry room is dead", True),
        ("smoke detector in the third floor hallway is chirping", True),
        ("el elevador no sirve", True),
        ("hallway closet door is stuck", False),
        ("the light in my hallway is out", False),
        ("smoke detector in the hallway is chirping", False),
        ("the hall bathroom toilet runs", False),
        ("got back from the gym and my fridge is dead", False),
        ("my window facing the parking lot is cracked", False),
    ],
)
def test_common_areas_are_distinguished_from_units(text, shared):
    assert extract_repair_details(text).common_area is shared


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("the disposal won't turn on", QuickFix.DISPOSAL_RESET),
        ("el triturador no prende", QuickFix.DISPOSAL_RESET),
        ("plugs in the bathroom stopped working", QuickFix.GFCI),
        ("no power in the bedroom", QuickFix.BREAKER),
        ("the lights and outlets in the den are dead", QuickFix.BREAKER),
        ("thermostat screen is blank", QuickFix.THERMOSTAT_BATTERY),
        ("disposal is jammed", None),
        ("disposal is dead and leaking", None),
        ("disposal is dead, I pressed the reset", None),
        ("outlet is dead and smells burnt", None),
        ("the outlet is dead and the cover is warm", None),
        ("outlet stopped working after water got in it", None),
        ("the outlet sparked and now it's dead", None),
        ("no power in the whole apartment", None),
        ("no power in the bedroom, the breaker keeps tripping", None),
        ("no power in the lobby", None),
        ("thermostat is blank even with new batteries", None),
        ("thermostat reads wrong", None),
    ],
)
def test_a_quick_fix_is_offered_only_where_it_is_safe_and_untried(text, fix):
    assert extract_repair_details(text).quick_fix == fix


@pytest.mark.parametrize(
    ("text", "may_enter"),
    [
        ("you can come in while I'm at work", True),
        ("I don't need to be home", True),
        ("pueden entrar", True),
        ("fine to go in without me", True),
        ("please don't come in without me", False),
        ("you do not have permission to enter", False),
        ("no pueden entrar", False),
        ("you can come in but I need to be home", False),
        ("the sink leaks", None),
        ("rain can come in through the window", None),
    ],
)
def test_entry_permission_is_extracted(text, may_enter):
    assert extract_repair_details(text).may_enter is may_enter


@pytest.mark.parametrize(("text", "asks"), [("hi. is it safe to use", True), ("normal?", True), ("it leaks", False)])
def test_question_is_detected_without_question_mark(text, asks):
    assert extract_repair_details(text).is_question is asks


@given(st.text() | st.lists(st.sampled_from(sorted(load_lexicon().known))).map(" ".join))
def test_details_contain_only_lexicon_keys(text):
    problem = extract_repair_details(text)
    assert problem.fixture in {"", *load_lexicon().fixtures}
    assert problem.room in {"", *load_lexicon().rooms}


def test_the_lexicon_refers_only_to_its_own_keys():
    known = load_lexicon()
    for fixture in known.fixtures.values():
        assert {*fixture.kin, *fixture.means.values(), *fixture.has.split(", ")} <= {"", *known.fixtures}
        assert {*fixture.means, fixture.room, fixture.usual} <= {"", *known.rooms, *known.symptoms}
    assert all(symptom.kin <= known.symptoms.keys() for symptom in known.symptoms.values())


def test_no_phrase_names_two_fixtures():
    owners = {}
    for key, row in load_toml(DATA_DIRECTORY, "fixtures")["fixtures"].items():
        for phrase in filter(str.strip, f"{row.get('words', '')},{row.get('hints', '')}".split(",")):
            assert owners.setdefault(tuple(map(to_singular, tokenize_text(phrase))), key) == key, phrase
