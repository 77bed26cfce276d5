"""Clara's hand-offs, their replies, and the senders that get no reply."""

import pytest

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.models import HandOff, Outbound, Verification
from dispatch.interpret.types import Answer, Intent, Segment
from dispatch.pipeline.process import process_message_synchronously
from dispatch.work.models import Emergency
from knowledge.portfolio.staff_queries import get_on_call_staff
from tests.fakes.reasoner import send_segments

UNKNOWN_PHONE = "+15125550199"
PET_RENT = Answer("Pet rent is $35 a month.", ["pet_rent"])
AUTO_REPLIES = [
    "I’m driving with Focus turned on. I’ll see your message when I get where I’m going.",
    "I'm driving with Do Not Disturb While Driving turned on. I'll see your message when I get where I'm going.",
    "(I’m not receiving notifications. If this is urgent, reply “urgent” to send a notification through with your "
    "original message.)",
    "I'm driving. - Sent from My Car",
    "Auto-reply: I am away from my phone and will get back to you soon",
    "Estoy conduciendo. Veré tu mensaje cuando llegue a mi destino.",
]


def test_the_due_time_is_given_once_in_local_time(driver):
    segments = Segment(Intent.OFFICE, "I need my ledger"), Segment(Intent.RENEWAL, "and I want to renew")
    reply = send_segments(driver, "bill", *segments).reply
    assert reply.endswith("You should hear from a person by Wednesday, March 3 at 11:01 am.")
    assert reply.count("hear from a person") == 1
    assert "hear from a person" not in send_segments(driver, "bill", segments[0]).reply


def test_a_welfare_check_alerts_on_call_and_starts_no_claim(driver, portfolio):
    concern = Segment(Intent.WELFARE_CHECK, "please check on my dad", 0.4)
    details = Segment(Intent.RESIDENCY_CLAIM, "Bill Tully 118", person_name="Bill Tully", unit_labels=("118",))
    replies = [send_segments(driver, UNKNOWN_PHONE, *segments).reply for segments in ([details, concern], [details])]
    expected = (
        "If you think someone may be hurt or in danger, call 911 now and ask for a welfare check. "
        "I've sent your message to the on-call team as urgent."
    )
    assert replies == [expected, expected]
    alerts = driver.get_outbound_for(get_on_call_staff(portfolio["juniper"])[0].key, priority=Outbound.Priority.URGENT)
    assert [("Bill Tully 118" in row.body, row.not_before == row.created_at) for row in alerts] == [(True, True)] * 2
    assert HandOff.objects.get().reason == "welfare_check"
    assert not Verification.objects.exists()


@pytest.mark.parametrize(
    ("text", "answer", "delay_hours", "is_handed_off"),
    [
        ("and for a parrot?", PET_RENT, 0, True),
        ("What is the pet rent?", Answer("It is $35 each month.", ["pet_rent"]), 0, True),
        ("What is the pet rent?", PET_RENT, 2, False),
        ("and the deposit?", Answer("The pet deposit is $300.", ["pet_deposit"]), 0, False),
    ],
)
def test_repeated_message_or_answer_is_handed_off(driver, text, answer, delay_hours, is_handed_off):
    send_segments(driver, "bill", Segment(Intent.QUESTION, "What is the pet rent?"), answer=PET_RENT)
    driver.advance_time(hours=delay_hours)
    outcome = send_segments(driver, "bill", Segment(Intent.QUESTION, text), answer=answer)
    assert HandOff.objects.exists() == is_handed_off
    assert (answer.text in outcome.reply) != is_handed_off


@pytest.mark.parametrize(("text", "is_handed_off"), [("hello", True), ("thanks", False)])
def test_repeated_greeting_is_handed_off(driver, text, is_handed_off):
    driver.send_message("bill", text)
    driver.send_message("bill", text)
    assert HandOff.objects.exists() == is_handed_off


def test_the_introduction_follows_emergency_instructions_in_the_next_reply(driver):
    assert "Clara" not in driver.send_message("tasha", "I smell gas in my kitchen").reply
    assert driver.send_message("tasha", "thanks").reply.startswith("This is Clara")


@pytest.mark.parametrize("text", AUTO_REPLIES)
def test_an_auto_reply_gets_no_reply(driver, text):
    assert driver.send_message("bill", text).decision.reason == "automated_sender"
    assert not Outbound.objects.exists()


@pytest.mark.parametrize("text", ["I'm driving", "I'm driving, can't talk. Please send my ledger"])
def test_other_messages_about_driving_are_handled(driver, text):
    assert send_segments(driver, "bill", Segment(Intent.OFFICE, text)).reply


@pytest.mark.parametrize(("text", "is_paged"), [("Your code is 123456", False), ("There is a gas leak", True)])
def test_a_short_code_is_screened_and_gets_no_reply(portfolio, clock, text, is_paged):
    message = store_inbound_message(
        InboundPackage("sms", "twilio", "SM1", "72345", portfolio["juniper"].sms, None, text)
    )
    process_message_synchronously(message)
    assert Emergency.objects.filter(sure=True).exists() == is_paged
    assert not Outbound.objects.filter(conversation__address="72345").exists()
    assert not HandOff.objects.exists()
