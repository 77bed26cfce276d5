import pytest

from dispatch.nlp.classifier import TextClassifier
from dispatch.safety.restricted_topics import detect_restricted_topic


@pytest.mark.parametrize(
    ("text", "floor"),
    [
        ("Can I use my housing voucher there?", "assistance"),
        ("a relief agency would be sending my deposit", "assistance"),
        ("What's the pet fee? Also, my credit is pretty bad.", "qualification"),
        ("I earn about 38k, is that enough?", "qualification"),
        ("¿Puedo rentar sin papeles?", "qualification"),
        ("Is there a fee for an emotional support cat?", "fair_housing"),
        ("Could you install grab bars for me?", "fair_housing"),
        ("are the neighbors mostly retirees", "fair_housing"),
        ("is it a mostly white building", "fair_housing"),
        ("do you rent to people with an accent", "fair_housing"),
        ("can six of us live in the two bedroom", "fair_housing"),
        ("Is there a lot of crime nearby?", "neighborhood"),
        ("how good is the elementary school", "neighborhood"),
    ],
)
def test_restricted_topics_are_detected(text, floor):
    assert detect_restricted_topic(text) == floor


@pytest.mark.parametrize(
    "text",
    [
        "The wheelchair ramp is broken",
        "the grab bar by the tub came loose",
        "How much is the deposit for a dog?",
        "Can I put the application fee on a credit card?",
        "Could I tour on Monday with my kids?",
        "I want to renew, how much would rent be?",
        "do you have a parking voucher for guests",
        "little black bugs in my kitchen",
        "black ants everywhere",
        "Are the appliances black or white?",
        "can I paint an accent wall",
        "",
    ],
)
def test_repairs_and_ordinary_questions_are_not_restricted(text):
    assert detect_restricted_topic(text) is None


def test_a_restricted_topic_is_detected_when_the_classifier_fails(monkeypatch):
    monkeypatch.setattr(TextClassifier, "load_weights", lambda self: 1 / 0)
    assert detect_restricted_topic("do you accept Section 8") == "assistance"
    assert detect_restricted_topic("do you accept cats") is None
