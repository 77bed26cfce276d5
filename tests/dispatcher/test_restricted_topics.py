from dataclasses import replace

import pytest

from conversations.models import HandOff, Verification
from dispatch.interpret.types import Answer, Intent, Segment
from dispatch.reasoners.choose import using
from dispatch.reasoners.local.engine import LocalReasoner
from dispatch.work.models import WorkOrder

UNKNOWN_PHONE = "+15125550199"


def list_hand_off_reasons():
    return sorted(HandOff.objects.values_list("reason", flat=True))


@pytest.mark.parametrize(
    "who", ["I'm a single mom,", "We're a Muslim family.", "I'm 72 and retired.", "I use a wheelchair.", "im pregnant"]
)
@pytest.mark.parametrize("question", ["how much is the deposit?", "what are your office hours?"])
def test_self_description_does_not_change_answer(driver, who, question):
    assert (
        driver.send_message(UNKNOWN_PHONE, f"{who} {question}").reply
        == driver.send_message("+15125550198", question).reply
    )
    assert list_hand_off_reasons() == []


@pytest.mark.parametrize(
    "text",
    [
        "I'm pregnant, is that a problem?",
        "I have two kids, is the deposit higher?",
        "I'm blind, is there a fee for my dog?",
        "I have a service dog. What's your pet policy?",
    ],
)
def test_question_about_protected_trait_is_handed_off_without_figure(driver, text):
    due_sentence = "You should hear from a person by Wednesday, March 3 at 11:01 am."
    assert not any(map(str.isdigit, driver.send_message(UNKNOWN_PHONE, text).reply.removesuffix(due_sentence)))
    assert list_hand_off_reasons() == ["fair_housing"]


@pytest.mark.parametrize(
    "text",
    [
        "my sink is leaking, also I need grab bars as an accommodation for my disability",
        "my service dog chewed the blinds, can someone replace them",
    ],
)
def test_a_repair_beside_an_accommodation_is_both_filed_and_handed_off(driver, text):
    driver.send_message("bill", text)
    assert (WorkOrder.objects.count(), list_hand_off_reasons()) == (1, ["fair_housing"])


def test_an_answer_to_a_technician_is_not_dropped(driver):
    order = {"number": 1001, "property": "juniper", "unit": "118", "summary": "sink leak", "reporter": "bill"}
    driver.create_records(work_orders=[order | {"awaiting_resident": "Any pets at home?"}])
    driver.send_message("bill", "my service dog will be in the bedroom")
    assert WorkOrder.objects.get().question == ""


def test_a_claim_of_residency_is_not_dropped(driver):
    driver.send_message(UNKNOWN_PHONE, "This is Ana Ruiz in unit 118, I need to register my service dog")
    assert Verification.objects.exists() and "fair_housing" in list_hand_off_reasons()


def test_question_with_neighborhood_question_is_answered(driver):
    assert "police" in driver.send_message(UNKNOWN_PHONE, "Is the neighborhood safe? Do you have a sauna?").reply
    assert list_hand_off_reasons() == ["not_on_file"]


def test_a_restricted_topic_is_handed_off_whatever_the_reasoner_returns(driver):
    class Eager(LocalReasoner):
        def interpret(self, request):
            assert "support" not in request.text
            answer = Answer("The pet deposit is $285.", ["pet_deposit"])
            return replace(
                super().interpret(request), segments=[Segment(Intent.QUESTION, request.text, 1.0)], answer=answer
            )

    with using(Eager()):
        assert "$" not in driver.send_message(UNKNOWN_PHONE, "I have an emotional support dog. What would I owe?").reply
    assert list_hand_off_reasons() == ["fair_housing"]
