from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.models import Conversation, HandOff, Message, Outbound
from conversations.state import start_takeover
from dispatch.pipeline.process import process_message_synchronously
from dispatch.reasoners.choose import using
from dispatch.work.commitments import send_staff_reply
from dispatch.work.models import Emergency, Tour, WorkOrder
from knowledge.portfolio.models import Person, Property, User
from tests.dispatcher.test_stages import InterruptingReasoner

UNKNOWN_PHONE, OTHER_UNKNOWN_PHONE = "+15125550199", "+15125550198"


def format_tour_time(tour):
    return tour.property.local(tour.starts_at).strftime("%a %H:%M")


def test_a_tour_is_booked_reminded_confirmed_moved_and_cancelled_in_local_time(driver):
    driver.send_message(UNKNOWN_PHONE, "Can I come see an apartment on Friday at 2?")
    driver.send_message(UNKNOWN_PHONE, "Jo Park")
    assert (format_tour_time(Tour.objects.get()), Tour.objects.get().name) == ("Fri 14:00", "Jo Park")
    driver.advance_time(hours=53)
    assert "Reply YES" in Outbound.objects.filter(conversation__address=UNKNOWN_PHONE).latest("id").body
    driver.send_message(UNKNOWN_PHONE, "yes")
    assert Tour.objects.get().status == "confirmed"
    driver.send_message(UNKNOWN_PHONE, "can we move my tour to 3:30?")
    assert format_tour_time(Tour.objects.get()) == "Fri 15:30"
    driver.send_message(UNKNOWN_PHONE, "I need to cancel my tour")
    assert Tour.objects.get().status == "cancelled"


def test_slot_booked_during_planning_is_not_double_booked(driver):
    ask = "I'd like a tour on Friday at 2pm"
    with using(InterruptingReasoner(lambda: driver.send_message(OTHER_UNKNOWN_PHONE, ask))):
        assert "don't have that time" in driver.send_message(UNKNOWN_PHONE, ask).reply
    assert Tour.objects.get().conversation.address == OTHER_UNKNOWN_PHONE


def test_a_promise_in_a_conversation_becomes_a_dated_follow_up(driver):
    conversation = driver.send_message("tasha", "thanks").message.conversation
    user = User.objects.create(username="bianca", person=Person.objects.get(key="bianca"))
    assert send_staff_reply(conversation, user, "The pool opens tomorrow.")[1] is None
    follow_up = send_staff_reply(conversation, user, "Sorry! I'll call you tomorrow at 3.")[1]
    assert (follow_up.owner.key, conversation.property.local(follow_up.due_at).strftime("%a %H:%M")) == (
        "bianca",
        "Wed 15:00",
    )


def test_an_overdue_hand_off_goes_to_the_backup_once(driver):
    driver.send_message(UNKNOWN_PHONE, "can I talk to a real person")
    assert HandOff.objects.get().owner.key == "grace"
    driver.advance_time(hours=25), driver.advance_time(hours=24)
    assert HandOff.objects.get().owner.key == "sloane"
    assert [f"/hand-offs/{HandOff.objects.get().pk}/" in row.body for row in driver.get_outbound_for("sloane")] == [
        True
    ]


def test_digest_combines_daily_notices_in_one_email(driver):
    Person.objects.filter(key="grace").update(notices="digest")
    (
        driver.send_message(UNKNOWN_PHONE, "can I talk to a real person"),
        driver.send_message(OTHER_UNKNOWN_PHONE, "do you take Section 8?"),
    )
    (digest,) = driver.get_outbound_for("grace")
    assert (digest.conversation.channel, digest.body.count("/hand-offs/")) == ("email", 2)
    assert digest.not_before > timezone.now() + timedelta(hours=20)


def test_takeover_timeout_hands_off_unanswered_messages(driver):
    start_takeover(driver.send_message("tasha", "thanks").message.conversation, None)
    assert driver.send_message("tasha", "my sink is clogged").reply == ""
    driver.advance_time(hours=13)
    assert HandOff.objects.get().items.get().message.text == "my sink is clogged"
    assert "$75" in driver.send_message("tasha", "how much is the late fee?").reply


