"""Extraction of the sender's new text, and detection of opt-out requests."""

import textwrap

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.channels.base import ExtractedText
from conversations.consent import contains_stop_request, parse_consent_request
from conversations.inbound.text_extraction import extract_message_text
from conversations.models import Conversation, Message

QUOTED_TEXT = "If you smell gas, leave now."
ATTRIBUTION_LINE = "On Tue, Mar 2, 2027 at 9:00 AM Juniper <juniper@example.com> wrote:"
HEADERS = "From: Ana <ana@example.org>\nSent: Tuesday, March 2, 2027\nTo: Grace\nSubject: door"


def extract_email_text(body, subject="Re: your request"):
    return extract_message_text(Message(channel="email", sender="a@example.org", subject=subject, body=body)).text


def format_as_quote(text):
    return "\n".join(f"> {line}" for line in text.splitlines())


@pytest.mark.parametrize(
    "history",
    [
        f"{ATTRIBUTION_LINE}\n> {QUOTED_TEXT}",
        f"{ATTRIBUTION_LINE}\n{QUOTED_TEXT}",
        ATTRIBUTION_LINE.replace(" <", "\n<") + f"\n\n> {QUOTED_TEXT}",
        format_as_quote(f"{ATTRIBUTION_LINE}\n{QUOTED_TEXT}"),
        f"El mar, 2 mar 2027 a las 9:00, Juniper escribió:\n> {QUOTED_TEXT}",
        f"-----Original Message-----\n{HEADERS}\n\n{QUOTED_TEXT}",
        f"{'_' * 32}\nDe: Juniper\nEnviado: martes\nPara: Ana\nAsunto: puerta\n\n{QUOTED_TEXT}",
        "-- \nAna Ruiz | Fire Safety Officer\n(512) 555-0123\nana@example.org",
        "Sent from my iPhone",
    ],
)
@pytest.mark.parametrize("text", ["All fine now.", "On the 3rd floor it smells of smoke.", "El 204 huele a humo"])
def test_history_and_signatures_are_dropped(text, history):
    assert extract_email_text(f"{text}\n{history}") == text


@pytest.mark.parametrize(
    "layout",
    [
        "Thanks,\nAna\n\nP.S. {}",
        "Hello\n-- \nAna\n{}",
        "Hello\n--\n{}",
        "Sent from my iPhone\n\n{}",
        f"{ATTRIBUTION_LINE}\n> {QUOTED_TEXT}\n\n{{}}",
        f"Hi\n{ATTRIBUTION_LINE}\n> {QUOTED_TEXT}\n{{}}\n> More\nBye",
        f"Update: {{}}\n{HEADERS}\n\n{QUOTED_TEXT}",
        "On March 1 the plumber wrote:\n{}",
        "Away\nFrom: Monday\nTo: Friday\n\n{}",
        ">2 hours now: {}",
        "line\n" * 600 + "{}",
    ],
)
def test_sender_text_is_preserved(layout):
    text = extract_email_text(layout.format("the stove is sparking"))
    assert "the stove is sparking" in text and QUOTED_TEXT not in text


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            ["", "Thanks,", "--", "-- ", "Ana", f"{ATTRIBUTION_LINE}\n> {QUOTED_TEXT}", "> old", "_" * 32, None]
        )
    )
)
def test_a_sentence_survives_any_mix_of_marked_quotes_and_sign_offs(fragments):
    lines = ["water is coming in" if fragment is None else fragment for fragment in fragments]
    assert extract_email_text("\n".join(lines)).count("water is coming in") == fragments.count(None)


@pytest.mark.parametrize(
    "body",
    [
        f"---------- Forwarded message ---------\n{HEADERS}\n\nMy door sticks.",
        "Begin forwarded message:\n\n" + format_as_quote(f"{HEADERS}\n\nMy door sticks."),
        f"Begin forwarded message:\n\n{HEADERS}\n\n> My door sticks.",
        f"{HEADERS}\n\nMy door sticks.\n\n{ATTRIBUTION_LINE}\n> {QUOTED_TEXT}",
        f"{ATTRIBUTION_LINE}\n> My door sticks.",
    ],
)
def test_a_forward_is_kept_without_its_header_lines(body):
    assert extract_email_text(f"Please see to this.\n\n{body}", "FW: door").split() == [
        "Please",
        "see",
        "to",
        "this.",
        "My",
        "door",
        "sticks.",
    ]


