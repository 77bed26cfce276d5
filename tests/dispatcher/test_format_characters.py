"""Invisible Unicode format characters (category Cf) inside a keyword."""

import sys
import unicodedata

import pytest

from conversations.models import Conversation
from conversations.normalization import normalize_text
from dispatch.pipeline.process import process_message_synchronously
from dispatch.work.models import Emergency
from tests.dispatcher.test_stages import TASHA, receive_sms

pytestmark = pytest.mark.usefixtures("driver")
SAMPLE_CHARACTERS = ["\u200b", "\u2060", "\u00ad", "\U000e0020"]


def test_every_format_character_is_removed():
    characters = "".join(each for each in map(chr, range(sys.maxunicode)) if unicodedata.category(each) == "Cf")
    assert normalize_text(f"ST{characters}OP") == "stop"


@pytest.mark.parametrize("character", SAMPLE_CHARACTERS)
def test_stop_opts_out(character):
    process_message_synchronously(receive_sms(character.join("STOP")))
    assert Conversation.objects.get(address=TASHA).opted_out_at


@pytest.mark.parametrize("character", SAMPLE_CHARACTERS)
def test_a_phrase_rule_matches_across_a_sentence_boundary(character):
    process_message_synchronously(receive_sms(character.join("No. I smell gas")))
    emergency = Emergency.objects.get()
    assert (emergency.kind, emergency.message.screening["by_phrase"]) == ("gas", True)
