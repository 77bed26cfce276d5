"""A fee is quoted only where it applies, and a question about the cost of damage opens no order."""

import pytest

from conversations.models import HandOff
from dispatch.work.models import WorkOrder


@pytest.mark.parametrize(
    "text",
    [
        "what's the late fee for collecting my parcel",
        "Is there a late fee for moving out a day late",
        "If I move out two days late, what's the late fee?",
        "what's the late fee if I hand my keys back late",
        "I'm going to return the pool key late. Is there a late fee?",
        "is there a grace period for moving out",
        "what's the admin fee when I renew",
        "how much is the application fee to sublet my place",
        "do we get billed for damaged doors",
        "how much is a carport",
    ],
)
def test_a_fee_is_not_quoted_for_something_that_it_does_not_cover(driver, text):
    assert "$" not in driver.send_message("bill", text).reply
    assert HandOff.objects.exists()


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("what's the late fee for paying rent late", "$75"),
        ("if I'm 3 days late what's the fee", "$75"),
        ("I have a dog. What's the late fee?", "$75"),
        ("what's the admin fee for a new lease", "$160"),
        ("what would it run me to swap to another unit", "$490"),
        ("is there a fee to transfer to a ground floor unit", "$490"),
        ("how much is a garage", "$85"),
        ("how much is covered parking", "$85"),
    ],
)
def test_a_fee_is_quoted_for_what_it_covers(driver, text, amount):
    assert amount in driver.send_message("bill", text).reply
    assert not HandOff.objects.exists()


def test_the_covered_half_of_a_question_is_answered_and_the_other_handed_off(driver):
    reply = driver.send_message("bill", "How much is storage? And how much is a carport?").reply
    assert "$58" in reply and "$85" not in reply
    assert HandOff.objects.get().reason == "not_on_file"


@pytest.mark.parametrize(
    "text",
    [
        "will I be charged for carpet stains",
        "who pays for a clogged drain, me or the landlord?",
        "am I on the hook for dents in the fridge door when I leave",
        "is chipped paint considered normal wear and tear",
        "are tenants responsible for pest control costs",
        "does the pet deposit cover chewed baseboards",
        "do I have to pay for the week my AC was out",
    ],
)
def test_asking_who_pays_for_damage_opens_no_order(driver, text):
    driver.send_message("bill", text)
    assert not WorkOrder.objects.exists()
    assert HandOff.objects.exists()


@pytest.mark.parametrize(
    "text",
    [
        "toilet is clogged, who pays?",
        "will I be charged for the leak under my sink",
        "bathroom faucet leaking do I have to pay for it",
        "my kid cracked the bedroom window, how much will that cost",
        "how much do you charge to fix no hot water",
        "do I have to pay for the AC not cooling",
    ],
)
def test_current_fault_opens_order_despite_cost_question(driver, text):
    driver.send_message("bill", text)
    assert WorkOrder.objects.count() == 1


def test_lockout_fee_question_gets_fee_and_assistance(driver):
    assert "$63" in driver.send_message("bill", "im locked out, how much is the fee").reply
    assert WorkOrder.objects.get().priority == "urgent"


@pytest.mark.parametrize(
    "text", ["what is the policy when the power is out", "my son always gets locked out, what's the fee"]
)
def test_hypothetical_urgent_problem_alerts_nobody(driver, text):
    driver.send_message("bill", text)
    assert not WorkOrder.objects.exists()