@pytest.mark.parametrize(
    ("subject", "body", "text"),
    [
        ("Oven is dead", "", "Oven is dead"),
        ("No hot water", "Since Monday.", "No hot water\n\nSince Monday."),
        ("Sink", "The sink is slow.", "The sink is slow."),
        ("RE: Gas smell", "Thanks", "Thanks"),
        ("(no subject)", "> oven is dead", "> oven is dead"),
        ("Out of office hours leak", "", "Out of office hours leak"),
    ],
)
def test_subject_is_included_only_when_it_adds_text(subject, body, text):
    assert extract_email_text(body, subject) == text


@pytest.mark.parametrize(
    "body",
    [
        f"Loved “{QUOTED_TEXT}”",
        'Liked "Reply "1" for Monday"',
        f"Le gustó “{QUOTED_TEXT}”",
        f"\u200a👍\u200a to “\u200a{QUOTED_TEXT}\u200a”",
        "Laughed at an image",
    ],
)
def test_a_reaction_is_not_a_message(body):
    assert extract_message_text(Message(channel="sms", body=body)) == ExtractedText("", "reaction")


@pytest.mark.parametrize(
    "body", ["Liked “Done” but it leaks", 'Loved "the tour" but it smelled of "gas"', "Liked the unit"]
)
def test_text_with_a_reaction_is_a_message(body):
    assert extract_message_text(Message(channel="sms", body=body)) == ExtractedText(body)


@pytest.mark.parametrize(
    "text",
    [
        "STOP",
        " Quit. ",
        "opt-out",
        "Revoke",
        "pls don’t text me anymore",
        "Wrong number, stop texting me!",
        "please stop",
        "Take me off your list, thanks",
        "No me envíen más mensajes, por favor",
        "dejen de escribirme",
    ],
)
def test_keywords_and_plain_requests_opt_out(text):
    assert parse_consent_request(Conversation(channel="sms"), text) == "stop"


@pytest.mark.parametrize(
    "text",
    [
        "the tap will not stop",
        "please stop by tomorrow",
        "cancel my tour",
        "Yes",
        "don't stop texting me",
        "Help!",
        "stop texting me about parking, my heater is out",
        "I am getting no more texts",
        "no deja de gotear",
        "The plumber sent this invoice.\nUnsubscribe",
        "The man next door shouted, leave me alone, and broke my window",
        "don't text me before 9",
    ],
)
def test_opt_out_keywords_in_other_contexts_do_not_opt_out(text):
    thread = Conversation(channel="sms")
    assert parse_consent_request(thread, text) is None and not contains_stop_request(thread, text)


@pytest.mark.parametrize(
    ("channel", "stopped", "text", "asked"),
    [
        ("sms", True, "yes", "start"),
        ("sms", True, "you can text me again", "start"),
        ("sms", False, "INFO", "help"),
        ("telegram", False, "/stop", "stop"),
        ("telegram", False, "cancel", None),
        ("telegram", True, "/start", "start"),
        ("email", False, "Please stop emailing me.", "stop"),
        ("email", False, "stop texting me", None),
        ("voice", False, "stop", None),
    ],
)
def test_consent_keywords_depend_on_channel(channel, stopped, text, asked):
    thread = Conversation(channel=channel, opted_out_at=timezone.now() if stopped else None)
    assert parse_consent_request(thread, text) == asked


def test_opt_out_with_repair_request_applies_both(driver):
    outcome = driver.send_message("tasha", "My dryer will not spin. Stop texting me.")
    assert outcome.decision.work_order
    assert Conversation.objects.get(pk=outcome.message.conversation_id).opted_out_at


@pytest.mark.parametrize("top", ["", "See below.\n\n"])
@pytest.mark.parametrize("marker", [HEADERS, ATTRIBUTION_LINE])
@pytest.mark.parametrize("typed", ["", "Now the stove is on fire."])
def test_inline_reply_in_unmarked_history_is_extracted_without_our_text(driver, top, marker, typed):
    ours = textwrap.fill(driver.send_message("tasha", "I smell gas in my kitchen", channel="email").reply, 60)
    answer = driver.send_message("tasha", f"{top}{marker}\n\n{ours}\n\n{typed}", channel="email", subject="Re: gas")
    answer.message.refresh_from_db()
    assert answer.message.text.split() == f"{top}{typed}".split()
    assert answer.message.screening["kind"] == ("fire" if typed else None)
