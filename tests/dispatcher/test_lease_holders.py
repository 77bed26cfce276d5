import pytest

from conversations.models import HandOff, Verification
from dispatch.work.models import WorkOrder
from dispatch.work.verification import send_lease_holder_question
from knowledge.portfolio.models import Lease, Person, User


@pytest.fixture
def claim(driver):
    driver.send_message("+15125550199", "This is Zed Quill in 118, my bathroom fan stopped working")
    claim = Verification.objects.get()
    pm = User.objects.create(username="grace", access="pm", person=Person.objects.get(key="grace"))
    send_lease_holder_question(claim, Lease.objects.get(person__key="bill"), pm)
    return claim


def list_lease_holder_answers(claim):
    return [event.note for event in claim.events.filter(kind="holder_answered")]


@pytest.mark.parametrize("text", ["Yes", "no", "who is that?", "Zed moved in last week", "sí, vive conmigo"])
def test_the_answer_goes_to_the_claims_owner_and_decides_nothing(driver, claim, text):
    outcome = driver.send_message("bill", text)
    assert [each.reason for each in outcome.decisions] == ["holder_answered"] and outcome.reply
    assert text in list_lease_holder_answers(claim)[0] and text in driver.get_outbound_for(claim.owner.key)[-1].body
    assert Verification.objects.get().status == "pending" and not HandOff.objects.exists()


def test_follow_up_is_recorded_but_thanks_are_not(driver, claim):
    for text in ("yes", "he is my brother", "thanks"):
        driver.send_message("bill", text)
    assert len(list_lease_holder_answers(claim)) == 2


def test_repair_in_answer_also_opens_order(driver, claim):
    driver.send_message("bill", "Yes, that's my son. Also the oven handle is loose")
    assert len(list_lease_holder_answers(claim)) == 1 and WorkOrder.objects.count() == 1


@pytest.mark.parametrize("text", ["what is the late fee?", "no hot water", "I smell gas"])
def test_unrelated_message_is_not_treated_as_answer(driver, claim, text):
    driver.send_message("bill", text)
    assert not list_lease_holder_answers(claim)


def test_a_yes_days_later_is_not_the_answer(driver, claim):
    driver.advance_time(days=3)
    driver.send_message("bill", "yes")
    assert not list_lease_holder_answers(claim)
