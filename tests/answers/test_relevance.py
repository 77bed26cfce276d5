import pytest

from dispatch.reasoners.types import Persona
from tests.answers.portfolios import HARBOR, HARBOR_SECTIONS, MESA, answer_conversation, build_knowledge


@pytest.mark.parametrize(
    ("knowledge", "text"),
    [
        (HARBOR, "what's your address"),
        (HARBOR, "why was my car towed"),
        (HARBOR, "is the water shut off today?"),
        (HARBOR, "did you get my rent payment?"),
        (HARBOR, "I already paid the late fee"),
        (HARBOR, "I love the gym"),
        (HARBOR, "how do I make a claim?"),
        (MESA, "someone keeps smoking by my window"),
        (MESA, "is my application approved?"),
        (MESA, "who do I talk to about my late fee"),
        (MESA, "I'd need a garage. anything open?"),
        (build_knowledge("Elm", {"Bins": "The dumpster is behind the playground."}), "what about the playground?"),
    ],
)
def test_text_that_no_fact_answers_is_handed_off(knowledge, text):
    answer = answer_conversation(knowledge, text)
    assert answer.unknown_topics and not answer.text and not answer.cited


@pytest.mark.parametrize(
    ("knowledge", "text", "expected_text"),
    [
        (MESA, "what's your address", "18 Ocotillo Road"),
        (MESA, "where does the garbage go", "dumpsters"),
        (HARBOR, "where do my packages go?", "lobby cage"),
        (HARBOR, "is my gas included", "Residents pay for gas"),
        (HARBOR, "I want to find an apartment", "Unit 7"),
        (MESA, "we are moving to town and need somewhere to live", "Unit 7"),
    ],
)
def test_general_question_is_answered(knowledge, text, expected_text):
    answer = answer_conversation(knowledge, text, persona=Persona.LEASING)
    assert expected_text in answer.text and not answer.unknown_topics


@pytest.mark.parametrize("follow_up", ["is that per day?", "can I pay that later?", "why is it so high?"])
def test_different_follow_up_does_not_get_previous_answer(follow_up):
    answer = answer_conversation(HARBOR, "what's the late fee", follow_up)
    assert answer.unknown_topics and not answer.text


@pytest.mark.parametrize("follow_up", ["what is the late fee?", "sorry, how much was the late fee?"])
def test_same_question_gets_previous_answer(follow_up):
    assert "$70" in answer_conversation(HARBOR, "what's the late fee", follow_up).text


@pytest.mark.parametrize(
    ("knowledge", "text", "expected_texts"),
    [
        (HARBOR, "what does it cost to break my lease", ["2 months", "45 days", "pay nothing", "replacement tenant"]),
        (MESA, "how much is the early termination fee", ["2 months", "30 days", "50 miles"]),
        (MESA, "how much is a lockout", ["$45", "are free"]),
        (MESA, "what is the transfer fee", ["$350", "six months"]),
    ],
)
def test_fee_is_quoted_with_its_conditions(knowledge, text, expected_texts):
    answer = answer_conversation(knowledge, text)
    assert [each for each in expected_texts if each not in answer.text] == [] and not answer.unknown_topics


def test_conditions_exclude_other_sentences_of_section():
    answer = answer_conversation(MESA, "how much is the application fee")
    assert answer.text == "The application fee is $55. The application fee is waived for veterans."


def test_condition_with_other_amount_is_handed_off():
    knowledge = build_knowledge("Elm", {"Rent": "The $50 late fee is waived once a year."})
    answer = answer_conversation(knowledge, "what's the late fee")
    assert answer.text == "The late fee is $70." and answer.unknown_topics


@pytest.mark.parametrize(
    "texts",
    [
        ["I'm being deployed in May, what's the fee to end my lease?"],
        ["my husband passed away. what would it cost to get out of the lease"],
        ["I was laid off last week", "how much is the early termination fee"],
    ],
)
def test_hardship_gets_conditions_and_hand_off(texts):
    answer = answer_conversation(HARBOR, *texts)
    assert "pay nothing" in answer.text and answer.unknown_topics


STATIONS = {**HARBOR_SECTIONS, "Building C": "There are two stations on the top level, first come, first served."}
WITH_SAVED_QUESTION = build_knowledge("Harbor Lofts", STATIONS, {"Building C": ("Do you have EV charging?",)})


@pytest.mark.parametrize("text", ["EV charging", "where can I charge my electric car", "any car chargers on site?"])
def test_rewording_of_saved_question_is_answered(text):
    assert not answer_conversation(build_knowledge("Harbor Lofts", STATIONS), text).text
    answer = answer_conversation(WITH_SAVED_QUESTION, text)
    assert answer.cited == ("section:Building C",) and not answer.unknown_topics


@pytest.mark.parametrize("text", ["how much is EV charging", "is the EV charger broken?", "can I charge my ebike"])
def test_question_beyond_saved_question_is_handed_off(text):
    answer = answer_conversation(WITH_SAVED_QUESTION, text)
    assert answer.unknown_topics and not answer.text


def test_request_for_lease_change_gets_fee_and_hand_off():
    answer = answer_conversation(MESA, "can I break my lease?")
    assert "30 days" in answer.text and answer.unknown_topics
