"""How the local engine interprets residents' messages about repairs."""

import pytest

from conversations.models import HandOff
from dispatch.work.models import WorkOrder


def build_order_specs(*summaries, **fields):
    home = {"property": "juniper", "unit": "118", "reporter": "bill", "assignee": "hector", "age_hours": 30}
    return [{"number": number, "summary": each, **home, **fields} for number, each in enumerate(summaries, start=1001)]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("we've been hauling everything to the laundromat", 1001),
        ("the cabinet underneath has gone soft and swollen", 1002),
        ("found one crawling in the sugar", 1003),
    ],
)
def test_a_consequence_joins_the_order_that_causes_it(driver, text, number):
    driver.create_records(
        work_orders=build_order_specs("Washer won't spin", "Kitchen sink leaks", "Ants in the pantry")
    )
    assert driver.send_message("bill", text).decision.work_order == number
    assert WorkOrder.objects.count() == 3


@pytest.mark.parametrize(
    ("summary", "text"),
    [
        ("Kitchen sink leaks", "a cabinet door came off its hinge"),
        ("Kitchen sink leaks", "the bathroom floor is soft and warped"),
        ("Fridge is noisy", "the fridge shelf is cracked"),
        ("Stove burner not heating", "the oven is not heating"),
        ("Bathroom faucet drips", "the shower head drips"),
        ("Mold on the bedroom wall", "there is mold in the shower"),
        ("Dryer leaves clothes damp", "the dishwasher isn't drying"),
    ],
)
def test_a_different_fault_nearby_gets_its_own_order(driver, summary, text):
    driver.create_records(work_orders=build_order_specs(summary))
    assert driver.send_message("bill", text).decision.target == "new"


def test_a_fee_question_is_answered_though_it_shares_words_with_an_order(driver):
    driver.create_records(work_orders=build_order_specs("Garage door is stuck"))
    assert "$85" in driver.send_message("bill", "how much is it to park my car in the garage?").reply


def test_a_failed_attempt_of_their_own_ends_no_order(driver):
    driver.create_records(work_orders=build_order_specs("AC is weak"))
    driver.send_message("bill", "I replaced the filter myself, no difference")
    assert WorkOrder.objects.get().status == "open"


def test_permission_to_enter_holds_for_every_open_order(driver):
    driver.create_records(work_orders=build_order_specs("Toilet runs", "Blinds are bent"))
    driver.send_message("bill", "you can let yourself in any time")
    assert [order.may_enter for order in WorkOrder.objects.all()] == [True, True]


def test_both_answers_which_one(driver):
    driver.create_records(work_orders=build_order_specs("Toilet runs", "Blinds are bent"))
    assert driver.send_message("bill", "please cancel it").decision.target == "ask"
    driver.send_message("bill", "both")
    assert {order.status for order in WorkOrder.objects.all()} == {"cancelled"}


def test_a_yes_beside_a_new_problem_still_reaches_the_technician(driver):
    driver.create_records(work_orders=build_order_specs("Toilet runs", awaiting_resident="Is 10am all right?"))
    outcome = driver.send_message("bill", "yes and the closet door came off too")
    assert [each.target for each in outcome.decisions] == ["reply", "new"]
    assert "yes and" in driver.get_outbound_for("hector")[-1].body


def test_a_reply_about_several_new_orders_says_which_is_which(driver):
    reply = driver.send_message("bill", "the oven handle is loose and the bedroom blinds are bent").reply
    assert reply.index("WO-1001") < reply.index("oven") < reply.index("WO-1002") < reply.index("blinds")


@pytest.mark.parametrize("answer", ["where is the reset button?", "I don't have any batteries"])
def test_a_quick_fix_that_they_cannot_follow_opens_the_order(driver, answer):
    driver.send_message("bill", "the thermostat is blank")
    driver.send_message("bill", answer)
    assert "thermostat" in WorkOrder.objects.get().summary
    assert not HandOff.objects.exists()


def test_a_photo_sent_before_a_quick_fix_reaches_the_order(driver):
    driver.send_message("bill", images=1)
    driver.send_message("bill", "the disposal does nothing")
    assert "photo is on WO-1001" in driver.send_message("bill", "no luck").reply


def test_asking_after_an_unanswered_emergency_promises_nobody(driver):
    driver.send_message("bill", "I smell gas")
    reply = driver.send_message("bill", "any update?").reply
    assert "nobody on call has answered" in reply and "911" in reply