def test_paused_property_hands_off_messages_and_still_detects_emergencies(driver):
    Property.objects.update(clara_paused=True)
    assert driver.send_message("tasha", "how much is the late fee?").reply == "" and HandOff.objects.count() == 1
    assert "911" in driver.send_message("tasha", "I smell gas").reply


def test_past_the_reply_limit_messages_join_one_hand_off_and_cost_nothing(driver):
    fees = ("late", "application")  # They alternate, because a repeated question is handed off.
    outcomes = [driver.send_message(UNKNOWN_PHONE, f"how much is the {fees[index % 2]} fee?") for index in range(13)]
    assert [bool(each.reply) for each in outcomes] == [True] * 10 + [False] * 3
    assert outcomes[-1].decision.model_calls == 0 and HandOff.objects.get().items.count() == 3
    assert "911" in driver.send_message(UNKNOWN_PHONE, "I smell gas").reply
    driver.advance_time(hours=1)
    assert "$75" in driver.send_message(UNKNOWN_PHONE, "how much is the late fee?").reply


def test_only_the_first_reply_says_that_clara_is_automated(driver):
    assert ["automated" in driver.send_message(UNKNOWN_PHONE, "how much is the late fee?").reply for _ in range(2)] == [
        True,
        False,
    ]


def test_the_rest_of_a_message_is_answered_beside_a_restricted_topic_but_never_a_fee_it_touches(driver):
    assert (
        "$47" in driver.send_message(UNKNOWN_PHONE, "Do you take Section 8? And how much is the application fee?").reply
    )
    assert (
        "$"
        not in driver.send_message(
            OTHER_UNKNOWN_PHONE, "I have an emotional support dog. How much is the pet deposit?"
        ).reply
    )
    assert sorted(HandOff.objects.values_list("reason", flat=True)) == ["assistance", "fair_housing"]


@pytest.mark.parametrize("hours, opened", [(1, 0), (3, 1)])
def test_quick_fix_timeout_opens_order(driver, hours, opened):
    driver.send_message("bill", "the garbage disposal won't turn on", images=1)
    driver.advance_time(hours=hours)
    assert [(order.summary, order.photos.count()) for order in WorkOrder.objects.all()] == [
        ("the garbage disposal won't turn on", 1)
    ] * opened


def test_lab_traffic_sees_no_real_order_and_writes_only_test_rows(driver, portfolio):
    driver.send_message("tasha", "my kitchen sink is clogged")
    before = Outbound.objects.latest("id").pk
    for body in ("any update on my repair?", "my kitchen sink is clogged", "I smell gas"):
        process_message_synchronously(
            store_inbound_message(
                InboundPackage("sms", "lab", body, "+15125550110", "", portfolio["juniper"].pk, body, test=True)
            )
        )
    assert not Outbound.objects.filter(pk__gt=before, test=False).exists()
    assert not Outbound.objects.filter(pk__gt=before, body__contains="1001").exists()
    assert (WorkOrder.objects.filter(test=False).get().events.count(), Emergency.objects.get().test) == (1, True)


def test_staff_can_act_as_a_resident_from_the_test_menu(driver):
    assert driver.send_message("grace", "test").decision.reason != "test_menu"
    Property.objects.update(allows_test_data=True)
    thread = driver.send_message("grace", "test").message.conversation
    driver.send_message("grace", "2")
    driver.send_message("grace", "my kitchen sink is clogged")
    process_message_synchronously(Message.objects.get(test=True))
    assert "WO-1001" in thread.outbound.latest("id").body and WorkOrder.objects.get().test
    driver.send_message("grace", "exit")
    assert Conversation.objects.get(pk=thread.pk).awaiting is None


@pytest.mark.parametrize("asked", ["hay ascensor", "can 5 people live in a 2 bedroom"])
def test_question_resembling_claim_is_handed_off_without_figure(driver, asked):
    outcome = driver.send_message(UNKNOWN_PHONE, asked)
    assert outcome.decision.tier == "prospect" and "$" not in outcome.reply
    assert HandOff.objects.count() == 1
