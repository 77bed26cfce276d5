import pytest

from conversations.models import Conversation, HandOff
from dispatch.interpret.confirmation import THRESHOLDS, Action
from dispatch.interpret.types import Intent
from dispatch.work.models import FiledPhoto, WorkOrder
from tests.lanes.helpers import (
    BLINDS,
    DRYER,
    LOW_CONFIDENCE,
    join_outbound,
    list_handed_off_texts,
    list_statuses,
    send_intent,
    send_shortcut,
)

CANCELLATION = "maybe leave the dryer"


@pytest.fixture(autouse=True)
def dryer_order(driver):
    driver.create_records(work_orders=[DRYER])


def send_cancellation(driver, confidence=LOW_CONFIDENCE, **fields):
    return send_intent(driver, "bill", Intent.CANCEL_REPAIR, CANCELLATION, confidence, work_order=1001, **fields)


@pytest.mark.parametrize(
    "margin, status, target, decider", [(0, "cancelled", "existing", "engine"), (-0.01, "open", "ask", "confirmation")]
)
def test_an_action_below_its_threshold_becomes_a_question(driver, margin, status, target, decider):
    decision = send_cancellation(driver, THRESHOLDS[Action.END_ORDER] + margin).decision
    assert (list_statuses(), decision.target, decision.decided_by) == ([status], target, decider)


def test_yes_takes_the_action_with_the_held_message(driver):
    assert "Should I cancel WO-1001" in send_cancellation(driver, images=1).reply
    assert send_shortcut(driver, "bill", "yes").decision.decided_by == "confirmation"
    driver.advance_time(hours=3)
    assert FiledPhoto.objects.get().order.events.get(kind="cancelled").text == CANCELLATION
    assert not HandOff.objects.exists()


def test_a_photo_between_the_question_and_yes_is_kept(driver):
    send_cancellation(driver)
    send_shortcut(driver, "bill", images=1)
    send_shortcut(driver, "bill", "yes")
    assert FiledPhoto.objects.get().order.status == "cancelled"


@pytest.mark.parametrize("yes_no, confidence", [(False, 1.0), (None, 1.0), (True, LOW_CONFIDENCE)])
def test_any_answer_but_a_confident_yes_is_handed_off(driver, yes_no, confidence):
    send_cancellation(driver)
    send_intent(driver, "bill", Intent.ANSWER, "I suppose", confidence, yes_no=yes_no)
    assert (list_statuses(), list_handed_off_texts()) == (["open"], [CANCELLATION, "I suppose"])


def test_no_needs_no_hand_off_when_the_message_was_recorded_as_a_note(driver):
    send_intent(driver, "hector", Intent.DONE, "nearly there", LOW_CONFIDENCE)
    assert "changed nothing" in send_shortcut(driver, "hector", "no").reply
    assert (list_statuses(), list_handed_off_texts()) == (["open"], [])


def test_a_timeout_hands_off_and_a_later_yes_does_nothing(driver):
    send_cancellation(driver)
    driver.advance_time(hours=3)
    send_shortcut(driver, "bill", "yes")
    assert (list_statuses(), list_handed_off_texts()) == (["open"], [CANCELLATION])


def test_the_same_question_is_not_asked_twice(driver):
    send_cancellation(driver)
    outcome = send_cancellation(driver)
    assert (outcome.decision.reason, list_handed_off_texts()) == ("repeated_question", [CANCELLATION] * 2)
    assert Conversation.objects.get(pk=outcome.message.conversation_id).awaiting is None


def test_an_unverifiable_caller_is_handed_off_at_any_confidence(driver):
    decision = send_cancellation(driver, 1.0, channel="voice").decision
    assert (decision.reason, decision.decided_by) == ("unverifiable_sender", "confirmation")
    assert (list_statuses(), list_handed_off_texts()) == (["open"], [CANCELLATION])


@pytest.mark.parametrize("may_enter, expected", [(True, None), (False, False)])
def test_an_unverifiable_caller_can_refuse_entry_and_cannot_grant_it(driver, may_enter, expected):
    send_intent(driver, "bill", Intent.FOLLOW_UP, "about entry", channel="voice", work_order=1001, may_enter=may_enter)
    assert WorkOrder.objects.get().may_enter is expected


@pytest.mark.parametrize("sender, intent", [("hector", Intent.ASK_RESIDENT), ("bill", Intent.STATUS)])
def test_yes_confirms_nothing_once_we_have_written_about_something_else(driver, sender, intent):
    send_cancellation(driver)
    send_intent(driver, sender, intent, "is the visit today?")
    send_shortcut(driver, "bill", "yes")
    assert list_statuses() != ["cancelled"]
    assert list_handed_off_texts() == [CANCELLATION, "yes"]


def test_a_question_about_several_orders_names_the_strictest_action(driver):
    driver.create_records(work_orders=[BLINDS])
    WorkOrder.objects.filter(pk=1001).update(priority="emergency")
    outcome = send_intent(driver, "bill", Intent.CANCEL_REPAIR, "leave it all", LOW_CONFIDENCE, applies_to_all=True)
    assert "Should I cancel" in outcome.reply


def test_a_question_about_a_relay_quotes_the_text_that_yes_sends(driver):
    assert (
        '"is the dog in"' in send_intent(driver, "hector", Intent.ASK_RESIDENT, "is the dog in", LOW_CONFIDENCE).reply
    )
    send_shortcut(driver, "hector", "yes")
    assert "is the dog in" in join_outbound(driver, "bill")


@pytest.mark.parametrize("body, decider", [("thanks", "shortcut"), ("STOP", "shortcut"), ("I smell gas", "rule")])
def test_the_decision_row_names_a_shortcut_or_a_rule(driver, body, decider):
    assert send_shortcut(driver, "bill", body).decision.decided_by == decider
