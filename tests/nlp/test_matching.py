import pytest

from dispatch.enums import RejectionReason
from dispatch.nlp.order_matching import match_orders


@pytest.mark.parametrize(
    ("summary", "text"),
    [
        ("Kitchen sink leaking", "the pipe under the sink drips"),
        ("Kitchen sink leaking", "the leak is worse"),
        ("Kitchen sink leaking", "el fregadero sigue goteando"),
        ("Kitchen sink leaking", "now the floor is wet"),
        ("No hot water", "showers are still cold"),
        ("Heater not working", "we're still freezing"),
        ("Dishwasher won't drain", "dish washer smells"),
        ("Tub drains slowly", "shower is backing up"),
        ("Roaches in the kitchen", "another cockroach in the bedroom"),
        ("Garage door stuck", "the door still won't open"),
        ("Bidet attachment is leaking", "any news on the bidet"),
    ],
)
def test_paraphrased_problem_matches_its_order(summary, text):
    assert match_orders(text, [(7, summary)]).number == 7


@pytest.mark.parametrize(
    ("summary", "text", "reason"),
    [
        ("Kitchen sink leaking", "bathroom sink is leaking", RejectionReason.OTHER_ROOM),
        ("Master bath toilet runs", "guest bath toilet runs", RejectionReason.OTHER_ROOM),
        ("Toilet leaking", "there's a leak in the kitchen", RejectionReason.OTHER_ROOM),
        ("Kitchen sink leaking", "kitchen sink is clogged", RejectionReason.OTHER_SYMPTOM),
        ("Kitchen sink leaking", "ants under the kitchen sink", RejectionReason.OTHER_FIXTURE),
        ("AC not cooling", "fridge is still not cooling", RejectionReason.OTHER_FIXTURE),
        ("Front door lock sticks", "mailbox lock sticks", RejectionReason.OTHER_FIXTURE),
        ("Burner won't light", "the light over the stove is out", RejectionReason.OTHER_FIXTURE),
        ("Toilet runs all night", "the other toilet runs all night", RejectionReason.SAID_SEPARATE),
        ("Dryer squeaks", "separate thing, the dryer door is cracked", RejectionReason.SAID_SEPARATE),
        ("Sink leaking", "the bidet leaks", RejectionReason.NO_SIGNAL),
    ],
)
def test_different_problem_is_rejected_with_reason(summary, text, reason):
    match = match_orders(text, [(7, summary)])
    assert (match.number, match.unsure_between, match.names_problem) == (None, (), True)
    assert match.scores[0].passed_over == reason


SINKS = [(1, "Kitchen sink leaking"), (2, "Bathroom sink leaking"), (3, "Oven is dead")]


def test_equally_scored_orders_are_ambiguous():
    match = match_orders("the sink is still leaking", SINKS)
    assert (match.number, match.unsure_between) == (None, (1, 2))
    assert [each.passed_over for each in match.scores] == ["too_close_to_call", "too_close_to_call", "other_fixture"]


def test_room_disambiguates_orders():
    assert match_orders("the bathroom sink is still leaking", SINKS).number == 2


def test_text_without_entities_matches_no_order():
    match = match_orders("it's still broken", SINKS)
    assert (match.number, match.unsure_between, match.names_problem) == (None, (), False)
